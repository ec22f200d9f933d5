//! A provider's schemas: fetched once for each binary, cached on disk, and decoded type by type.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use prost::Message;
use rules::resource_types::tables_hash;
use tfstate::{Field, Fields, Schema, Type};
use warden::ports::Schemas;
use warden::{Error, Result};

use crate::Installed;
use crate::process::Process;
use crate::wire::{self, Attribute, Block, Empty, SchemaResponse};

/// With these data sources `plan` asks a configured provider where it points.
pub const WHO_AM_I: [&str; 2] = ["aws_caller_identity", "aws_region"];

pub struct Catalogue {
    version: String,
    pub wire: SchemaResponse,
    /// Where it is cached. It is named after the binary.
    pub file: PathBuf,
    decoded: Mutex<HashMap<String, Arc<Schema>>>,
}

impl Catalogue {
    pub async fn load(installed: &Installed, cache: &Path) -> Result<Self> {
        let binary =
            std::fs::metadata(&installed.binary).map(|found| format!("{} {:?}", found.len(), found.modified().ok()));
        // With a plugin cache, every project has a link of its own to one binary.
        let path = installed.binary.canonicalize().unwrap_or(installed.binary.clone());
        let name = rules::short_hash([path.display().to_string(), binary.unwrap_or_default(), tables_hash()]);
        let file = cache.join("schemas").join(name);
        let cached = match (std::fs::read(&file), &installed.copy) {
            (Err(_), Some(copy)) => copy.schema().await,
            (on_disk, _) => on_disk.ok().map(Into::into),
        };
        let cached = cached.and_then(|bytes| SchemaResponse::decode(&bytes[..]).ok());
        let wire = match cached.filter(|cached| !cached.resources.is_empty()) {
            Some(cached) => cached,
            None => {
                // A process of its own, because answering this leaves it 190 MB larger for good.
                let fetched = fetch(&Process::launch(&installed.binary, Vec::new()).await?).await?;
                // Without a cache, the next start is slower and no less right.
                let encoded = fetched.encode_to_vec();
                _ = save(&file, &encoded);
                if let Some(copy) = &installed.copy {
                    _ = copy.store_schema(encoded.into()).await;
                }
                fetched
            }
        };
        Ok(Catalogue { version: installed.version.clone(), wire, file, decoded: Mutex::default() })
    }
}

pub async fn fetch(process: &Process) -> Result<SchemaResponse> {
    let failed = |why: &str| Error::Invalid(format!("the provider gave no schema: {why}"));
    let response: SchemaResponse = process
        .call("GetSchema", Empty {}, Duration::from_secs(120))
        .await
        .map_err(|status| failed(status.message()))?;
    wire::error_in(&response.diagnostics).map_or(Ok(response), |error| Err(failed(&error)))
}

pub fn save(file: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    std::fs::create_dir_all(folder)?;
    let mut partial = tempfile::NamedTempFile::new_in(folder)?;
    partial.write_all(bytes)?;
    Ok(partial.persist(file).map(drop)?)
}

impl Schemas for Catalogue {
    fn version(&self) -> &str {
        &self.version
    }

    fn resource(&self, type_name: &str) -> Option<Arc<Schema>> {
        let mut decoded = self.decoded.lock().unwrap_or_else(PoisonError::into_inner);
        if !decoded.contains_key(type_name) {
            decoded.insert(type_name.into(), Arc::new(decode(self.wire.resources.get(type_name)?)?));
        }
        decoded.get(type_name).cloned()
    }

    fn listable(&self) -> Vec<String> {
        let mut types: Vec<_> = self.wire.lists.keys().cloned().collect();
        types.sort();
        types
    }
}

pub fn decode(bytes: &[u8]) -> Option<Schema> {
    let schema = wire::Schema::decode(bytes).ok()?;
    Some(Schema { version: schema.version.try_into().ok()?, root: block(&schema.block.unwrap_or_default())? })
}

fn nested(nesting: i32, object: Type) -> Type {
    match nesting {
        2 => Type::List(object.into()),
        3 => Type::Set(object.into()),
        4 => Type::Map(object.into()),
        _ => object,
    }
}

fn attributes(attributes: &[Attribute]) -> Option<Fields> {
    let field = |Attribute { common, nested: inner }: &Attribute| {
        let ty = match inner {
            Some(inner) => nested(inner.nesting, Type::Object(self::attributes(&inner.attributes)?)),
            None => Type::from_expression(&serde_json::from_slice(&common.type_expression).ok()?)?,
        };
        Some((
            common.name.clone(),
            Field {
                ty,
                read_only: common.computed && !common.optional,
                computed: common.computed,
                required: common.required,
                sensitive: common.sensitive,
                block: false,
            },
        ))
    };
    attributes.iter().map(field).collect()
}

fn block(outer: &Block) -> Option<Type> {
    let mut fields = attributes(&outer.attributes)?;
    for inner in &outer.blocks {
        let ty = nested(inner.nesting, inner.block.as_ref().map_or(Some(Type::Object(Fields::new())), block)?);
        fields.insert(inner.name.clone(), Field { ty, block: true, ..Field::default() });
    }
    Some(Type::Object(fields))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{CommonAttribute, NestedType};

    #[test]
    fn field_ten_is_a_flag_in_protocol_5_and_a_nested_type_in_6() {
        let common = CommonAttribute {
            name: "a".into(),
            type_expression: b"\"string\"".into(),
            sensitive: true,
            ..Default::default()
        };
        let write_only = Attribute::decode(&[common.encode_to_vec(), vec![10 << 3, 1]].concat()[..]).unwrap();
        assert_eq!(write_only, Attribute { common: common.clone(), nested: None });
        let outer = Attribute { common, nested: Some(NestedType { attributes: vec![write_only], nesting: 3 }) };
        let encoded = wire::Schema { version: 2, block: Some(Block { attributes: vec![outer], blocks: Vec::new() }) }
            .encode_to_vec();
        let schema = decode(&encoded).unwrap();
        assert!(matches!(schema.root.member("a"), Type::Set(element) if element.field("a").unwrap().sensitive));
    }
}
