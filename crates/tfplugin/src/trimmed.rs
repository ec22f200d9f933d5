//! A provider's answers about its schemas, kept on disk and cut to the types in use.
//!
//! Terraform takes two seconds to fetch and decode all of the AWS provider's.

use std::collections::BTreeSet;
use std::path::PathBuf;

use prost::Message;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

/// The calls whose answers never change for one binary, each with its fields that are maps by type.
pub const BY_TYPE: [(&str, &[u32]); 2] = [("GetSchema", &[2, 3, 8, 9, 11]), ("GetResourceIdentitySchemas", &[1])];

#[derive(Message)]
struct Entry {
    #[prost(string, tag = "1")]
    type_name: String,
}

/// `stem` names the binary in the cache.
pub fn file_for(stem: &std::path::Path, method: &str) -> PathBuf {
    stem.with_extension(method)
}

/// Every other field stays as it is, whether or not we know it. `None` if the message is broken.
pub fn trimmed(mut message: &[u8], maps: &[u32], types: Option<&BTreeSet<String>>) -> Option<Vec<u8>> {
    let mut kept = Vec::new();
    while !message.is_empty() {
        let start = message;
        let (tag, wire_type) = decode_key(&mut message).ok()?;
        let mut body = message;
        skip_field(wire_type, tag, &mut message, DecodeContext::default()).ok()?;
        if let Some(types) = types.filter(|_| maps.contains(&tag) && wire_type == WireType::LengthDelimited) {
            let length = usize::try_from(decode_varint(&mut body).ok()?).ok()?;
            if !types.contains(&Entry::decode(body.get(..length)?).ok()?.type_name) {
                continue;
            }
        }
        kept.extend_from_slice(&start[..start.len() - message.len()]);
    }
    Some(kept)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::SchemaResponse;

    #[test]
    fn only_other_types_go() {
        let resources = ["aws_a", "aws_b"].map(|name| (name.to_string(), vec![8, 1])).into();
        let whole = SchemaResponse { provider: vec![8, 2].into(), resources, ..Default::default() }.encode_to_vec();
        let cut = trimmed(&whole, BY_TYPE[0].1, Some(&["aws_b".into()].into())).unwrap();
        let cut = SchemaResponse::decode(&cut[..]).unwrap();
        assert_eq!((cut.resources.keys().collect::<Vec<_>>(), &cut.provider[..]), (vec![&"aws_b".into()], &[8, 2][..]));
        assert_eq!(trimmed(&whole[..whole.len() - 1], BY_TYPE[0].1, None), None);
    }
}
