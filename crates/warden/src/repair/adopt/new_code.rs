//! Works out the code for an object, by asking the provider's plan what is missing from it.

use std::collections::BTreeMap;

use rules::Cause;
use rules::mask::Secrets;
use rules::plan::instance::{Question, Verdict};
use rules::repair::adopt::{Arguments, Left, Variables};
use serde_json::Value;
use tfcode::DeclaredProvider;
use tfcode::edit::NewCode;
use tfstate::Object;

use super::finder::{Finder, Found};
use crate::ports::Prior;

const MOST_PLANS: usize = 8;

/// What the new code goes into.
pub(super) struct Surroundings<'a> {
    pub provider: &'a DeclaredProvider,
    /// The provider's.
    pub region: &'a str,
    pub secrets: &'a Secrets,
    /// The code that stands for each id that is known.
    pub references: BTreeMap<String, String>,
}

pub(super) struct Written {
    pub code: NewCode,
    /// By name. A plan needs them, and no file gets them.
    pub variables: BTreeMap<String, String>,
}

/// `links` are the arguments that name its parent, each with its code.
pub(super) async fn write(
    finder: &Finder<'_>,
    around: &Surroundings<'_>,
    found: &Found,
    address: &str,
    links: BTreeMap<String, String>,
) -> Result<Written, Left> {
    let Found { type_name, imported, target, .. } = found;
    let providers = &finder.scanner.reader.providers;
    let schema = providers.schemas(&target.plugin).await.ok().and_then(|all| all.resource(type_name));
    let schema = schema.ok_or(Left::Unread(Cause::UnknownType))?;
    let live = &imported.attributes;
    let object = Object::unstored(address, live).ok_or(Left::Unread(Cause::UnknownType))?;
    let mut arguments = Arguments::new(type_name, &schema, live);
    for attempt in 0..MOST_PLANS {
        let declared = arguments.declared();
        let question = Question::new(&declared, &schema, live);
        let prior = Prior { type_name, attributes: &question.prior, private: imported.private.clone() };
        let answer = providers.plan(target, &prior, &question.proposal()).await;
        match question.verdict(&object, answer.map_err(|_| String::new())) {
            Verdict::Changed(changed) if arguments.add(&changed.attributes) => {}
            Verdict::NotEvaluated(_) if attempt == 0 => arguments.add_all(),
            // Terraform's own plan has the last word.
            _ => break,
        }
    }
    arguments.without_default_tags(around.provider);
    let Arguments { mut values, ignored, .. } = arguments;
    values.extend(links.keys().map(|name| (name.clone(), Value::from("the parent"))));
    if target.region != around.region && schema.root.field("region").is_some() {
        values.insert("region".into(), target.region.as_str().into());
    }
    // Resources of two types may have one name.
    let stem = &format!("{}_{}", type_name.trim_start_matches("aws_"), object.address.resource.name);
    let mut variables = Variables::new(type_name, stem, around.secrets, &around.references);
    let arguments = variables.take_from(&values.into(), &schema.root);
    let mut references = around.references.clone();
    references.extend(variables.values.keys().map(|name| (Variables::stand_in(name), format!("var.{name}"))));
    let code = NewCode {
        arguments,
        schema: schema.clone(),
        references,
        links,
        variables: variables.values.keys().cloned().collect(),
        ignore_changes: ignored.into_iter().collect(),
    };
    Ok(Written { code, variables: variables.values })
}
