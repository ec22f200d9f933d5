//! What is known about a state beside the state itself and the cloud.

use rules::code::KnownCode;
use rules::drift::evidence::Recorded;
use rules::finding::Silences;
use rules::{Gap, Missing};

use crate::findings::silences;
use crate::index::Index;
use crate::states::Loaded;
use crate::store::recorded_code;
use crate::{Env, Error, MaybeDeployed};

/// Describes the code in a directory, as it bears on a state.
pub type DescribeCode<'a> = &'a dyn Fn(&Loaded) -> KnownCode;

/// Where a scan gets its background from.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub deployment: &'a MaybeDeployed,
    pub code: Option<DescribeCode<'a>>,
    pub index: &'a Index,
}

#[derive(Default)]
pub(super) struct Background {
    pub code: Option<KnownCode>,
    /// A deployment watches the state, and has answered.
    pub is_watched: bool,
    pub recorded: Recorded,
    pub silences: Silences,
    pub gaps: Vec<Gap>,
}

impl Background {
    pub async fn gather(env: &Env, sources: Sources<'_>, loaded: &Loaded) -> Self {
        let state = &loaded.location;
        let mut background = Background::default();
        let mut recorded = None;
        match sources.deployment.watching(env, state) {
            Ok(None) => {}
            Err(error) => background.gaps.push(error.gap(state, Missing::Deployment)),
            Ok(Some(deployed)) => {
                let findings = async {
                    let recorded = deployed.findings.recorded(state).await?;
                    let silences = match recorded.records.is_empty() {
                        true => Silences::default(),
                        false => silences::load(&deployed.store).await?,
                    };
                    Ok::<_, Error>(Background { is_watched: true, recorded, silences, ..Background::default() })
                };
                let (findings, code) = futures::join!(findings, recorded_code(&*deployed.blobs, state));
                match findings {
                    Ok(with_findings) => background = with_findings,
                    Err(error) => background.gaps.push(error.gap(state, Missing::Deployment)),
                }
                match code {
                    Ok(code) => recorded = code,
                    Err(_) if sources.code.is_some() => {}
                    Err(error) => background.gaps.push(error.gap(state, Missing::RecordedCode)),
                }
            }
        }
        // Code at hand takes the place of what was recorded, except for the var-files that it was not told of.
        background.code = match sources.code.map(|describe| describe(loaded)) {
            Some(mut here) if here.checkout.var_files.is_empty() => {
                let configured = || env.config.settings(state).var_files;
                here.checkout.var_files = recorded.map_or_else(configured, |recorded| recorded.checkout.var_files);
                Some(here)
            }
            here => here.or(recorded),
        };
        background
    }
}
