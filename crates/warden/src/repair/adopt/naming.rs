//! Gives a name and code to each object that `--id` names, and to its children.

use std::collections::{BTreeMap, HashSet};

use rules::Finding;
use rules::repair::adopt::{Left, Named, free_address, is_same_object, names_for_references};
use tfcode::edit::AdoptedBlock;
use tfcode::{DeclaredProvider, Partial};
use tfstate::State;

use super::declared::Matched;
use super::finder::{Finder, Found};
use super::named::{find_children, find_named, named_by};
use super::new_code::{Surroundings, write};
use super::proving::Adopted;

pub(super) struct Naming<'a> {
    finder: &'a Finder<'a>,
    matched: &'a Matched,
    /// The blocks of the root module, and those that are added to it.
    taken: HashSet<String>,
    references: BTreeMap<String, String>,
    done: Vec<Found>,
}

impl<'a> Naming<'a> {
    pub fn new(finder: &'a Finder<'a>, matched: &'a Matched, state: &State) -> Self {
        let declared: HashSet<_> = matched.declarations.resources.iter().map(|one| one.address.as_str()).collect();
        let stored = state.managed().map(|object| object.address.to_string());
        let blocks = declared.iter().map(|address| address.to_string()).chain(stored);
        let taken = blocks.map(|address| address.split('[').next().unwrap_or_default().into()).collect();
        let mut naming = Naming { finder, matched, taken, references: BTreeMap::new(), done: Vec::new() };
        for object in state.managed().filter(|object| object.address.resource.module.is_empty()) {
            let address = object.address.to_string();
            if declared.contains(address.as_str()) {
                naming.let_others_refer_to(&address, object.type_name(), &object.attributes.value());
            }
        }
        naming
    }

    fn let_others_refer_to(&mut self, address: &str, type_name: &str, attributes: &serde_json::Value) {
        let names = names_for_references(type_name, attributes);
        self.references.extend(names.into_iter().map(|(value, name)| (value.into(), format!("{address}.{name}"))));
    }

    /// `findings` are those that `ids` may name.
    pub async fn add_all(&mut self, ids: &[String], findings: &[Finding], adopted: &mut Adopted) {
        let no_block = DeclaredProvider { name_in_root: None, settings: Partial::NULL };
        let provider = self.matched.declarations.aws_provider.as_ref().unwrap_or(&no_block);
        for given in ids {
            let finding =
                findings.iter().find(|finding| given.trim_matches([' ', '[', ']']).eq_ignore_ascii_case(&finding.id));
            let named = finding.and_then(named_by).unwrap_or_else(|| Named::parse(given));
            let added = async {
                let home = self.finder.target(provider, None).await?;
                let found = find_named(self.finder, &home, &named).await?;
                self.add_with_children(&found, provider, &home.region, adopted).await
            };
            added.await.unwrap_or_else(|why| adopted.leave(given, &why));
        }
    }

    async fn add_with_children(
        &mut self,
        found: &Found,
        provider: &DeclaredProvider,
        region: &str,
        adopted: &mut Adopted,
    ) -> Result<(), Left> {
        let Some(parent) = self.add(found, None, provider, region, adopted).await? else { return Ok(()) };
        for (child, all) in find_children(self.finder, found).await {
            let links: BTreeMap<_, _> =
                child.link.iter().map(|(name, source)| (name.clone(), format!("{parent}.{source}"))).collect();
            let kind = format!("{} of {parent}", child.wanted.type_name);
            for one in all.inspect_err(|why| adopted.leave(&kind, why)).unwrap_or_default() {
                if let Err(why) = self.add(&one, Some((&parent, links.clone())), provider, region, adopted).await {
                    adopted.leave(&kind, &why);
                }
            }
        }
        Ok(())
    }

    /// Returns the address of its new code. `None` if it needs none.
    async fn add(
        &mut self,
        found: &Found,
        parent: Option<(&str, BTreeMap<String, String>)>,
        provider: &DeclaredProvider,
        region: &str,
        adopted: &mut Adopted,
    ) -> Result<Option<String>, Left> {
        let live = &found.imported.attributes;
        let is_it =
            |other: &Found| other.type_name == found.type_name && is_same_object(&other.imported.attributes, live);
        if self.done.iter().any(is_it) {
            return Ok(None);
        }
        self.done.push(found.clone());
        if let Some((address, outcome)) =
            self.matched.outcomes.iter().find(|(_, outcome)| outcome.as_ref().is_ok_and(is_it))
        {
            self.matched.add_to(adopted, address, outcome.as_ref());
            return Ok(None);
        }
        let (parent, links) = parent.unzip();
        let parents_name = parent.and_then(|address| address.trim_end_matches("[0]").split('.').nth(1));
        let shown = adopted.secrets.hide_in_value(live);
        let block = free_address(&found.type_name, &shown, parents_name, |address| self.taken.contains(address));
        let address = if adopted.condition.is_some() { format!("{block}[0]") } else { block.clone() };
        let around = Surroundings { provider, region, secrets: &adopted.secrets, references: self.references.clone() };
        let written = write(self.finder, &around, found, &address, links.unwrap_or_default()).await?;
        let text = written.code.arguments.to_string();
        let used = self.references.iter().filter(|(value, _)| text.contains(*value));
        let needs =
            used.filter_map(|(_, code)| Some(code.rsplit_once('.')?.0)).chain(parent).map(String::from).collect();
        let id = found.id_in_a_block(written.code.arguments.get("region").is_some());
        adopted.add(AdoptedBlock { address: address.clone(), id, code: Some(written.code) }, needs);
        adopted.variables.extend(written.variables);
        self.taken.insert(block);
        self.let_others_refer_to(&address, &found.type_name, live);
        Ok(Some(address))
    }
}
