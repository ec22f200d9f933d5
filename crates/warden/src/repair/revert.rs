//! `revert`: puts the cloud back to the state, under Terraform's lock. It never writes the state.

use rules::drift::Item;
use rules::repair::{Asked, Doubt, Naming, Task, keep_what_was_named};
use rules::{Report, Severity, short_hash};

use super::acting::{Acting, changed_since_the_preview};
use super::reverter::{Request, Reversal, Reverter};
use super::saved::{new_name, record_of, save_revert};
use super::selection::{Selection, report};
use crate::drift::{Gathered, Scan, gather_origins};
use crate::{Error, Result};

pub struct Revert<'a> {
    pub selection: Selection<'a>,
    /// With any, only these are reverted.
    pub items: &'a [String],
    pub acting: Acting<'a>,
}

pub struct Reverted {
    /// What still differs.
    pub report: Report,
    pub tasks: Vec<Task>,
    /// Of what was planned.
    pub fingerprint: String,
    /// What `--undo` takes, if any change was begun.
    pub undo: Option<String>,
}

struct Examined {
    scan: Scan,
    drifted: Vec<usize>,
    origins: Gathered,
    own_keys: Vec<String>,
}

pub async fn revert(reverter: &Reverter, revert: &Revert<'_>) -> Result<Reverted> {
    let Revert { selection, items, acting } = revert;
    let env = &reverter.scanner.env;
    let mut examined = acting.stop.cuts_short(revert.examine(reverter)).await?;
    let mut reversals = acting.stop.cuts_short(revert.plan(reverter, &examined)).await?;
    let fingerprint = fingerprint_of(&reversals);
    let is_planned = reversals.iter().any(Reversal::is_planned);
    if is_planned {
        acting.insist_on(&fingerprint)?;
    }
    let mut undo = None;
    if let Some(applying) = acting.apply.filter(|_| is_planned) {
        let watching = selection.deployment.watching(env, selection.state)?;
        let place = watching.map_or(applying.private_folder, |deployed| &*deployed.blobs);
        let etag = examined.scan.loaded().etag().to_string();
        let work = async {
            let afresh = async {
                reverter.scanner.read_all(&mut examined.scan, examined.drifted.clone(), None).await;
                revert.plan(reverter, &examined).await
            };
            reversals = acting.stop.cuts_short(afresh).await?;
            if fingerprint_of(&reversals) != fingerprint {
                return Err(changed_since_the_preview());
            }
            let name = new_name(env);
            save_revert(place, &name, &record_of(env, &examined.scan, &reversals)).await?;
            undo = Some(name);
            reverter.carry_out(&mut examined.scan, &mut reversals, acting.stop).await;
            Ok(())
        };
        let result = applying.locked(env, selection.state, &etag, work).await;
        result.map_err(|error| match &undo {
            Some(name) => error.with(&format!("; tfwarden revert --undo {name} takes the revert back")),
            None => error,
        })?;
    }
    let mut report = report(env, &examined.scan);
    if reversals.iter().any(|reversal| matches!(reversal.doubt, Some(Doubt::Unread(_)))) {
        report.add_gaps(&examined.origins.gaps);
    }
    let tasks: Vec<_> = reversals.into_iter().map(|reversal| reversal.task).collect();
    if !items.is_empty() {
        keep_what_was_named(&tasks, &mut report);
    }
    Ok(Reverted { report, tasks, fingerprint, undo })
}

impl Revert<'_> {
    async fn examine(&self, reverter: &Reverter) -> Result<Examined> {
        let Revert { selection, acting, .. } = self;
        let scanner = &reverter.scanner;
        let env = &scanner.env;
        let mut scan = selection.open(env).await?;
        acting.choose_credentials(scanner, &mut scan).await?;
        let index = &selection.index(env);
        let drifted = selection.drifted(scanner, &mut scan, index).await?;
        let origins = gather_origins(env, selection.sources(index), &mut scan, &drifted).await?;
        let own_keys = scanner.reader.accounts.own_keys().await?;
        Ok(Examined { scan, drifted, origins, own_keys })
    }

    fn names(&self, item: &Item) -> bool {
        self.items.iter().any(|named| named.trim().eq_ignore_ascii_case(&item.id))
    }

    async fn plan(
        &self,
        reverter: &Reverter,
        Examined { scan, drifted, origins, own_keys }: &Examined,
    ) -> Result<Vec<Reversal>> {
        let env = &reverter.scanner.env;
        let secrets = &scan.secrets();
        let mut all = Vec::new();
        let mut has_drift = false;
        for &index in drifted {
            let mut items = scan.items(env, index);
            let naming = if self.items.is_empty() { self.selection.naming(scan, index) } else { Naming::Item };
            let is_serious = |item: &Item| item.severity() > Severity::Info;
            has_drift |= items.iter().any(is_serious);
            match naming {
                Naming::Item => items.retain(|item| self.names(item)),
                // Whoever names a resource that has only `info` drift is owed a reason.
                Naming::Address if !items.iter().any(is_serious) => {}
                _ => items.retain(is_serious),
            }
            let request = Request { index, items, naming, asked: Asked::ByPerson, origins, own_keys };
            all.extend(reverter.plan(scan, request, secrets).await);
        }
        let is_found = |named: &&String| {
            all.iter().flat_map(|reversal| &reversal.items).any(|item| named.trim().eq_ignore_ascii_case(&item.id))
        };
        match self.items.iter().find(|named| !is_found(named)) {
            Some(missing) if has_drift || !all.is_empty() => Err(Error::Invalid(format!(
                "there is no item {missing}, so nothing was changed; the cloud may have changed since it was shown, so preview without --item"
            ))),
            _ => Ok(all),
        }
    }
}

fn fingerprint_of(reversals: &[Reversal]) -> String {
    let planned = reversals.iter().filter(|reversal| reversal.is_planned());
    short_hash(planned.flat_map(|reversal| &reversal.items).map(|item| &item.id))
}
