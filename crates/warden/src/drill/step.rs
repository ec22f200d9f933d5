//! One link that a drill tried.

use rules::steps::NextStep;
use rules::{Finding, Kind, Report};
use serde::Serialize;

use crate::Error;

#[derive(Clone, Debug, Serialize)]
pub struct DrillStep {
    pub name: String,
    pub outcome: StepOutcome,
    pub seconds: f64,
    pub detail: String,
    pub cure: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StepOutcome {
    Passed,
    Broken,
}

impl DrillStep {
    /// Without the names of buckets, roles, routes and people, for a bug report.
    pub fn without_names(&self) -> Self {
        let before_a_name = [" in ", " to ", " arn:"].iter().filter_map(|word| self.name.find(word)).min();
        let name = self.name[..before_a_name.unwrap_or(self.name.len())].into();
        DrillStep { name, detail: String::new(), cure: None, ..*self }
    }
}

/// What was seen, or what is broken.
pub(super) type Tried = Result<String, Broken>;

#[derive(Clone, Debug)]
pub(super) struct Broken {
    pub problem: String,
    pub cure: String,
}

impl Broken {
    pub fn new(problem: impl Into<String>, cure: impl Into<String>) -> Self {
        Broken { problem: problem.into(), cure: cure.into() }
    }
}

/// A call of the drill's own has failed.
impl From<Error> for Broken {
    fn from(error: Error) -> Self {
        let cure = match error {
            Error::Denied(_) => "Run the drill with the module's cli_operator policy.",
            Error::Unavailable(_) => "Run the drill again.",
            Error::NotFound(_) | Error::Invalid(_) => "Apply the module again.",
        };
        Broken::new(format!("The drill {error}."), cure)
    }
}

pub fn report(deployment: &str, steps: &[DrillStep]) -> Report {
    let finding = |step: &DrillStep| Finding {
        address: Some(step.name.clone()),
        next_steps: step.cure.iter().map(NextStep::by_hand).collect(),
        ..Finding::setup(Kind::Misconfigured, deployment, &step.name, step.detail.clone())
    };
    Report::on(steps.len(), steps.iter().filter(|step| step.outcome == StepOutcome::Broken).map(finding).collect())
}
