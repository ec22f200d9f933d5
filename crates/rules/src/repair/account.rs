//! Whether it is sure that the object which was read is the state's own, and not its namesake in another account.

use std::collections::BTreeSet;

use tfstate::{Mode, Object, State};

use super::evidence::Refusal;
use crate::KeyedHasher;
use crate::arn::{account_of_arn, is_account};
use crate::drift::account_region::AccountRegion;
use crate::object::Identity;
use crate::resource_types::is_global;

/// `actual` is the account that was read. The reader has already refused any other than that of `place`.
pub fn sure_of_account(
    state: &State,
    object: &Object,
    place: &AccountRegion,
    actual: &str,
    hasher: &KeyedHasher,
) -> Result<(), Refusal> {
    let type_name = object.type_name();
    let has_unique_name = Identity::of(object, &object.attributes.value(), hasher).is_some_and(|one| one.is_unique);
    if has_unique_name || type_name.starts_with("aws_s3_bucket") {
        return Ok(());
    }
    if place.region.is_none() && !is_global(type_name) {
        return Err(Refusal::RegionUnknown);
    }
    if place.account.is_some() {
        return Ok(());
    }
    let named = accounts_of_data_sources(state, object);
    match named.first() {
        Some(other) if !named.contains(actual) => {
            Err(Refusal::OtherAccount { named: other.clone(), actual: actual.into() })
        }
        // Whoever gave a role has named its account.
        _ if named.len() == 1 || place.role.is_some() => Ok(()),
        _ => Err(Refusal::AccountUnknown(actual.into())),
    }
}

/// Of those that share the object's provider. AWS's own accounts, and those of images, say nothing.
fn accounts_of_data_sources(state: &State, object: &Object) -> BTreeSet<String> {
    let is_telling = |other: &&Object| {
        other.address.resource.mode == Mode::Data
            && other.provider.address == object.provider.address
            && !other.type_name().ends_with("_service_account")
            && other.type_name() != "aws_ami"
    };
    let account = |other: &Object| {
        let [arn, account_id, owner_id] = other.attributes.texts(["arn", "account_id", "owner_id"]);
        let of_arn = arn.as_deref().and_then(account_of_arn).map(String::from);
        of_arn.or(account_id).or(owner_id).filter(|account| is_account(account))
    };
    state.objects.iter().filter(is_telling).filter_map(account).collect()
}
