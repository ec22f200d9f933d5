//! Saves what is needed to take a revert back, and finds it again.

use rules::Scheme;
use rules::repair::{UndoRecord, UndoStep};

use super::reverter::Reversal;
use crate::drift::Scan;
use crate::ports::Blobs;
use crate::store::{load, save, undo_name};
use crate::{Env, Error, MaybeDeployed, Result};

/// Such as `20260102-030405-1a2b3c`.
pub(super) fn new_name(env: &Env) -> String {
    let random = uuid::Uuid::new_v4().simple().to_string();
    format!("{}-{}", env.now().strftime("%Y%m%d-%H%M%S"), &random[..6])
}

/// Of the reversals that are planned.
pub(super) fn record_of(env: &Env, scan: &Scan, reversals: &[Reversal]) -> UndoRecord {
    let step = |reversal: &Reversal| {
        let object = scan.object(reversal.index);
        Some(UndoStep {
            address: object.address.to_string(),
            id: object.id(),
            account: scan.read(reversal.index)?.account.clone(),
            take_back: reversal.step.as_ref()?.take_back.clone(),
        })
    };
    let mut state = scan.loaded().location.clone();
    if state.scheme == Scheme::File
        && let Ok(path) = std::path::absolute(&state.key)
    {
        state.key = path.to_string_lossy().into();
    }
    let steps = reversals.iter().filter(|reversal| reversal.is_planned()).filter_map(step).collect();
    UndoRecord { state, at: env.now(), change_key: None, steps }
}

pub(super) async fn save_revert(place: &dyn Blobs, name: &str, record: &UndoRecord) -> Result<()> {
    let saved = save(place, &undo_name(name), record).await;
    saved.map_err(|error| error.with("; nothing was changed, since it could not have been taken back"))
}

pub async fn saved_revert(deployment: &MaybeDeployed, private_folder: &dyn Blobs, name: &str) -> Result<UndoRecord> {
    let name = name.trim().to_lowercase();
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        return Err(Error::Invalid(
            "--undo takes the name that a revert printed, such as 20260102-030405-1a2b3c".into(),
        ));
    }
    if let Some(record) = load(private_folder, &undo_name(&name)).await? {
        return Ok(record);
    }
    let missing = |place: &str| Error::NotFound(format!("no revert called {name} is saved on this machine{place}"));
    match deployment {
        MaybeDeployed::None => Err(missing("; if it was made with a deployment, set TFWARDEN_CONFIG")),
        MaybeDeployed::OutOfReach(error) => Err(error.clone()),
        MaybeDeployed::Reached(deployed) => {
            load(&*deployed.blobs, &undo_name(&name)).await?.ok_or_else(|| missing(" or in the deployment"))
        }
    }
}
