//! The items that the siblings in other states account for, each in its own account.

use std::collections::HashMap;
use std::sync::Arc;

use crate::Location;

/// Cloning it is cheap, so one serves the scans of many states.
#[derive(Clone, Default)]
pub struct OtherItems {
    by_hash: Arc<HashMap<String, Vec<Holder>>>,
    /// The state that is being judged. Its own items are known first hand.
    own_state: Option<Location>,
}

#[derive(Clone)]
struct Holder {
    state: Arc<Location>,
    /// Empty if it is not known.
    account: Arc<str>,
    /// Terraform has destroyed the sibling.
    is_former: bool,
}

impl OtherItems {
    pub fn add<'a>(&mut self, state: &Location, account: &str, items: impl IntoIterator<Item = &'a String>) {
        self.insert(Holder { state: state.clone().into(), account: account.into(), is_former: false }, items);
    }

    pub fn add_former<'a>(&mut self, state: &Location, account: &str, items: impl IntoIterator<Item = &'a String>) {
        self.insert(Holder { state: state.clone().into(), account: account.into(), is_former: true }, items);
    }

    fn insert<'a>(&mut self, mut holder: Holder, items: impl IntoIterator<Item = &'a String>) {
        // Terraform works on no backup, so one only shows what was once managed.
        holder.is_former |= holder.state.is_named_as_backup();
        let by_hash = Arc::make_mut(&mut self.by_hash);
        for item in items {
            by_hash.entry(item.clone()).or_default().push(holder.clone());
        }
    }

    pub fn extend(&mut self, other: OtherItems) {
        let by_hash = Arc::make_mut(&mut self.by_hash);
        for (item, holders) in Arc::unwrap_or_clone(other.by_hash) {
            by_hash.entry(item).or_default().extend(holders);
        }
    }

    pub fn apart_from(&self, state: &Location) -> Self {
        OtherItems { own_state: Some(state.clone()), ..self.clone() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_hash.is_empty()
    }

    pub(super) fn has(&self, account: &str, hash: &str) -> bool {
        self.holders(account, hash).any(|holder| !holder.is_former && Some(&*holder.state) != self.own_state.as_ref())
    }

    pub(super) fn had(&self, account: &str, hash: &str) -> bool {
        self.holders(account, hash).any(|holder| holder.is_former)
    }

    /// Names such as a role's are unique only within an account.
    fn holders(&self, account: &str, hash: &str) -> impl Iterator<Item = &Holder> {
        let may_be_there =
            move |holder: &&Holder| account.is_empty() || holder.account.is_empty() || *holder.account == *account;
        self.by_hash.get(hash).into_iter().flatten().filter(may_be_there)
    }
}
