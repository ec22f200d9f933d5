//! The graph, and the walks along its references. It holds hashes, and no code.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::file::Line;

/// The address of the one node of [`Kind::Settings`].
pub const SETTINGS: &str = "terraform";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Resource,
    Data,
    RootVariable,
    RootOutput,
    /// A local, an ephemeral resource, or a module's variable or output.
    Value,
    /// What makes a module's instances: its source, `count`, `for_each`, `providers` and `depends_on`.
    Call,
    /// All that a call passes in.
    Arguments,
    /// What a reference to a module as a whole waits for.
    WholeModule,
    Provider,
    /// No plan with targets runs one.
    Check,
    /// The root's `terraform` block, the providers' versions, and blocks of kinds that are not known here.
    Settings,
    /// A `moved` or `import` block whose resources use it.
    Refactoring,
    /// One whose reach can't be told: it moves a module, or imports to where there is no block.
    WideRefactoring,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Use {
    pub address: String,
    /// `None` if it takes the whole object.
    pub attribute: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub kind: Kind,
    pub at: Line,
    pub hash: String,
    /// Its value may be new with no edit, as with `timestamp()`, or a file whose name can't be worked out.
    pub is_impure: bool,
    /// It has a validation or a condition, so it can fail a plan.
    pub is_a_guard: bool,
    pub uses: BTreeSet<Use>,
    /// Those of `uses` that its `depends_on` names.
    pub depends_on: BTreeSet<Use>,
    /// What `-target` needs to cover every instance of it.
    pub target: String,
    /// A resource's or data source's type, or a provider's name.
    pub type_name: String,
}

/// By address, without instance keys.
#[derive(Default)]
pub struct Graph(pub BTreeMap<String, Node>);

impl Graph {
    pub fn hashes(&self) -> BTreeMap<String, String> {
        self.0.iter().map(|(address, node)| (address.clone(), node.hash.clone())).collect()
    }

    /// For each address, the nodes that use it, and how.
    pub fn users(&self) -> HashMap<&str, Vec<(&str, &Use)>> {
        let mut users = HashMap::<_, Vec<_>>::new();
        for (address, node) in &self.0 {
            node.uses
                .iter()
                .for_each(|used| users.entry(used.address.as_str()).or_default().push((address.as_str(), used)));
        }
        users
    }

    /// All that these use, and that a plan which targets them evaluates.
    pub fn needed_by<'a>(&'a self, start: impl IntoIterator<Item = &'a str>) -> BTreeSet<&'a str> {
        walk(start, |address| {
            let node = self.0.get(address).filter(|node| node.kind != Kind::WholeModule);
            node.into_iter().flat_map(|node| addresses(&node.uses)).collect()
        })
    }

    /// These, and all that use them. The walk goes on only through nodes that `passes`.
    pub fn with_dependants<'a>(
        &'a self,
        start: impl IntoIterator<Item = &'a str>,
        passes: impl Fn(&Node) -> bool,
    ) -> BTreeSet<&'a str> {
        let users = self.users();
        walk(start, |address| {
            let users = users.get(address).filter(|_| self.0.get(address).is_some_and(&passes));
            users.into_iter().flatten().map(|(user, _)| *user).collect()
        })
    }

    /// The resources for whose changes a plan puts off reading this data source until the apply.
    pub fn awaited_by(&self, data_source: &str) -> BTreeSet<&str> {
        let Some(node) = self.0.get(data_source) else { return BTreeSet::new() };
        let is_one_of =
            |address: &str, kinds: &[Kind]| self.0.get(address).is_some_and(|one| kinds.contains(&one.kind));
        let used_by = |address: &str| self.0.get(address).into_iter().flat_map(|node| addresses(&node.uses)).collect();
        let call_around =
            |node: &Node| addresses(&node.uses).filter_map(|used| self.0.get(used)).find(|one| one.kind == Kind::Call);
        let calls = std::iter::successors(call_around(node), |call| call_around(call));
        // A resource that the block itself names counts alone. All else counts with whatever it is made from.
        let mut with_sources: Vec<_> = calls.flat_map(|call| addresses(&call.depends_on)).collect();
        with_sources.extend(addresses(&node.depends_on).filter(|one| !is_one_of(one, &[Kind::Resource, Kind::Data])));
        with_sources.extend(addresses(&node.uses).filter(|_| node.is_a_guard));
        let all = walk(with_sources, used_by).into_iter().chain(addresses(&node.uses));
        all.filter(|address| is_one_of(address, &[Kind::Resource])).collect()
    }

    /// The nearest resources and data sources that a value is made from.
    pub fn resources_behind<'a>(&'a self, address: &'a str) -> Vec<&'a Node> {
        let is_resource = |node: &&Node| matches!(node.kind, Kind::Resource | Kind::Data);
        let reached = walk([address], |address| {
            let node = self.0.get(address).filter(|node| !is_resource(node));
            node.into_iter().flat_map(|node| addresses(&node.uses)).collect()
        });
        reached.into_iter().filter_map(|address| self.0.get(address)).filter(is_resource).collect()
    }
}

fn addresses(uses: &BTreeSet<Use>) -> impl Iterator<Item = &str> {
    uses.iter().map(|used| used.address.as_str())
}

fn walk<'a>(start: impl IntoIterator<Item = &'a str>, next: impl Fn(&str) -> Vec<&'a str>) -> BTreeSet<&'a str> {
    let mut reached = BTreeSet::new();
    let mut pending = Vec::from_iter(start);
    while let Some(address) = pending.pop() {
        if reached.insert(address) {
            pending.extend(next(address));
        }
    }
    reached
}
