//! What a command knows beside the state and the cloud.

use rules::code::KnownCode;

use super::scan::Scan;
use crate::states::Loaded;
use crate::{Deployed, code};

#[derive(Clone, Copy, Default)]
pub struct Knowledge<'a> {
    /// Describes the code in a directory, as it bears on a state.
    pub code: Option<&'a dyn Fn(&Loaded) -> KnownCode>,
    pub deployed: Option<&'a Deployed>,
}

impl<'a> Knowledge<'a> {
    pub(super) fn watching(&self, scan: &Scan) -> Option<&'a Deployed> {
        self.deployed.filter(|deployed| deployed.env.config.watches(&scan.loaded.location))
    }

    /// Code at hand takes the place of what was recorded, except for the var-files that it was not told of.
    pub(super) async fn teach(&self, scan: &mut Scan) {
        let recorded = match self.watching(scan) {
            // A scan needs no deployment, so it goes on without one that is out of reach.
            Some(deployed) => code::recorded(&*deployed.blobs, &scan.loaded.location).await.unwrap_or_default(),
            None => None,
        };
        let known = match self.code.map(|describe| describe(&scan.loaded)) {
            Some(mut here) if here.checkout.var_files.is_empty() => {
                here.checkout.var_files =
                    recorded.map_or(scan.settings.var_files.clone(), |recorded| recorded.checkout.var_files);
                Some(here)
            }
            here => here.or(recorded),
        };
        scan.learn(known);
    }
}
