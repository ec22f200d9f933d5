//! Finds code that was never applied: what a plan with no refresh would do.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use tfcode::{
    Code, Declarations, DeclaredOutput, DeclaredResource, Line, Partial, WhyUndecided, lies_within, moved_to,
};
use tfstate::{Address, Mode, Object, State, Type};

use super::configuration::is_same;
use super::instance::{Verdict, replaced};
use super::recorded::SinceRecord;
use crate::compare::node::same;
use crate::drift::Context;
use crate::finding::CodePlace;
use crate::text::some_of;
use crate::{Cause, Finding, Kind, Report, Severity, counted};

/// A state's objects at the addresses that a plan would give them.
pub struct Placed<'a> {
    pub state: &'a State,
    /// Each with its position in the state. Deposed ones are left out.
    pub objects: HashMap<String, usize>,
}

impl<'a> Placed<'a> {
    pub fn new(state: &'a State, code: &Code) -> Self {
        let moves = code.moves();
        let current = state.objects.iter().enumerate().filter(|(_, object)| object.deposed.is_none());
        let stored: Vec<_> = current.map(|(index, object)| (object.address.to_string(), index)).collect();
        let taken: HashSet<_> = stored.iter().map(|(address, _)| address).collect();
        let place = |(address, index): &(String, usize)| {
            (moved_to(address, &moves).filter(|new| !taken.contains(new)).unwrap_or(address.clone()), *index)
        };
        Placed { state, objects: stored.iter().map(place).collect() }
    }

    pub fn by_address(&self) -> HashMap<String, &'a Object> {
        self.objects.iter().map(|(address, index)| (address.clone(), &self.state.objects[*index])).collect()
    }

    pub fn object(&self, address: &str) -> Option<&'a Object> {
        self.objects.get(address).map(|index| &self.state.objects[*index])
    }

    /// The addresses of the resources that the code no longer has.
    pub fn left_the_code(&self, declarations: &Declarations) -> Vec<&String> {
        let declared: HashSet<_> = declarations.resources.iter().map(|one| &one.address).collect();
        let is_undecided = |address: &str| declarations.undecided.iter().any(|one| lies_within(address, &one.address));
        self.addresses(Mode::Managed).filter(|address| !declared.contains(address) && !is_undecided(address)).collect()
    }

    pub fn addresses(&self, mode: Mode) -> impl Iterator<Item = &String> {
        let has_the_mode = move |index: usize| self.state.objects[index].address.resource.mode == mode;
        self.objects.iter().filter(move |(_, index)| has_the_mode(**index)).map(|(address, _)| address)
    }

    /// Terraform moves an object by itself where its block gains or loses `count`. Says whether any moved.
    pub fn follow_count(&mut self, declarations: &Declarations) -> bool {
        let mut has_moved = false;
        for DeclaredResource { address, .. } in &declarations.resources {
            let other = address.strip_suffix("[0]").map_or_else(|| format!("{address}[0]"), String::from);
            if !self.objects.contains_key(address)
                && let Some(index) = self.objects.remove(&other)
            {
                self.objects.insert(address.clone(), index);
                has_moved = true;
            }
        }
        has_moved
    }
}

/// The verdict on an object that must be replaced, whatever its arguments are.
pub fn forced(
    declared: &DeclaredResource,
    object: &Object,
    changed: &BTreeMap<&str, &BTreeSet<String>>,
) -> Option<Verdict> {
    let is_triggered = declared.replace_triggered_by.iter().any(|trigger| {
        changed.iter().any(|(address, attributes)| {
            lies_within(address, &trigger.address)
                && trigger.attribute.as_ref().is_none_or(|name| attributes.is_empty() || attributes.contains(name))
        })
    });
    (is_triggered || object.tainted).then(|| Verdict::Changed(replaced(declared, object, BTreeSet::new())))
}

struct Pending {
    at: Option<Line>,
    message: String,
}

/// What one environment's code would do to its state.
#[derive(Default)]
pub struct Unapplied {
    pending: BTreeMap<String, Pending>,
    /// Each message is a clause that says why.
    not_evaluated: BTreeMap<String, Pending>,
}

impl Unapplied {
    /// `verdicts` has one for each declared resource that the state has.
    pub fn of(placed: &Placed, declarations: &Declarations, verdicts: &BTreeMap<String, Verdict>) -> Self {
        let mut unapplied = Unapplied::default();
        for declared in &declarations.resources {
            unapplied.add_resource(declared, placed.object(&declared.address), verdicts.get(&declared.address));
        }
        for (name, output) in &declarations.outputs {
            unapplied.add_output(name, output, placed.state);
        }
        for undecided in &declarations.undecided {
            let why = match undecided.why {
                WhyUndecided::Instances => "its count or for_each could not be worked out",
                WhyUndecided::NotInstalled => "its module has not been fetched, or was fetched for another version",
                WhyUndecided::WrongArguments => "its arguments do not fit its module's variables, so a plan would fail",
                WhyUndecided::Generated => "a file that Terragrunt generates could not be worked out",
            };
            let address = Some(undecided.address.clone()).filter(|address| !address.is_empty());
            let pending = Pending { at: Some(undecided.at.clone()), message: why.into() };
            unapplied.not_evaluated.insert(address.unwrap_or("the root module".into()), pending);
        }
        unapplied.add_what_has_left(placed, declarations);
        unapplied
    }

    fn add(&mut self, address: &str, at: Option<&Line>, message: impl Into<String>) {
        self.pending.insert(address.into(), Pending { at: at.cloned(), message: message.into() });
    }

    fn add_resource(&mut self, declared: &DeclaredResource, object: Option<&Object>, verdict: Option<&Verdict>) {
        let DeclaredResource { address, at, .. } = declared;
        let Some(object) = object else {
            return self.add(address, Some(at), "It is in the code, and not in the state.");
        };
        let message = match verdict {
            _ if object.tainted => "It is tainted, so an apply would replace it.".into(),
            Some(Verdict::Changed(changed)) => match (changed.replaces, some_of(changed.attributes.iter().cloned())) {
                (true, _) if changed.attributes.is_empty() => {
                    "An apply would replace it, by replace_triggered_by.".into()
                }
                (true, names) => format!("An apply would replace it. The code and the state differ in {names}."),
                (false, names) => format!("An apply would change {names}."),
            },
            _ if object.address.to_string() != *address => format!("An apply would move {} here.", object.address),
            Some(Verdict::NotEvaluated(why)) => {
                self.not_evaluated.insert(address.clone(), Pending { at: Some(at.clone()), message: why.clone() });
                return;
            }
            Some(Verdict::Unchanged) | None => return,
        };
        self.add(address, Some(at), message);
    }

    fn add_output(&mut self, name: &str, output: &DeclaredOutput, state: &State) {
        let address = format!("output.{name}");
        let stored = state.outputs.get(name);
        let stored_value = stored.map(tfstate::Output::value).unwrap_or_default();
        let is_as_sensitive = stored.is_none_or(|stored| stored.sensitive == output.is_sensitive);
        let why = match output.value.known() {
            Some(value) if is_as_sensitive && is_same(value, &stored_value, &Type::Dynamic) => return,
            Some(value) if is_as_sensitive && same(&Type::like([value, &stored_value]), value, &stored_value) => {
                "it differs only in order or spelling"
            }
            None if !output.value.waits_for_apply() && stored.is_some() && is_as_sensitive => {
                "its value could not be worked out"
            }
            None if output.value == Partial::Unknown && stored.is_none() => "its value could not be worked out",
            _ => return self.add(&address, Some(&output.at), "An apply would change this output."),
        };
        self.not_evaluated.insert(address, Pending { at: Some(output.at.clone()), message: why.into() });
    }

    fn add_what_has_left(&mut self, placed: &Placed, declarations: &Declarations) {
        for address in placed.left_the_code(declarations) {
            self.add(address, None, "It has left the code, and the state still has it.");
        }
        for object in placed.state.objects.iter().filter(|object| object.deposed.is_some()) {
            let message = "A replacement failed half way, and an apply would destroy the old object.".into();
            self.pending.entry(object.address.to_string()).or_insert(Pending { at: None, message });
        }
        let is_root_undecided = declarations.undecided.iter().any(|one| one.address.is_empty());
        for name in
            placed.state.outputs.keys().filter(|name| !declarations.outputs.contains_key(*name) && !is_root_undecided)
        {
            self.add(&format!("output.{name}"), None, "It has left the code, and the state still has it.");
        }
    }

    /// Fewer is a better fit between code and state.
    pub fn misfit(&self) -> [usize; 2] {
        [self.pending.len(), self.not_evaluated.len()]
    }

    /// Settles by the recorded hashes what could not be evaluated.
    pub fn settle(&mut self, since: &SinceRecord) {
        for (address, pending) in std::mem::take(&mut self.not_evaluated) {
            let block = address.parse::<Address>().map_or(address.clone(), |address| address.resource.config_address());
            if since.edited.contains(&block) {
                self.add(
                    &address,
                    pending.at.as_ref(),
                    "Its code, or a value that it uses, is not what was last applied.",
                );
            } else if !since.as_applied.contains(&block) {
                self.not_evaluated.insert(address, pending);
            }
        }
    }

    /// `path_of` gives a file's path as the user would write it. No value is shown, since any may be a secret.
    pub fn report(self, context: &Context, path_of: impl Fn(&str) -> String) -> Report {
        let Context { state, settings, .. } = *context;
        let mut report = Report::default();
        let is_ignored = |address: &String| {
            address.parse::<Address>().is_ok_and(|parsed| context.ignores_address(&parsed.resource.type_name, address))
        };
        let plan = settings.terraform_step("See what it would do", &["plan"]);
        for (address, Pending { at, message }) in self.pending.into_iter().filter(|(address, _)| !is_ignored(address)) {
            let finding = Finding::estate(Kind::CodeUnapplied, Severity::Warning, state, &[&address], message);
            let code = at.map(|at| CodePlace {
                file: path_of(&at.file),
                line: at.line,
                url: None,
                outdated: false,
                ignored: false,
            });
            report.findings.push(Finding { address: Some(address), code, ..finding }.with_steps([plan.clone()]));
        }
        let left: Vec<_> = self.not_evaluated.into_iter().filter(|(address, _)| !is_ignored(address)).collect();
        if let Some((address, Pending { message, .. })) = left.first() {
            let count = counted(left.len(), "block");
            let message = format!("It is not known whether the code of {count} is applied. In {address}, {message}.");
            let finding = Finding::unchecked(state, "code", Cause::NotEvaluated, message);
            let addresses = left.iter().map(|(address, _)| address.clone()).collect();
            report
                .findings
                .push(Finding { addresses, ..finding }.with_steps([plan, Cause::NotEvaluated.advice().into()]));
            report.summary.unchecked += left.len();
        }
        report
    }
}
