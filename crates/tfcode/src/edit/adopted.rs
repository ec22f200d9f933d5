//! The file that `adopt` writes: `import` blocks, and the code of objects that had none.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use tfstate::{Schema, Type, quote};

use super::conditions::import;
use super::editor::Edited;
use crate::Files;
use crate::file::joined;
use crate::writing::print::{Printer, aligned, braced, takes_blocks};

const FILE: &str = "adopted.tf";
/// People write these before the rest.
const WRITTEN_FIRST: [&str; 7] = ["region", "name", "bucket", "identifier", "function_name", "role", "description"];

pub struct AdoptedBlock {
    pub address: String,
    pub id: String,
    /// `None` if the code declares it already.
    pub code: Option<NewCode>,
}

/// Its variables' values are elsewhere, so it holds no secret.
pub struct NewCode {
    pub arguments: Value,
    pub schema: Arc<Schema>,
    /// The code that stands for a string, wherever that is.
    pub references: BTreeMap<String, String>,
    /// The code that stands for an argument.
    pub links: BTreeMap<String, String>,
    pub variables: Vec<String>,
    pub ignore_changes: Vec<String>,
}

impl NewCode {
    /// A policy names what is in a bucket by the bucket's ARN and a pattern.
    fn reference(&self, text: &str) -> Option<String> {
        let within = |rest: &str| {
            let whole = self.references.get(text.strip_suffix(rest)?).filter(|_| text.starts_with("arn:"))?;
            Some(format!("\"${{{whole}}}{rest}\""))
        };
        self.references.get(text).cloned().or_else(|| within("/*")).or_else(|| within(":*"))
    }

    /// Arguments come first, then blocks, then tags, with an empty line between.
    fn paragraphs(&self, values: &Value, ty: &Type, links: &BTreeMap<String, String>) -> Vec<String> {
        let printer = Printer { is_constant: false, reference: &|text| self.reference(text) };
        let mut entries: Vec<_> = values.as_object().into_iter().flatten().collect();
        entries.sort_by_key(|(name, _)| (!links.contains_key(*name), !WRITTEN_FIRST.contains(&name.as_str())));
        let mut arguments = Vec::new();
        let mut rest = Vec::new();
        let mut tags = None;
        for (name, value) in entries {
            let member = ty.member(name);
            match value {
                Value::Array(items) if ty.field(name).is_some_and(takes_blocks) && !items.is_empty() => {
                    let block = |item| self.paragraphs(item, member.element(0), &BTreeMap::new());
                    rest.extend(items.iter().map(|item| format!("{name} {}", body(&block(item)))));
                }
                Value::Object(_) if name == "tags" => {
                    tags = Some(format!("tags = {}", printer.expression(value, member)))
                }
                _ => {
                    let code = links.get(name).cloned().unwrap_or_else(|| printer.expression(value, member));
                    arguments.push((name.clone(), code));
                }
            }
        }
        let arguments = (!arguments.is_empty()).then(|| aligned(&arguments).join("\n"));
        arguments.into_iter().chain(rest).chain(tags).collect()
    }

    fn blocks(&self, address: &str, condition: Option<&str>) -> Vec<String> {
        // Another environment must not be asked for a value that it has no use for.
        let default = condition.map(|_| ("default".to_string(), "null".to_string()));
        let settings = [("type".into(), "string".into()), ("sensitive".into(), "true".into())];
        let settings = braced(&aligned(&settings.into_iter().chain(default).collect::<Vec<_>>()));
        let mut blocks: Vec<_> =
            self.variables.iter().map(|name| format!("variable {} {settings}", quote(name))).collect();
        let mut paragraphs = Vec::from_iter(condition.map(|condition| format!("count = {condition} ? 1 : 0")));
        paragraphs.extend(self.paragraphs(&self.arguments, &self.schema.root, &self.links));
        if !self.ignore_changes.is_empty() {
            let ignored = format!("ignore_changes = [{}]", self.ignore_changes.join(", "));
            paragraphs.push(format!("lifecycle {}", braced(&["# An import can't read these.".into(), ignored])));
        }
        let labels = address.trim_end_matches("[0]").replace('.', "\" \"");
        blocks.push(format!("resource \"{labels}\" {}", body(&paragraphs)));
        blocks
    }
}

fn body(paragraphs: &[String]) -> String {
    let lines = if paragraphs.is_empty() { Vec::new() } else { vec![paragraphs.join("\n\n")] };
    braced(&lines).lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
}

/// `None` if there is nothing to write.
pub fn adopted_file(
    files: &Files,
    directory: &str,
    blocks: &[&AdoptedBlock],
    condition: Option<&str>,
) -> Option<Edited> {
    let path = joined(directory, FILE);
    let before = files.file(&path).map(|file| file.text.to_string());
    let mut written = Vec::new();
    for AdoptedBlock { address, id, code } in blocks {
        written.extend(code.iter().flat_map(|code| code.blocks(address, condition)));
        written.push(import(address, id, condition));
    }
    let earlier = before.as_deref().unwrap_or_default();
    let gap = if earlier.is_empty() {
        ""
    } else if earlier.ends_with('\n') {
        "\n"
    } else {
        "\n\n"
    };
    let added = format!("{gap}{}\n", written.join("\n\n"));
    let added = if earlier.contains("\r\n") { added.replace('\n', "\r\n") } else { added };
    (!blocks.is_empty()).then(|| Edited { path, after: format!("{earlier}{added}"), before: before.clone() })
}
