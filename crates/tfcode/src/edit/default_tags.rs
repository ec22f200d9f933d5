//! Counts a provider's `default_tags` among the tags of each resource that gets them, as the cloud does.

use std::collections::{BTreeMap, HashMap};

use tfstate::State;

use crate::code::provider_block;
use crate::eval::{Data, Origin, Snapshot, Step, Val};

/// For each resource that takes default tags, the address of its provider's block.
pub struct DefaultTags(HashMap<String, String>);

impl DefaultTags {
    pub fn of(state: &State) -> Self {
        let taking = state.managed().filter(|object| object.attributes.value().get("tags_all").is_some());
        DefaultTags(taking.map(|object| (object.address.to_string(), provider_block(object))).collect())
    }

    /// `providers` are those that `fold_into` took out.
    pub fn added_to(&self, address: &str, arguments: &Val, providers: &Snapshot) -> Val {
        let defaults = self.0.get(address).and_then(|provider| providers.get(provider));
        let Some((defaults, entries)) = defaults.zip(arguments.as_map()) else { return arguments.clone() };
        let layers = vec![defaults.clone(), arguments.get("tags")];
        // A null does not take a default tag away.
        let all = layers.iter().filter_map(Val::as_map).flatten().filter(|(_, value)| !value.is_null());
        let all = all.map(|(key, value)| (key.clone(), value.clone()));
        let tags = if layers[1].is_unknown() {
            Val::unknown("tags", &layers)
        } else {
            Val::computed(Data::Map(all.collect()))
        };
        let mut entries: BTreeMap<_, _> = entries.keys().map(|name| (name.clone(), arguments.get(name))).collect();
        entries.insert("tags".into(), tags.from(Origin::Merged { layers, is_sensitive: false }));
        Val::new(Data::Map(entries), Origin::gathered(std::slice::from_ref(arguments)))
    }

    /// Moves them from the providers to the resources, and returns them by provider.
    pub fn fold_into(&self, snapshot: &mut Snapshot) -> Snapshot {
        let mut providers = Snapshot::new();
        for block in self.0.values() {
            let Some(provider) = snapshot.get_mut(block) else { continue };
            let tags = provider.get("default_tags").member(Step::Index(0)).get("tags");
            if let Some(settings) = provider.as_map().filter(|_| tags.as_map().is_some()) {
                let others = settings.iter().filter(|(name, _)| *name != "default_tags");
                *provider =
                    Val::computed(Data::Map(others.map(|(name, value)| (name.clone(), value.clone())).collect()));
                providers.insert(block.clone(), tags);
            }
        }
        for (address, arguments) in snapshot.iter_mut() {
            *arguments = self.added_to(address, arguments, &providers);
        }
        providers
    }
}
