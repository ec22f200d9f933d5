//! A repository in memory, and edits for one of its environments.

use std::sync::Arc;

use serde_json::{Value, json};
use tfcode::edit::{Attempt, Edit, Editor, Edits, Request, Update};
use tfcode::roots::{Environment, FoundState, Input, find_roots, others};
use tfcode::{Files, InMemory};
use tfstate::{Document, Schema, State, Type};

pub struct Repository {
    pub disk: InMemory,
    pub own: Environment,
    /// Of the own root.
    pub workspaces: Vec<&'static str>,
    pub state: State,
}

pub fn schema() -> Arc<Schema> {
    let rule = json!(["object", {"port": "number", "cidrs": ["set", "string"]}]);
    let fields = json!({"n": "number", "long_name": "bool", "policy": "string", "name": "string", "parent": "string",
        "tags": ["map", "string"], "names": ["set", "string"], "order": ["list", "string"], "rule": ["set", rule], "once": ["list", rule]});
    Arc::new(Schema { version: 0, root: Type::from_expression(&json!(["object", fields])).unwrap() })
}

pub fn update(address: &str, attribute: &str, before: Value, after: Value) -> Request {
    let edit = Edit::Update(Update { attribute: attribute.into(), before, after, twins: Vec::new() });
    Request { address: address.parse().unwrap(), schema: schema(), edit }
}

impl Repository {
    pub fn of(files: &[(&str, &str)]) -> Self {
        let own = Environment {
            directory: ".".into(),
            workspace: Some("default".into()),
            state: Some("./default".into()),
            ..Environment::default()
        };
        Repository { disk: files.iter().copied().collect(), own, workspaces: vec!["default"], state: State::default() }
    }

    pub fn at(mut self, directory: &str) -> Self {
        self.own.directory = directory.into();
        self.own.is_unit = self.disk.0.contains_key(&format!("{directory}/terragrunt.hcl"));
        self.own.state = Some(format!("{directory}/default"));
        self
    }

    /// The first is its own.
    pub fn with_workspaces(mut self, names: &[&'static str]) -> Self {
        self.workspaces = names.into();
        self.own.workspace = Some(names[0].into());
        self.own.state = Some(format!("{}/{}", self.own.directory, names[0]));
        self
    }

    pub fn with(mut self, input: Input) -> Self {
        self.own.inputs.push(input);
        self
    }

    /// Each is a module's address, a name and an id.
    pub fn with_resources(mut self, all: &[(&str, &str, &str)]) -> Self {
        let resource = |(module, name, id): &(&str, &str, &str)| json!({"module": module, "mode": "managed", "type": "t", "name": name, "provider": "provider[\"hashicorp/aws\"]", "instances": [{"attributes": {"id": id, "tags_all": {}}}]});
        let state = json!({"version": 4, "resources": all.iter().map(resource).collect::<Vec<_>>()}).to_string();
        let Ok(Document::State(state)) = tfstate::parse(state.as_bytes()) else { panic!() };
        self.state = state;
        self
    }

    pub fn edit(&self, requests: Vec<Request>) -> Edits {
        self.edit_on(&self.disk, &requests)
    }

    fn edit_on(&self, disk: &InMemory, requests: &[Request]) -> Edits {
        let files = Files::new(disk);
        let roots = find_roots(&files, &self.disk.0.keys().cloned().collect::<Vec<_>>(), Some(&self.own.directory));
        let all: Vec<_> = roots
            .into_iter()
            .map(|root| {
                let names = if root.directory == self.own.directory { &self.workspaces[..] } else { &["default"] };
                let state = |name: &&str| FoundState {
                    url: Some(format!("{}/{name}", root.directory)),
                    workspace: Some(name.to_string()),
                    ..FoundState::default()
                };
                let environments = root.environments(&names.iter().map(state).collect::<Vec<_>>());
                (root, environments)
            })
            .collect();
        let may_be_secret = |value: &Value| value.to_string().contains("canary");
        let editor = Editor {
            files: &files,
            environment: &self.own,
            others: &others(&self.own, &all),
            state: &self.state,
            requests,
            may_be_secret: &may_be_secret,
        };
        editor.edit(&(0..requests.len()).map(|request| Attempt { request, is_second_way: false }).collect::<Vec<_>>())
    }

    /// Each refusal, and then each file's name with the lines that went and came, trimmed and joined by bars.
    /// It must be the same for files that were saved on Windows.
    pub fn outcome(&self, requests: Vec<Request>) -> String {
        let saved_on_windows =
            |(path, text): (&String, &String)| (path.clone(), format!("\u{feff}{}", text.replace('\n', "\r\n")));
        let other = self.edit_on(&self.disk.0.iter().map(saved_on_windows).collect(), &requests);
        for edited in other.files.iter().filter(|edited| edited.before.as_ref().is_some_and(|text| text.contains('\n')))
        {
            assert_eq!(edited.after.matches('\n').count(), edited.after.matches("\r\n").count(), "{:?}", edited.after);
        }
        let outcome = Repository::described(&self.edit(requests));
        assert_eq!(Repository::described(&other), outcome);
        outcome
    }

    fn described(edits: &Edits) -> String {
        let mut parts: Vec<_> = edits.outcomes.iter().filter_map(|one| Some(one.as_ref().err()?.to_string())).collect();
        for edited in &edits.files {
            parts.push(edited.path.clone());
            let lines = similar::TextDiff::from_lines(edited.before.as_deref().unwrap_or_default(), &edited.after);
            let changed = lines
                .iter_all_changes()
                .filter(|one| one.tag() != similar::ChangeTag::Equal && !one.value().trim().is_empty());
            parts.extend(changed.map(|one| format!("{}{}", one.tag(), one.value().trim())));
        }
        parts.join(" | ")
    }
}
