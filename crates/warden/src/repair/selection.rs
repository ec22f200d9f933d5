//! The resources that a person has asked `revert` or `accept` about, and their scan.

use rules::drift::Classified;
use rules::mask::Secrets;
use rules::repair::{Naming, Task};
use rules::resource_types::ancestors;
use rules::{Location, Report};

use crate::drift::{DescribeCode, Examined, Purpose, Scan, Scanner, Sources, examine};
use crate::index::Index;
use crate::states::{Loaded, Opened, open};
use crate::{Env, Error, MaybeDeployed, Result};

pub struct Selection<'a> {
    pub state: &'a Location,
    /// Each stands for what `-target` would take it to. With none, the whole state is meant.
    pub addresses: &'a [String],
    pub deployment: &'a MaybeDeployed,
    pub code: Option<DescribeCode<'a>>,
}

impl Selection<'_> {
    pub(super) async fn open(&self, env: &Env) -> Result<Scan> {
        let state = self.state;
        let loaded = open_state(env, state).await?;
        let wanted: Vec<_> = self.addresses.iter().map(|address| address.trim()).collect();
        let all: Vec<_> = loaded.state.managed().map(|object| object.address.to_string()).collect();
        let covers = |wanted: &str, address: &str| ancestors(address).any(|above| above == wanted);
        if let Some(absent) = wanted.iter().find(|wanted| !all.iter().any(|address| covers(wanted, address))) {
            return Err(Error::NotFound(format!("{state} has no resource at {absent}; tfwarden inspect lists them")));
        }
        let is_chosen = |address: &str| wanted.is_empty() || wanted.iter().any(|wanted| covers(wanted, address));
        Ok(Scan::new(env, loaded, |object| is_chosen(&object.address.to_string())))
    }

    pub(super) fn index(&self, env: &Env) -> Index {
        Index::around(env, self.deployment, self.state)
    }

    pub(super) fn sources<'a>(&'a self, index: &'a Index) -> Sources<'a> {
        Sources { deployment: self.deployment, code: self.code, index }
    }

    /// Returns the objects that differ.
    pub(super) async fn drifted(&self, scanner: &Scanner, scan: &mut Scan, index: &Index) -> Result<Vec<usize>> {
        let env = &scanner.env;
        let examined = examine(scanner, scan, self.sources(index), Purpose::Repair, None).await?;
        if let Some(error) = scan.setup_error().filter(|_| !scan.has_read_anything()) {
            return Err(error.clone());
        }
        let drifted = scan.suspects(env, scan.chosen());
        match examined {
            Examined::Busy(why) if !drifted.is_empty() => {
                Err(Error::Invalid(format!("{} {why}, so nothing was changed", self.state)))
            }
            _ => Ok(drifted),
        }
    }

    /// For an object that was chosen.
    pub(super) fn naming(&self, scan: &Scan, index: usize) -> Naming {
        let address = scan.object(index).address.to_string();
        match self.addresses {
            [] => Naming::Nothing,
            named if named.iter().any(|named| named.trim() == address) => Naming::Address,
            _ => Naming::Group,
        }
    }
}

pub(super) async fn open_state(env: &Env, state: &Location) -> Result<Loaded> {
    match open(env, state).await? {
        Opened::State(loaded) => Ok(*loaded),
        Opened::Nothing => Err(Error::Invalid(format!("{state} is empty"))),
        Opened::Unscannable(gap) => Err(gap.into()),
    }
}

/// `None` if the object was not read.
pub(super) fn task(
    env: &Env,
    scan: &Scan,
    index: usize,
    differences: &[Classified],
    secrets: &Secrets,
) -> Option<Task> {
    scan.describe(env, index, differences, secrets).map(|found| Task::planned(found.finding))
}

/// The drift as it was last read, and what could not be read.
pub(super) fn report(env: &Env, scan: &Scan) -> Report {
    let mut report = scan.report(env);
    report.add_gaps(scan.gaps());
    report
}
