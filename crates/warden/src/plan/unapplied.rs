//! Evaluates the code behind each scanned state, and asks the providers what an apply of it would change.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use rules::plan::SinceRecord;
use rules::plan::instance::{Question, Verdict, without_a_provider};
use rules::plan::put_off::put_off_reads;
use rules::plan::remote_state::RemoteState;
use rules::plan::unapplied::{Placed, Unapplied, forced};
use rules::resource_types::has_remote_object;
use rules::{Cause, Finding, Location, Report};
use tfcode::roots::{Environment, LoadedCode};
use tfcode::{DeclaredResource, Files, Partial};
use tfstate::{Object, State};

use crate::drift::{LocalScan, Scan, Scanner};
use crate::ports::{Plugin, Prior, Target};
use crate::states::{Opened, open};
use crate::{Env, join_limited};

/// A change is followed through this many resources in a row.
const MOST_ROUNDS: usize = 20;
const PLANS_AT_ONCE: usize = 16;
const STATES_AT_ONCE: usize = 4;

/// The code behind one state.
pub struct CodeOfState {
    /// Where it is not known which var-files go with the state, the one that fits it best stands.
    pub environments: Vec<Environment>,
    /// Each provider's version, by its full source.
    pub locked: Vec<(String, String)>,
    pub since_record: Option<SinceRecord>,
}

pub struct CodeAtHand<'a> {
    pub files: &'a Files<'a>,
    pub by_state: &'a BTreeMap<Location, CodeOfState>,
    /// Gives a path in the repository as the user would write it.
    pub path_of: &'a dyn Fn(&str) -> String,
}

pub async fn add_unapplied(scanner: &Scanner, scanned: &mut LocalScan, code: &CodeAtHand<'_>) {
    let with_code = scanned.scans.iter().filter_map(|scan| Some((scan, code.by_state.get(&scan.loaded().location)?)));
    let states = &scanned.scans.iter().map(|scan| (&scan.loaded().location, &scan.loaded().state)).collect();
    let reports = with_code.map(|(scan, of_state)| async move {
        let remote_states = remote_states(&scanner.env, scan, states).await;
        Comparing { scanner, scan, of_state, files: code.files, remote_states }.report(code).await
    });
    for Report { summary, findings } in join_limited(STATES_AT_ONCE, reports).await {
        scanned.report.summary += summary;
        let with_owner = |finding: Finding| Finding { owner: scanner.env.config.owner_of(&finding.state), ..finding };
        scanned.report.findings.extend(findings.into_iter().map(with_owner));
    }
}

/// Each `terraform_remote_state` as it would be read now, by its address. `None` where that is not known.
async fn remote_states(
    env: &Env,
    scan: &Scan,
    at_hand: &BTreeMap<&Location, &State>,
) -> BTreeMap<String, Option<Object>> {
    let mut current = BTreeMap::new();
    for object in &scan.loaded().state.objects {
        let Some(remote) = RemoteState::of(&scan.loaded().location, object) else { continue };
        let read = match at_hand.get(&remote.source) {
            Some(source) => remote.read_from(source),
            None => match open(env, &remote.source).await {
                Ok(Opened::State(source)) => remote.read_from(&source.state),
                _ if remote.has_own_credentials() => continue,
                _ => None,
            },
        };
        current.insert(object.address.to_string(), read);
    }
    current
}

struct Comparing<'a> {
    scanner: &'a Scanner,
    scan: &'a Scan,
    of_state: &'a CodeOfState,
    files: &'a Files<'a>,
    remote_states: BTreeMap<String, Option<Object>>,
}

impl Comparing<'_> {
    async fn report(self, code: &CodeAtHand<'_>) -> Report {
        let state = &self.scan.loaded().location;
        let mut fits = Vec::new();
        for environment in &self.of_state.environments {
            match environment.load(self.files) {
                Ok(loaded) => fits.push(self.unapplied(&loaded).await),
                Err(error) => {
                    let message = format!("Its code could not be read: {error}.");
                    return Report::on(1, vec![Finding::unchecked(state, "code", Cause::NotEvaluated, message)]);
                }
            }
        }
        let mut best = fits.into_iter().min_by_key(Unapplied::misfit).unwrap_or_default();
        // Beside a running apply, the code is ahead of the state for a reason.
        if best.misfit()[0] > 0
            && let Ok(Some(why)) = self.scanner.why_busy(self.scan.loaded()).await
        {
            let message = format!("Its code differs, but the state {why}.");
            return Report::on(
                1,
                vec![Finding::unchecked(state, "code", Cause::Busy, message).with_steps([Cause::Busy.advice()])],
            );
        }
        self.of_state.since_record.iter().for_each(|since| best.settle(since));
        best.report(&self.scan.context(&self.scanner.env), code.path_of)
    }

    async fn unapplied(&self, code: &LoadedCode<'_>) -> Unapplied {
        let mut placed = Placed::new(&self.scan.loaded().state, &code.code);
        let mut planned = BTreeMap::new();
        let mut verdicts = BTreeMap::<String, Verdict>::new();
        let mut asked_with = BTreeMap::new();
        let references = LazyCell::new(|| code.references());
        let mut rounds = 0;
        loop {
            let current = placed.by_address().into_iter().filter_map(|(address, object)| {
                let read_anew = self.remote_states.get(&object.address.to_string());
                Some((address, read_anew.map_or(Some(object), Option::as_ref)?))
            });
            let declarations = code.declarations(self.files, current.collect(), &planned);
            rounds += 1;
            if rounds < MOST_ROUNDS && placed.follow_count(&declarations) {
                continue;
            }
            let stored =
                || declarations.resources.iter().filter_map(|one| Some((one, *placed.objects.get(&one.address)?)));
            let is_news = |(one, _): &(&DeclaredResource, usize)| asked_with.get(&one.address) != Some(&one.arguments);
            let to_ask: Vec<_> = stored().filter(is_news).collect();
            let answers =
                join_limited(PLANS_AT_ONCE, to_ask.iter().map(|(one, index)| self.verdict(one, *index))).await;
            for ((one, _), verdict) in to_ask.into_iter().zip(answers) {
                asked_with.insert(one.address.clone(), one.arguments.clone());
                verdicts.insert(one.address.clone(), verdict);
            }
            let changed = || {
                verdicts.iter().filter_map(|(address, verdict)| match verdict {
                    Verdict::Changed(changed) => Some((address, changed)),
                    _ => None,
                })
            };
            let attributes = changed().map(|(address, changed)| (address.as_str(), &changed.attributes)).collect();
            let replaced = stored().filter_map(|(one, index)| {
                Some((one.address.clone(), forced(one, self.scan.object(index), &attributes)?))
            });
            let replaced: Vec<_> = replaced.collect();
            let mut now: BTreeMap<String, Partial> =
                changed().map(|(address, one)| (address.clone(), one.after.clone())).collect();
            for (address, verdict) in replaced {
                if let Verdict::Changed(changed) = &verdict {
                    now.insert(address.clone(), changed.after.clone());
                }
                verdicts.insert(address, verdict);
            }
            let put_off = put_off_reads(&placed, &declarations, &now, || &references);
            now.extend(put_off.into_iter().map(|address| (address, Partial::AfterApply)));
            if now == planned || rounds >= MOST_ROUNDS {
                return Unapplied::of(&placed, &declarations, &verdicts);
            }
            planned = now;
        }
    }

    /// The providers that keep nothing in a cloud are HashiCorp's own, and need no leave to run.
    fn target(&self, index: usize) -> Option<Target> {
        let provider = &self.scan.object(index).provider;
        if has_remote_object(provider) {
            return self.scanner.reader.target(self.scan, index);
        }
        let source = provider.source();
        let locked = self.of_state.locked.iter().find(|(locked, _)| locked.ends_with(&format!("/{source}")));
        let plugin = Plugin { source, version: locked.map(|(_, version)| version.clone()) };
        Some(Target { plugin, role: None, region: String::new() })
    }

    async fn verdict(&self, declared: &DeclaredResource, index: usize) -> Verdict {
        let object = self.scan.object(index);
        if let Some(verdict) = without_a_provider(declared, object) {
            return verdict;
        }
        let not_evaluated = |why: &str| Verdict::NotEvaluated(why.into());
        let providers = &self.scanner.reader.providers;
        let Some(target) = self.target(index) else { return not_evaluated("its provider is not allowed") };
        let schemas = providers.schemas(&target.plugin).await.ok();
        let Some(schema) = schemas.and_then(|schemas| schemas.resource(&declared.type_name)) else {
            return not_evaluated("its provider is not at hand");
        };
        let stored = match self.scan.read(index) {
            Some(read) => read.reading.stored.clone(),
            None if object.schema_version == schema.version => object.attributes.value(),
            None => return not_evaluated("it could not be read"),
        };
        let question = Question::new(declared, &schema, &stored);
        let prior = Prior { type_name: &declared.type_name, attributes: &question.prior, private: object.private() };
        // The provider's words may quote the code's values, which no state need hold.
        let answer = providers.plan(&target, &prior, &question.proposal()).await;
        question.verdict(object, answer.map_err(|failure| format!("the provider's plan failed ({})", failure.cause)))
    }
}
