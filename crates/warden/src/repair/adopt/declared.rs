//! Finds the object of each resource that the code declares and the state lacks. What one round finds gives the next
//! the ids that its arguments wait for.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use rules::Location;
use rules::compare::{links_of, names_of};
use rules::drift::ChildQuery;
use rules::object::{keys_of_parts, unique_keys};
use rules::plan::unapplied::Placed;
use rules::repair::adopt::{Left, Wanted};
use rules::resource_types::Method;
use serde_json::{Map, Value};
use tfcode::edit::AdoptedBlock;
use tfcode::roots::LoadedCode;
use tfcode::{Declarations, DeclaredResource, Files, Partial};
use tfstate::{Object, State};

use super::finder::{Finder, Found};
use super::proving::Adopted;
use crate::join_limited;
use crate::states::{Opened, open};

/// Longer than any chain of resources that each need the one before.
const MOST_ROUNDS: usize = 30;
const IDS_NAMED: usize = 5;

pub(super) struct Matched {
    pub declarations: Declarations,
    /// By address.
    pub outcomes: BTreeMap<String, Result<Found, Left>>,
}

impl Matched {
    pub fn add_to(&self, adopted: &mut Adopted, address: &str, outcome: Result<&Found, &Left>) {
        let declared = self.declarations.resources.iter().find(|one| one.address == address);
        let has_own_region =
            declared.and_then(|one| one.arguments.get("region")).is_some_and(|own| *own != Partial::NULL);
        match outcome {
            _ if self.declarations.imported.iter().any(|imported| imported == address) => {}
            Ok(found) => {
                let id = found.id_in_a_block(has_own_region);
                adopted.add(AdoptedBlock { address: address.into(), id, code: None }, Vec::new());
            }
            Err(why) => adopted.leave(address, why),
        }
    }
}

pub(super) async fn match_declared(
    finder: &Finder<'_>,
    files: &Files<'_>,
    code: &LoadedCode<'_>,
    state: &State,
) -> Matched {
    let mut placed = Placed::new(state, &code.code);
    let mut learnt = HashMap::<String, Object>::new();
    let mut outcomes = BTreeMap::<String, Result<Found, Left>>::new();
    let mut asked = HashMap::new();
    let mut parts = HashSet::new();
    let hasher = &finder.scanner.env.hasher;
    parts.extend(state.managed().flat_map(|object| keys_of_parts(&object.attributes.value(), hasher)));
    let mut round = 0;
    loop {
        round += 1;
        let mut objects = placed.by_address();
        objects.extend(learnt.iter().map(|(address, object)| (address.clone(), object)));
        let declarations = code.all_declarations(files, objects);
        if round < MOST_ROUNDS && placed.follow_count(&declarations) {
            continue;
        }
        let is_open = |one: &&DeclaredResource| {
            let question = (one.arguments.clone(), one.provider.settings.clone());
            placed.object(&one.address).is_none()
                && !learnt.contains_key(&one.address)
                && asked.insert(one.address.clone(), question.clone()) != Some(question)
        };
        let open: Vec<_> = declarations.resources.iter().chain(&declarations.data_sources).filter(is_open).collect();
        let data_sources: HashSet<_> = declarations.data_sources.iter().map(|one| &one.address).collect();
        let (to_read, to_find): (Vec<_>, Vec<_>) =
            open.into_iter().partition(|one| data_sources.contains(&one.address));
        let width = finder.scanner.env.config.drift.concurrency;
        let (read, found) = futures::join!(
            join_limited(width, to_read.iter().map(|one| read_data_source(finder, one))),
            join_limited(width, to_find.iter().map(|one| find(finder, one, &parts))),
        );
        let known_before = learnt.len();
        for (one, attributes) in to_read.iter().zip(read) {
            let object = attributes.and_then(|attributes| Object::unstored(&one.address, &attributes));
            learnt.extend(object.map(|object| (one.address.clone(), object)));
        }
        outcomes.extend(to_find.iter().map(|one| one.address.clone()).zip(found));
        leave_shared_matches(&mut outcomes);
        for (address, outcome) in &outcomes {
            match outcome {
                Ok(found) if !learnt.contains_key(address) => {
                    parts.extend(keys_of_parts(&found.imported.attributes, hasher));
                    learnt.extend(
                        Object::unstored(address, &found.imported.attributes).map(|one| (address.clone(), one)),
                    );
                }
                _ => {}
            }
        }
        if learnt.len() == known_before || round >= MOST_ROUNDS {
            leave_parts_of_what_others_own(&mut outcomes, &declarations);
            return Matched { declarations, outcomes };
        }
    }
}

/// `parts` are what AWS made along with the objects that are known, such as a VPC's main route table.
async fn find(finder: &Finder<'_>, declared: &DeclaredResource, parts: &HashSet<String>) -> Result<Found, Left> {
    if !declared.type_name.starts_with("aws_") {
        return Err(Left::NotInAws);
    }
    let target = finder.target(&declared.provider, declared.arguments.get("region")).await?;
    let mut free = Vec::new();
    let mut owned = None;
    for found in finder.find(&target, &Wanted::declared_as(declared)).await? {
        let keys = unique_keys(&found.type_name, &found.imported.attributes, &finder.scanner.env.hasher);
        let is_a_part = keys.iter().any(|key| parts.contains(key)) && !found.type_name.starts_with("aws_default_");
        match finder.check_that_it_is_free(&found).await {
            _ if is_a_part => {}
            Ok(()) => free.push(found),
            Err(left) => owned = Some(left),
        }
    }
    if free.len() > 1 {
        return Err(Left::Several(
            free.iter().take(IDS_NAMED).map(|one| one.id.as_str()).collect::<Vec<_>>().join(", "),
        ));
    }
    free.pop().ok_or(owned.unwrap_or(Left::NotFound))
}

fn leave_shared_matches(outcomes: &mut BTreeMap<String, Result<Found, Left>>) {
    let mut by_object = HashMap::<_, Vec<String>>::new();
    for (address, found) in outcomes.iter().filter_map(|(address, outcome)| Some((address, outcome.as_ref().ok()?))) {
        by_object
            .entry(format!("{:?} {} {}", found.target, found.type_name, found.id))
            .or_default()
            .push(address.clone());
    }
    for addresses in by_object.into_values().filter(|addresses| addresses.len() > 1) {
        for (address, other) in addresses.iter().zip(addresses.iter().cycle().skip(1)) {
            outcomes.insert(address.clone(), Err(Left::FitsAnother(other.clone())));
        }
    }
}

/// A bucket's policy can be found by the bucket's name, even where the bucket is another state's.
fn leave_parts_of_what_others_own(outcomes: &mut BTreeMap<String, Result<Found, Left>>, declarations: &Declarations) {
    let is_owned = |one: &&DeclaredResource| matches!(outcomes.get(&one.address), Some(Err(Left::Owned(_))));
    let owned: Vec<Value> =
        declarations.resources.iter().filter(is_owned).map(|one| known_arguments(one).into()).collect();
    let names: BTreeSet<_> = owned.iter().flat_map(names_of).collect();
    for outcome in outcomes.values_mut() {
        let is_a_part = outcome.as_ref().is_ok_and(|Found { type_name, imported, .. }| {
            let bucket = imported.attributes["bucket"].as_str();
            links_of(type_name, &imported.attributes).into_iter().chain(bucket).any(|name| names.contains(name))
        });
        if is_a_part {
            *outcome = Err(Left::ParentLeft);
        }
    }
}

fn known_arguments(declared: &DeclaredResource) -> Map<String, Value> {
    declared.arguments.iter().filter_map(|(name, value)| Some((name.clone(), value.known()?.clone()))).collect()
}

/// The state that would have said what it gave is lost too. Where this fails, what needs it is left, and says so.
async fn read_data_source(finder: &Finder<'_>, declared: &DeclaredResource) -> Option<Value> {
    let mut arguments = known_arguments(declared);
    if arguments.len() < declared.arguments.len() || declared.type_name == "aws_iam_policy_document" {
        return None;
    }
    if declared.type_name == "terraform_remote_state" {
        let config =
            arguments.get("config").filter(|_| arguments["backend"] == "s3" && !arguments.contains_key("workspace"))?;
        let source = Location::s3(config["bucket"].as_str()?, config["key"].as_str()?);
        let Ok(Opened::State(loaded)) = open(&finder.scanner.env, &source).await else { return None };
        let outputs = loaded.state.outputs.iter().map(|(name, output)| (name.clone(), output.value()));
        arguments.insert("outputs".into(), outputs.collect());
        return Some(arguments.into());
    }
    declared.type_name.strip_prefix("aws_")?;
    let target = finder.target(&declared.provider, declared.arguments.get("region")).await.ok()?;
    finder.scanner.reader.ask(&target, &ChildQuery::new(Method::Data, &declared.type_name, arguments)).await.ok()?.pop()
}
