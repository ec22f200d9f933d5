//! What is kept while one environment's code is evaluated.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use hcl_edit::Span;
use hcl_edit::expr::Expression;
use serde_json::Value;
use tfstate::{Object, State};

use super::partial::Partial;
use super::place::{Home, Site};
use super::value::{Data, Origin, Val};
use crate::code::{Call, Code};
use crate::disk::Files;
use crate::file::File;
use crate::syntax::Declared;
use crate::variables::Variables;

/// Expressions within each other, through references too. It keeps within a thread's stack.
const MAX_DEPTH: usize = 300;
/// Expressions evaluated for one environment. Ten thousand resources take a few million.
const MAX_STEPS: u64 = 50_000_000;

/// Terragrunt's own names and functions.
pub trait Extension {
    fn name(&self, name: &str) -> Option<Val>;
    fn call(&self, name: &str, arguments: &[Val]) -> Option<Val>;
}

/// A state's objects, by their addresses.
pub struct Stored<'a>(pub HashMap<String, &'a Object>);

impl<'a> Stored<'a> {
    pub fn of(state: &'a State) -> Self {
        let current = state.objects.iter().filter(|object| object.deposed.is_none());
        Stored(current.map(|object| (object.address.to_string(), object)).collect())
    }
}

/// All that the code can ask about. What is left out is unknown.
#[derive(Clone, Default)]
pub struct World<'a> {
    pub code: Option<&'a Code>,
    pub variables: Option<&'a Variables>,
    /// A Terragrunt unit's, which rank below every other source of variables.
    pub unit_inputs: Option<Val>,
    pub workspace: Option<&'a str>,
    pub stored: Option<&'a Stored<'a>>,
    /// With this, values are those of a plan. It has what is known so far of the objects that the plan changes.
    pub planned: Option<&'a BTreeMap<String, Partial>>,
    pub files: Option<&'a Files<'a>>,
    /// Where relative paths start, in turn.
    pub directories: Vec<String>,
    pub extension: Option<&'a dyn Extension>,
    /// Whether loops also work out what they would make of a new element.
    pub takes_samples: bool,
}

pub struct Evaluator<'a> {
    pub(super) world: World<'a>,
    pub(super) root: Rc<Instance>,
    /// By address.
    pub(super) modules: RefCell<HashMap<String, Rc<Instance>>>,
    pub(super) sources_of_variables: OnceCell<Vec<Val>>,
    depth: Cell<usize>,
    steps: Cell<u64>,
    probes: Cell<u32>,
    gave_up: Cell<bool>,
}

/// One instance of a module.
pub(super) struct Instance {
    /// As in `Code::calls`.
    pub key: String,
    pub home: Rc<Home>,
    pub caller: Option<Caller>,
    /// `None` while it is being worked out.
    pub values: RefCell<HashMap<String, Option<Val>>>,
}

pub(super) struct Caller {
    pub instance: Rc<Instance>,
    /// With the call's `each` or `count`.
    pub names: Option<Rc<Binding>>,
}

pub(super) struct Binding {
    name: String,
    value: Val,
    outer: Option<Rc<Binding>>,
}

/// Where an expression stands.
#[derive(Clone)]
pub struct Scope<'s> {
    pub(super) evaluator: &'s Evaluator<'s>,
    pub(super) instance: Rc<Instance>,
    pub(super) file: Arc<File>,
    pub(super) home: Rc<Home>,
    pub(super) names: Option<Rc<Binding>>,
    /// JSON has no places within a block, so this stands for all.
    block_start: usize,
}

/// The value of an expression that refers to nothing.
pub fn literal(expression: &Expression) -> Option<Value> {
    Evaluator::new(World::default()).root().value(expression).json()
}

impl<'a> Evaluator<'a> {
    pub fn new(world: World<'a>) -> Self {
        let home = Rc::new(Home { depth: usize::from(world.unit_inputs.is_some()), ..Home::default() });
        Evaluator {
            world,
            root: Rc::new(Instance { key: String::new(), home, caller: None, values: RefCell::default() }),
            modules: RefCell::default(),
            sources_of_variables: OnceCell::new(),
            depth: Cell::new(0),
            steps: Cell::new(0),
            probes: Cell::new(0),
            gave_up: Cell::new(false),
        }
    }

    pub fn root(&self) -> Scope<'_> {
        Scope {
            evaluator: self,
            instance: self.root.clone(),
            file: Arc::new(File::new(String::new(), b"")),
            home: self.root.home.clone(),
            names: None,
            block_start: 0,
        }
    }

    /// Whether a cycle or a limit has left some unknown value that does not show what it depends on.
    pub fn gave_up(&self) -> bool {
        self.gave_up.get()
    }

    pub(super) fn give_up(&self) -> Val {
        self.gave_up.set(true);
        Val::unknown("given up", [])
    }

    pub(super) fn within_limits(&self, work: impl FnOnce() -> Val) -> Val {
        self.steps.set(self.steps.get() + 1);
        if self.depth.get() >= MAX_DEPTH || self.steps.get() > MAX_STEPS {
            return self.give_up();
        }
        self.depth.set(self.depth.get() + 1);
        let value = work();
        self.depth.set(self.depth.get() - 1);
        value
    }

    /// An element of this collection that is not known, or not there yet.
    pub(super) fn probe(&self, collection: &Val) -> Probe {
        let id = self.probes.get();
        self.probes.set(id.wrapping_add(1));
        let part = |is_key: bool| Val::unknown(("element", is_key), [collection]).from(Origin::Probe { id, is_key });
        Probe { id, key: part(true), value: part(false) }
    }
}

pub(super) struct Probe {
    pub id: u32,
    pub key: Val,
    pub value: Val,
}

impl<'s> Scope<'s> {
    pub fn in_file(&self, file: &Arc<File>) -> Self {
        Scope { file: file.clone(), block_start: 0, ..self.clone() }
    }

    pub fn in_block(&self, declared: &Declared) -> Self {
        Scope { file: declared.file.clone(), block_start: declared.start, ..self.clone() }
    }

    pub(super) fn in_instance(&self, instance: &Rc<Instance>) -> Self {
        Scope { instance: instance.clone(), home: instance.home.clone(), names: None, ..self.clone() }
    }

    pub fn at_home(&self, home: Home) -> Self {
        Scope { home: Rc::new(home), ..self.clone() }
    }

    pub fn with(&self, name: &str, value: Val) -> Self {
        let names = Some(Rc::new(Binding { name: name.into(), value, outer: self.names.clone() }));
        Scope { names, ..self.clone() }
    }

    /// With `each`, or the iterator of a `dynamic` block.
    pub fn with_element(&self, name: &str, key: Val, value: Val) -> Self {
        let element = Data::Map([("key".into(), key), ("value".into(), value)].into());
        self.with(name, Val::new(element, Origin::gathered(&[])))
    }

    pub(super) fn bound(&self, name: &str) -> Option<Val> {
        let mut all = std::iter::successors(self.names.as_deref(), |binding| binding.outer.as_deref());
        all.find(|binding| binding.name == name).map(|binding| binding.value.clone())
    }

    pub(super) fn call(&self) -> Option<&'s Call> {
        self.evaluator.world.code?.calls.get(&self.instance.key)
    }

    pub(super) fn site(&self, part: &impl Span) -> Site {
        self.site_at(part.span().unwrap_or_default())
    }

    pub(super) fn site_at(&self, range: Range<usize>) -> Site {
        let range = if self.file.is_json() { self.block_start..self.block_start } else { range };
        Site { file: self.file.clone(), range, home: self.home.clone() }
    }

    /// Works out a module instance's named value once.
    pub(super) fn remembered(&self, name: &str, work: impl FnOnce(&Self) -> Val) -> Val {
        let values = &self.instance.values;
        if let Some(known) = values.borrow().get(name) {
            return known.clone().unwrap_or_else(|| self.evaluator.give_up());
        }
        values.borrow_mut().insert(name.into(), None);
        let value = work(&self.in_instance(&self.instance));
        values.borrow_mut().insert(name.into(), Some(value.clone()));
        value
    }
}
