//! Asks the provider for live objects, and the states for their owners.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use rules::Cause;
use rules::config::StateSettings;
use rules::estate::Estate;
use rules::object::Identity;
use rules::repair::adopt::{Left, Lookup, Wanted};
use rules::resource_types::{Whereabouts, is_global};
use serde_json::Value;
use tfcode::{DeclaredProvider, Partial};
use tfstate::Object;
use tfstate::value::strings;
use tokio::sync::OnceCell;

use crate::drift::{Failure, Scanner};
use crate::join_limited;
use crate::ports::{Imported, Plugin, Target};

type Listing = OnceCell<Result<Rc<Vec<Value>>, Left>>;

pub(super) struct Finder<'a> {
    pub scanner: &'a Scanner,
    pub settings: &'a StateSettings,
    pub plugin: Plugin,
    /// The profile that our own credentials are from.
    pub profile: Option<&'a str>,
    pub estates: Vec<Estate<'a>>,
    /// A state that could not be read.
    pub unread_state: Option<String>,
    pub listings: RefCell<HashMap<String, Rc<Listing>>>,
}

/// An object that the provider has imported by this id.
#[derive(Clone)]
pub(super) struct Found {
    pub type_name: String,
    pub id: String,
    pub imported: Imported,
    pub target: Target,
}

impl Found {
    pub fn id_in_a_block(&self, has_own_region: bool) -> String {
        if has_own_region { format!("{}@{}", self.id, self.target.region) } else { self.id.clone() }
    }
}

fn unread(failure: Failure) -> Left {
    Left::Unread(failure.cause)
}

impl Finder<'_> {
    /// Where a provider block points. `region` is a resource's own.
    pub async fn target(&self, provider: &DeclaredProvider, region: Option<&Partial>) -> Result<Target, Left> {
        let text = |value: Partial, name: &str| match value.known() {
            Some(known) => Ok(known.as_str().filter(|text| !text.is_empty()).map(String::from)),
            None => Err(Left::Waits(format!("provider's {name}"))),
        };
        let own_region = text(region.cloned().unwrap_or(Partial::NULL), "region")?;
        let region = own_region.or(text(provider.setting(&["region"]), "region")?);
        let role = text(provider.setting(&["assume_role", "role_arn"]), "role")?.or(self.settings.role.clone());
        let profile = text(provider.setting(&["profile"]), "profile")?;
        let accounts = &self.scanner.reader.accounts;
        let account = accounts.account(role.as_deref()).await.map_err(|_| Left::Unread(Cause::RoleFailed))?;
        let allowed = provider.setting(&["allowed_account_ids"]);
        let allowed = allowed.known().map(strings).unwrap_or_default();
        let has_another_profile = role.is_none() && profile.is_some_and(|name| Some(name.as_str()) != self.profile);
        if has_another_profile || !(allowed.is_empty() || allowed.contains(&account.as_str())) {
            return Err(Left::Elsewhere);
        }
        Ok(Target { plugin: self.plugin.clone(), role, region: region.unwrap_or_else(|| accounts.default_region()) })
    }

    pub async fn account(&self, target: &Target) -> String {
        self.scanner.reader.accounts.account(target.role.as_deref()).await.unwrap_or_default()
    }

    pub async fn by_id(&self, target: &Target, type_name: &str, id: &str) -> Result<Option<Found>, Left> {
        let imported = self.scanner.reader.import(target, type_name, id).await.map_err(unread)?;
        Ok(imported.map(|imported| Found {
            type_name: type_name.into(),
            id: id.into(),
            imported,
            target: target.clone(),
        }))
    }

    pub async fn by_object(&self, target: &Target, type_name: &str, live: &Value) -> Option<Found> {
        let (id, imported) = self.scanner.reader.import_id(target, type_name, live).await?;
        Some(Found { type_name: type_name.into(), id, imported, target: target.clone() })
    }

    /// Each type is listed once.
    async fn list(&self, target: &Target, type_name: &str) -> Result<Rc<Vec<Value>>, Left> {
        let type_name = rules::resource_types::usual_type(type_name);
        let key = format!("{:?} {} {type_name}", target.role, target.region);
        let listing = self.listings.borrow_mut().entry(key).or_default().clone();
        let list = || async {
            let providers = &self.scanner.reader.providers;
            let schemas = providers.schemas(&target.plugin).await.map_err(|_| Left::Unread(Cause::ProviderFailed))?;
            if !schemas.listable().iter().any(|name| name == type_name) {
                return Err(Left::NothingToGoBy);
            }
            providers.list(target, type_name).await.map(Rc::new).map_err(|failure| Left::Unread(failure.cause))
        };
        listing.get_or_init(list).await.clone()
    }

    /// Every object that fits.
    pub async fn find(&self, target: &Target, wanted: &Wanted) -> Result<Vec<Found>, Left> {
        let type_name = &wanted.type_name;
        let place = Whereabouts { account: &self.account(target).await, region: &target.region };
        let listed = match wanted.lookup(place)? {
            Lookup::Id(id) => return Ok(self.under_its_own_id(self.by_id(target, type_name, &id).await?).await),
            Lookup::List => self.list(target, type_name).await?,
            Lookup::Query(query) => Rc::new(self.scanner.reader.ask(target, &query).await.map_err(unread)?),
        };
        if let Some(ids) = wanted.ids_in(&listed) {
            let found = join_limited(8, ids.iter().map(|id| self.by_id(target, type_name, id))).await;
            let found: Vec<_> = found.into_iter().collect::<Result<_, _>>()?;
            return Ok(found.into_iter().flatten().filter(|one| wanted.fits(&one.imported.attributes)).collect());
        }
        let fitting = listed.iter().filter(|live| !live.is_null() && wanted.fits(live));
        let found = join_limited(8, fitting.map(|live| self.by_object(target, type_name, live))).await;
        found.into_iter().map(|one| one.ok_or(Left::Unread(Cause::ProviderFailed))).collect()
    }

    /// A queue or a secret answers to its name too, and the state would then keep that for its id.
    pub async fn under_its_own_id(&self, found: Option<Found>) -> Vec<Found> {
        let Some(found) = found else { return Vec::new() };
        if !["aws_sqs_queue", "aws_secretsmanager_secret"].contains(&found.type_name.as_str()) {
            return vec![found];
        }
        vec![self.by_object(&found.target, &found.type_name, &found.imported.attributes).await.unwrap_or(found)]
    }

    /// Fails if a state has the object, or may have it.
    pub async fn check_that_it_is_free(&self, found: &Found) -> Result<(), Left> {
        let attributes = &found.imported.attributes;
        let object = Object::unstored(&format!("{}.found", found.type_name), attributes);
        let hasher = &self.scanner.env.hasher;
        if let Some(own) = object.and_then(|object| Identity::of(&object, attributes, hasher)) {
            let region =
                if is_global(&found.type_name) { own.region.clone() } else { Some(found.target.region.clone()) };
            let identity = Identity { account: Some(self.account(&found.target).await), region, ..own };
            if let Some(held) = self.estates.iter().flat_map(|estate| estate.holders(&identity)).next() {
                return Err(Left::Owned(format!("{} in {}", held.resource.address, held.state)));
            }
        }
        self.unread_state.clone().map_or(Ok(()), |state| Err(Left::MayBeOwned(state)))
    }
}
