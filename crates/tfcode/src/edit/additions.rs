//! Adds a resource, with its `import` block, where only this environment gets it.

use std::sync::Arc;

use tfstate::{Object, quote};

use super::conditions::{conditions, import};
use super::draft::Draft;
use super::editor::{Job, block_name};
use super::references::output_with;
use super::refusal::Refusal;
use super::request::NewResource;
use crate::eval::{Val, import_of};
use crate::file::{File, joined};
use crate::same::as_text;
use crate::trace::{Action, Candidate, Change, FileEdit, Traced, fit};
use crate::writing::print::{self, Printer};
use crate::writing::splice::Splice;

/// Where new blocks go if their parent's file can't take them.
const NEW_FILE: &str = "accepted.tf";

impl Job<'_> {
    /// `None` if the code imports it already.
    pub(super) fn add<'d>(&self, draft: &Draft<'d>, new: &NewResource) -> Result<Option<Draft<'d>>, Refusal> {
        let parent = draft.setting.stored.0.get(&self.request.address.to_string()).ok_or(Refusal::NoBlock)?;
        let arguments = draft.snapshot.get(&parent.address.to_string()).ok_or(Refusal::NoBlock)?;
        let region = arguments.get("region").as_text().filter(|_| self.request.schema.root.field("region").is_some());
        let id = region.iter().fold(new.import_id.clone(), |id, region| format!("{id}@{region}"));
        if [&id, &new.import_id].iter().any(|id| draft.snapshot.contains_key(&import_of(&new.type_name, id))) {
            return Ok(None);
        }
        let imported = import_of(&new.type_name, &id);
        let among_neighbours =
            (!self.is_second_way && new.ignore_changes.is_empty()).then(|| self.as_an_instance(draft, new));
        if let Some((next, address)) = among_neighbours.flatten()
            && let Ok(next) = self.append(&next, &imported, |condition| import(&address, &id, condition))
        {
            return Ok(Some(next));
        } else if !parent.provider.address.starts_with("provider") {
            return Err(Refusal::ProviderInModule);
        }
        let address = self.free_address(draft, new);
        let body = |condition: Option<&str>| self.body(draft, new, parent, region.as_deref(), condition);
        let blocks = |condition: Option<&str>| {
            let target = format!("{address}{}", if condition.is_some() { "[0]" } else { "" });
            let labels = address.replace('.', "\" \"");
            format!("resource \"{labels}\" {}\n\n{}", print::braced(&body(condition)), import(&target, &id, condition))
        };
        self.append(draft, &imported, blocks).map(Some)
    }

    /// One more entry for a block of its type that has `for_each`, and the address that it gets.
    fn as_an_instance<'d>(&self, draft: &Draft<'d>, new: &NewResource) -> Option<(Draft<'d>, String)> {
        let ty = &self.request.schema.root;
        let evaluator = draft.tracing();
        let module = evaluator.root().instance_at(&self.request.address.resource.module)?;
        let (_, call, _) = draft.loaded.code.find(&self.request.address.resource.config_address())?;
        let change = Change::whole(Action::Append(new.arguments.clone()), ty);
        let with_entry = |(name, layers): (&String, _)| {
            let start = module.address_of(name) + "[";
            let is_it = |address: &str, value: &Val| {
                let is_given = |name: &String| value.get(name).is_known() || !new.references.contains_key(name);
                address.starts_with(&start)
                    && fit(value, &new.arguments, ty).is_exact()
                    && new.references.keys().all(is_given)
            };
            let added = |next: &Draft| {
                let mut fresh = next.snapshot.iter().filter(|(address, _)| !draft.snapshot.contains_key(*address));
                fresh
                    .next()
                    .filter(|(address, value)| is_it(address, value) && fresh.next().is_none())
                    .map(|(address, _)| address.clone())
            };
            let traced = self.trace(&module.room_for_an_instance(layers)?, &change);
            let next = draft.with_one_of(traced, |next| added(next).is_some(), is_it).ok()?;
            added(&next).map(|address| (next, address))
        };
        call.module
            .of_kind("resource")
            .filter(|(name, _)| name.split('.').next() == Some(&new.type_name))
            .find_map(with_entry)
    }

    fn free_address(&self, draft: &Draft, new: &NewResource) -> String {
        let parent = &self.request.address.resource;
        let call = parent
            .config_address()
            .rsplit('.')
            .nth(2)
            .filter(|_| ["this", "main", "default"].contains(&parent.name.as_str()))
            .map(String::from);
        let words = format!("{} {}", call.as_ref().unwrap_or(&parent.name), new.hint).to_lowercase();
        let words: Vec<_> = words.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let stem: String = words.join("_").trim_start_matches(|c: char| !c.is_alphabetic()).chars().take(60).collect();
        let stem = format!("{}.{}", new.type_name, if stem.is_empty() { "accepted" } else { &stem });
        let mut names = (1..).map(|n| if n == 1 { stem.clone() } else { format!("{stem}_{n}") });
        names.find(|name| draft.loaded.code.find(name).is_none()).unwrap_or(stem)
    }

    fn body(
        &self,
        draft: &Draft,
        new: &NewResource,
        parent: &Object,
        region: Option<&str>,
        condition: Option<&str>,
    ) -> Vec<String> {
        let evaluator = draft.tracing();
        let mut first =
            Vec::from_iter(condition.map(|condition| ("count".to_string(), format!("{condition} ? 1 : 0"))));
        first.extend(
            parent.provider.alias.iter().map(|alias| ("provider".into(), format!("{}.{alias}", parent.provider.name))),
        );
        first.extend(region.map(|region| ("region".into(), quote(region))));
        for (name, attribute) in &new.references {
            let reference = match parent.address.resource.module.is_empty() {
                true => Some(format!("{}.{attribute}", parent.address)),
                false => as_text(&new.arguments[name])
                    .and_then(|value| output_with(&evaluator.root(), &parent.address, &value)),
            };
            first.extend(
                reference
                    .filter(|_| first.iter().all(|(given, _)| given != name))
                    .map(|reference| (name.clone(), reference)),
            );
        }
        let mut arguments = new.arguments.clone();
        // Without this argument, the region is its provider's, as it is for its parent.
        arguments.as_object_mut().into_iter().for_each(|all| _ = all.remove("region"));
        let reference = |id: &str| self.references.to(id, "", &parent.address);
        let mut body =
            Printer { is_constant: false, reference: &reference }.body(first, &arguments, &self.request.schema.root);
        if !new.ignore_changes.is_empty() {
            let ignored = format!("ignore_changes = [{}]", new.ignore_changes.join(", "));
            body.push(format!("lifecycle {}", print::braced(&[ignored])));
        }
        body
    }

    /// Only the root module may hold an `import` block. If other environments share it, the blocks get a condition.
    fn append<'d>(
        &self,
        draft: &Draft<'d>,
        import: &str,
        blocks: impl Fn(Option<&str>) -> String,
    ) -> Result<Draft<'d>, Refusal> {
        let environment = draft.setting.environment;
        let parent = &self.request.address;
        let beside = draft.loaded.code.find(&block_name(parent)).map(|(_, _, layers)| layers.first().file.clone());
        let beside = beside.filter(|file| {
            parent.resource.module.is_empty() && !environment.is_unit && !file.is_json() && !file.is_override()
        });
        let path = joined(&environment.directory, NEW_FILE);
        let own = draft.files.file(&path).unwrap_or_else(|| Arc::new(File::new(path, b"")));
        let candidate = |file: &Arc<File>, condition: Option<&str>| {
            let end = file.text.len();
            let gap = if end == 0 {
                ""
            } else if file.text.ends_with('\n') {
                "\n"
            } else {
                "\n\n"
            };
            let splices = vec![Splice { range: end..end, text: format!("{gap}{}\n", blocks(condition)) }];
            Candidate {
                edits: vec![FileEdit { file: file.clone(), splices }],
                at: file.line_at(end),
                ..Candidate::default()
            }
        };
        let mut candidates: Vec<_> = beside.iter().chain([&own]).map(|file| candidate(file, None)).collect();
        let conditions =
            conditions(&draft.tracing().root(), &draft.loaded.code, environment, self.editor.may_be_secret);
        candidates
            .extend(conditions.iter().map(|condition| candidate(beside.as_ref().unwrap_or(&own), Some(condition))));
        let is_imported = |next: &Draft| next.snapshot.contains_key(import);
        let next = draft.with_one_of(Traced { candidates, dead_ends: Vec::new() }, is_imported, |_, _| true);
        next.map_err(|refusal| refusal.unwrap_or(Refusal::NoBlock))
    }
}
