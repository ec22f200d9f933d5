//! Finds the object that `--id` names, and its children.

use rules::repair::adopt::{Child, Left, Named, children_of, is_same_object};
use rules::resource_types::{Whereabouts, named_id};
use rules::{Cause, Finding, Kind};

use super::finder::{Finder, Found};
use crate::join_limited;
use crate::ports::Target;

/// What an `unmanaged` or `orphaned` finding is about.
pub(super) fn named_by(finding: &Finding) -> Option<Named> {
    let address: tfstate::Address = finding.address.as_ref()?.parse().ok()?;
    let quoted = finding.import_block.as_ref()?.lines().find_map(|line| line.trim().strip_prefix("id = "))?;
    let id: String = serde_json::from_str(quoted).ok()?;
    matches!(finding.kind, Kind::Unmanaged | Kind::Orphaned)
        .then(|| Named { type_name: Some(address.resource.type_name.clone()), ..Named::parse(&id) })
}

pub(super) async fn find_named(finder: &Finder<'_>, home: &Target, named: &Named) -> Result<Found, Left> {
    let target = &Target { region: named.region.clone().unwrap_or(home.region.clone()), ..home.clone() };
    let schemas = finder.scanner.reader.providers.schemas(&target.plugin).await;
    let schemas = schemas.map_err(|_| Left::Unread(Cause::ProviderFailed))?;
    let place = Whereabouts { account: &finder.account(target).await, region: &target.region };
    let as_one_of = async |type_name: &String| {
        let spelt = named_id(type_name, &named.as_a_name(), place);
        let mut failure = None;
        for id in named.ids().into_iter().chain(spelt.as_deref()) {
            match finder.by_id(target, type_name, id).await {
                Ok(Some(found)) if named.is(type_name, &found.imported.attributes) => {
                    // An import by an id of another form can succeed, and leave a state that no plan agrees with.
                    return Ok(finder.by_object(target, type_name, &found.imported.attributes).await.or(Some(found)));
                }
                // The provider refuses an id that is not of this type's form.
                Ok(_) | Err(Left::Unread(Cause::ProviderFailed | Cause::ProviderCrashed)) => {}
                Err(left) => failure = Some(left),
            }
        }
        failure.map_or(Ok(None), Err)
    };
    let mut types = named.types(&schemas.listable());
    types.retain(|type_name| schemas.resource(type_name).is_some());
    let answers = join_limited(16, types.iter().map(&as_one_of)).await;
    let mut found = Vec::<Found>::new();
    for one in answers.iter().flatten().flatten() {
        if !found.iter().any(|other| is_same_object(&other.imported.attributes, &one.imported.attributes)) {
            found.push(one.clone());
        }
    }
    if found.len() > 1 {
        let choices: Vec<_> = found.iter().map(|one| format!("{}={}", one.type_name, one.id)).collect();
        return Err(Left::Several(choices.join(", ")));
    }
    let found = found.pop().ok_or_else(|| answers.into_iter().find_map(Result::err).unwrap_or(Left::UnknownId))?;
    finder.check_that_it_is_free(&found).await.map(|()| found)
}

/// Each kind of children that somebody has made, and that no state has. An error is a kind that could not be read.
pub(super) async fn find_children(finder: &Finder<'_>, parent: &Found) -> Vec<(Child, Result<Vec<Found>, Left>)> {
    let of_a_kind = async |child: Child| {
        let found = async {
            let mut free = Vec::new();
            for one in finder.find(&parent.target, &child.wanted).await? {
                if child.is_worth_writing(&one.imported.attributes) && finder.check_that_it_is_free(&one).await.is_ok()
                {
                    free.push(one);
                }
            }
            Ok(free)
        };
        let found = found.await;
        (child, found)
    };
    join_limited(8, children_of(&parent.type_name, &parent.imported.attributes).into_iter().map(&of_a_kind)).await
}
