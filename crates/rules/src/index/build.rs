//! Works out the facts of one version of a state. It holds the values of one object at a time.

use std::collections::BTreeSet;

use serde_json::Value;
use tfstate::{Document, Mode, Object, State};

use super::facts::{Presence, Resource, StateFacts};
use super::names::{NameFilter, all_names_in};
use super::outputs::{Output, references};
use super::secrets::{secrets_in_object, secrets_in_outputs};
use crate::arn::account_of_arn;
use crate::cloudtrail::name_hashes;
use crate::compare::{OtherItems, is_sibling, sibling_items_of};
use crate::config::Config;
use crate::drift::account_region::{AccountRegion, accounts_and_regions, role_of};
use crate::drift::{Context, child_queries};
use crate::mask::Secrets;
use crate::object::{Identity, is_generated, is_setting, keys_for_listings, text};
use crate::resource_types::{ESTATE, has_remote_object, service};

/// Whether to note the names in a state. That takes time, and serves only an index that is stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lookups {
    With,
    Without,
}

impl StateFacts {
    pub fn of(context: &Context, state: &State, lookups: Lookups) -> Self {
        let Context { config, settings, hasher, .. } = *context;
        let places = accounts_and_regions(state, settings);
        let marked = marked_secrets(state);
        let mut names = BTreeSet::new();
        let output = |(name, stored): (&String, &tfstate::Output)| {
            let mut output = Output::of(&stored.value(), hasher);
            output.is_sensitive = stored.sensitive;
            (name.clone(), output)
        };
        let mut facts = StateFacts {
            presence: Presence::State,
            terraform_version: state.terraform_version.clone(),
            outputs: state.outputs.iter().map(output).collect(),
            references: references(context.state, state, hasher),
            objects: state.objects.len(),
            account: config.account_of_role(role_of(state, settings).as_deref()),
            ..StateFacts::default()
        };
        for (object, place) in state.objects.iter().zip(&places) {
            let attributes = object.attributes.value();
            facts.secrets.extend(secrets_in_object(object, &attributes, hasher));
            if lookups == Lookups::With {
                names.extend(all_names_in(&attributes));
                facts.add_for_cloudtrail(context, object, &attributes);
            }
            if object.address.resource.mode == Mode::Managed {
                let type_name = object.type_name();
                facts.inline.add(facts.resources.len(), type_name, &attributes, account_of(config, place), hasher);
                facts.listing_keys.extend(keys_for_listings(type_name, &attributes, hasher));
                facts.resources.push(resource(context, object, &attributes, place, &marked));
            }
        }
        facts.secrets.extend(secrets_in_outputs(state, hasher));
        facts.names = (lookups == Lookups::With).then(|| NameFilter::of_names(&names, hasher));
        facts
    }

    fn add_for_cloudtrail(&mut self, context: &Context, object: &Object, attributes: &Value) {
        if !object.is_current_managed() {
            return;
        }
        let service = service(object.type_name(), attributes["arn"].as_str());
        let hashes = name_hashes(context.hasher, object.type_name(), attributes);
        self.names_by_service.entry(service.into()).or_default().extend(hashes);
        let listings = u32::try_from(child_queries(object.type_name(), attributes).len()).unwrap_or_default();
        let reads = u32::from(has_remote_object(&object.provider)) + listings;
        *self.reads_by_service.entry(service.into()).or_default() += reads;
    }
}

fn marked_secrets(state: &State) -> Secrets {
    let mut secrets = Secrets::default();
    secrets.add_outputs(state);
    for object in state.objects.iter().filter(|object| !object.sensitive_paths().is_empty()) {
        secrets.add_marks(object, &object.attributes.value());
    }
    secrets
}

/// Where nothing in the state says, it is the account that would be read.
fn account_of(config: &Config, place: &AccountRegion) -> String {
    place.account.clone().unwrap_or_else(|| config.account_of_role(place.role.as_deref()))
}

fn resource(
    context: &Context,
    object: &Object,
    attributes: &Value,
    place: &AccountRegion,
    marked: &Secrets,
) -> Resource {
    let type_name = object.type_name();
    // The id of a random string is the string.
    let is_remote = has_remote_object(&object.provider);
    let id = text(attributes, "id").filter(|_| is_remote);
    let arn = text(attributes, "arn").filter(|_| is_remote);
    let identity = Identity::of(object, attributes, context.hasher).map(|own| Identity {
        account: own.account.or_else(|| place.account.clone()),
        region: own.region.or_else(|| place.region.clone().filter(|_| !place.guessed)),
        ..own
    });
    let is_kept = ESTATE.outlives_destroy.has(type_name)
        || ["skip_destroy", "retain_on_delete"].iter().any(|name| attributes[name] == true);
    let has_own_name = arn.is_some() || id.is_some_and(is_generated) || object.provider.name != "aws";
    Resource {
        address: object.address.to_string(),
        type_name: type_name.into(),
        id: id.map(|id| marked.hide_in_text(id)),
        arn: arn.map(|arn| marked.hide_in_text(arn)),
        identity,
        deposed: object.deposed.is_some(),
        stands_alone: is_remote && has_own_name && !is_kept && !is_setting(type_name, attributes),
        may_overwrite: attributes["allow_overwrite"] == true,
    }
}

/// Adds what the siblings in any version of a state account for. `state-check` has little memory, so this keeps only
/// the siblings, and the objects that say which account they are in.
pub fn add_sibling_items(context: &Context, bytes: &[u8], items: &mut OtherItems) {
    let mut kept = Vec::new();
    let mut accounts_seen = BTreeSet::new();
    let document = tfstate::parse_each(bytes, |object| {
        let [arn] = object.attributes.texts(["arn"]);
        let account = arn.as_deref().and_then(account_of_arn).map(String::from);
        let is_managed = object.address.resource.mode == Mode::Managed;
        let tells_the_account = object.type_name() == "aws_caller_identity"
            || (is_managed && accounts_seen.insert((object.provider.address.clone(), account)));
        if tells_the_account || (is_managed && is_sibling(object.type_name())) {
            kept.push(object);
        }
    });
    let Ok(Document::State(mut state)) = document else { return };
    state.objects = kept;
    for (object, place) in state.objects.iter().zip(accounts_and_regions(&state, context.settings)) {
        let own = sibling_items_of(object.type_name(), &object.attributes.value(), context.hasher);
        items.add(context.state, &account_of(context.config, &place), &own);
    }
}
