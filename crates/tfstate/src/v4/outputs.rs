//! The root module's outputs.

use std::collections::BTreeMap;

use super::Refusals;
use crate::Output;
use crate::fields::{Expect, Fields, Table};
use crate::json::Json;
use crate::typed::{fits, stored_type};

const OUTPUT: Table<4> = [
    ("value", Expect::Anything),
    ("type", Expect::Anything),
    ("sensitive", Expect::Flag),
    ("deprecated", Expect::Text),
];

pub(crate) fn outputs(stored: Json, refusals: &mut Refusals) -> BTreeMap<String, Output> {
    let mut outputs = BTreeMap::new();
    let mut misfits = BTreeMap::new();
    for (name, output) in stored.members() {
        let fields = Fields::read(&mut output.reader(), "it", &OUTPUT);
        for (field, problem) in &fields.wrong {
            let reason = || format!("in the output {name}, {problem}");
            if *field == "deprecated" { refusals.by_opentofu(reason) } else { refusals.by_both(reason) }
        }
        let [value, ty, sensitive, _] = fields.values;
        let misfit = match (ty.map(stored_type), value) {
            (None, _) => Some("has no type"),
            (Some(None), _) => Some("has an invalid type"),
            (_, None) => Some("has no value"),
            (Some(Some(ty)), Some(value)) => (!fits(value, &ty)).then_some("has a value that does not fit its type"),
        };
        // A mark that can't be read hides the value.
        let sensitive = sensitive.is_some_and(|flag| flag.text() == "true") || fields.problem().is_some();
        outputs.insert(name.to_string(), Output { value: value.unwrap_or(Json::NULL).text().into(), sensitive });
        misfits.insert(name, misfit);
    }
    if let Some((name, misfit)) = misfits.iter().find_map(|(name, misfit)| Some((name, (*misfit)?))) {
        refusals.by_both(|| format!("the output {name} {misfit}"));
    }
    outputs
}
