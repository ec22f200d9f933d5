//! The commands, as the CLI calls them.

use std::sync::Arc;

use rules::code::KnownCode;
use rules::repair::Task;
use rules::{Finding, KeyedHasher, Kind, Report, Span};
use serde_json::{Value, json};
use tfcode::roots::Environment;
use tfcode::{Code, File, Files, InMemory, Variables};
use warden::drift::{Input, Reader, Scanner, scan_here};
use warden::index::Index;
use warden::plan::Review;
use warden::repair::Repository;
use warden::repair::{Acting, Applying, Revert, Reverted, Reverter, Selection, StopRequest};
use warden::states::Loaded;
use warden::versions::MoveSearch;
use warden::{Env, MaybeDeployed, Result};

use crate::scanner::{ACCOUNT, Provider};
use crate::world::{World, at};

pub const ADMIN: &str = "arn:aws:iam::aws:policy/AdministratorAccess";

pub struct Cli {
    pub world: World,
    pub env: Env,
    pub deployment: MaybeDeployed,
}

#[derive(Default)]
pub struct Flags<'a> {
    pub addresses: &'a [&'a str],
    pub items: &'a [&'a str],
    pub code: Option<&'a str>,
    pub account: Option<&'a str>,
    pub stop: StopRequest,
}

pub struct Accepted {
    pub report: Report,
    pub tasks: Vec<Task>,
    /// The lines that the code would gain.
    pub lines: Vec<String>,
}

impl World {
    /// With no deployment, and so with a key of its own.
    pub fn cli(&self) -> Cli {
        let env = Env { hasher: KeyedHasher::new(&[1; 32]), ..self.deployed("").as_role("operator").env };
        Cli { world: self.clone(), env, deployment: MaybeDeployed::None }
    }

    pub fn cli_with_deployment(&self) -> Cli {
        let deployed = self.deployed("").as_role("operator");
        Cli { world: self.clone(), env: deployed.env.clone(), deployment: MaybeDeployed::Reached(deployed.into()) }
    }

    pub async fn record(&self, key: &str, text: &str) {
        let code = parsed(text);
        let describe = async |loaded: &Loaded| described(&code, loaded);
        warden::plan::record(&self.deployed("").as_role("operator"), &at(key), describe).await.unwrap();
    }
}

fn parsed(text: &str) -> Code {
    Code::load("", |_, _| Ok(vec![File::new("main.tf".into(), text.as_bytes())])).unwrap()
}

fn described(code: &Code, loaded: &Loaded) -> KnownCode {
    let facts = code.facts(&Variables::default(), &loaded.state);
    KnownCode { facts, etag: loaded.etag().into(), serial: loaded.state.serial, ..KnownCode::default() }
}

impl Cli {
    pub fn scanner(&self) -> Scanner {
        let provider = Arc::new(Provider(self.world.clone()));
        let reader = Reader::new(self.env.clone(), provider, Arc::new(self.world.clone()));
        Scanner { env: self.env.clone(), reader, progress: None }
    }

    pub async fn drift(&self, key: &str) -> Result<Report> {
        let inputs = [Input::from(at(key))];
        Ok(scan_here(&self.scanner(), &self.deployment, &inputs, None, false).await?.report)
    }

    pub async fn audit(&self) -> Result<Report> {
        let since = Span::hours(30 * 24).before(self.env.now());
        warden::estate::audit_here(&self.scanner(), &self.deployment, &[at("")], since).await
    }

    pub async fn check(&self, key: &str) -> Result<Report> {
        warden::versions::check_latest(&self.env, MoveSearch::Command(&self.scanner()), &at(key)).await
    }

    /// With `--apply`, as are all that follow.
    pub async fn revert(&self, key: &str, addresses: &[&str]) -> Result<Reverted> {
        self.revert_with(key, Flags { addresses, ..Flags::default() }).await
    }

    pub async fn revert_with(&self, key: &str, flags: Flags<'_>) -> Result<Reverted> {
        let owned = |texts: &[&str]| texts.iter().map(|text| text.to_string()).collect::<Vec<_>>();
        let code = flags.code.map(parsed);
        let describe = code.as_ref().map(|code| |loaded: &Loaded| described(code, loaded));
        let code = describe.as_ref().map(|describe| describe as _);
        let revert = Revert {
            selection: Selection {
                state: &at(key),
                addresses: &owned(flags.addresses),
                deployment: &self.deployment,
                code,
            },
            items: &owned(flags.items),
            acting: Acting { account: flags.account, ..self.acting(&flags.stop) },
        };
        warden::repair::revert(&self.reverter(), &revert).await
    }

    pub async fn undo(&self, name: &str) -> Result<Vec<Task>> {
        let record = warden::repair::saved_revert(&self.deployment, &self.world, name).await?;
        let stop = StopRequest::default();
        Ok(warden::repair::undo(&self.reverter(), &self.deployment, &record, &self.acting(&stop)).await?.tasks)
    }

    fn reverter(&self) -> Reverter {
        Reverter { scanner: self.scanner(), writer: Arc::new(Provider(self.world.clone())) }
    }

    fn acting<'a>(&'a self, stop: &'a StopRequest) -> Acting<'a> {
        let apply = Some(Applying { writer: &self.world, who: "ci@runner", private_folder: &self.world });
        Acting { role: None, account: None, expect: None, apply, stop }
    }

    pub async fn accept(&self, key: &str, text: &str) -> Result<Accepted> {
        let code = parsed(text);
        let describe = |loaded: &Loaded| described(&code, loaded);
        let selection =
            Selection { state: &at(key), addresses: &[], deployment: &self.deployment, code: Some(&describe) };
        let mut accepted = warden::repair::accept(&self.scanner(), &selection).await?;
        let disk = InMemory::from_iter([("main.tf", text)]);
        let environment = Environment { directory: ".".into(), ..Environment::default() };
        let edited = accepted.edit(&Repository { files: &Files::new(&disk), environment: &environment, others: &[] });
        let after: String = edited.into_iter().map(|edited| edited.after).collect();
        let lines = after.lines().filter(|line| !text.contains(line)).map(|line| line.trim().to_string()).collect();
        Ok(Accepted { report: accepted.report, tasks: accepted.tasks, lines })
    }

    /// `plan` has the fields of `terraform show -json` that matter.
    pub async fn review(&self, key: &str, mut plan: Value) -> Result<Report> {
        plan["planned_values"] = json!({});
        let plans = tfstate::plan::from_json(plan.to_string().as_bytes()).unwrap();
        let state = &at(key);
        let review = Review {
            plan: &plans.plans[0],
            state,
            settings: &self.env.config.settings(state),
            deployment: &self.deployment,
            index: &Index::around(&self.env, &self.deployment, state),
        };
        warden::plan::review(&self.env, &Provider(self.world.clone()), &review).await
    }
}

/// Each finding's kind, state and address, in order.
pub fn lines<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<String> {
    let line = |finding: &Finding| {
        let state = finding.state.trim_start_matches("s3://b").trim_start_matches('/');
        let address = finding.address.as_deref().unwrap_or_default();
        format!("{} {state} {address}", finding.kind).trim().to_string()
    };
    let mut lines: Vec<_> = findings.into_iter().map(line).collect();
    lines.sort();
    lines
}

pub fn says_unchecked(report: &Report) -> bool {
    report.findings.iter().any(|finding| finding.kind == Kind::Unchecked) && report.outcome() != rules::Outcome::Clean
}

pub fn role(name: &str, policies: &[&str]) -> Value {
    json!({"id": name, "name": name, "arn": format!("arn:aws:iam::{ACCOUNT}:role/{name}"), "managed_policy_arns": policies})
}

pub fn attachment(role: &str, policy: &str) -> Value {
    json!({"id": format!("{role}/{policy}"), "role": role, "policy_arn": policy})
}

/// A `terraform_remote_state` that has read one output.
pub fn remote_state(key: &str, output: &str, value: &str) -> Value {
    json!({"backend": "s3", "config": {"bucket": "b", "key": key}, "outputs": {output: value}})
}

pub fn output(name: &str, value: &str) -> Value {
    json!({"outputs": {name: {"value": value, "type": "string"}}})
}

/// One entry of a plan's `resource_changes` or `resource_drift`.
pub fn planned(address: &str, action: &str, before: &Value, after: &Value) -> Value {
    let change = json!({"actions": [action], "before": before, "after": after});
    json!({"address": address, "mode": "managed", "provider_name": "registry.terraform.io/hashicorp/aws", "change": change})
}
