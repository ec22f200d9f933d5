//! Why the code was not edited, and where a person should do it.

use std::fmt;

use crate::file::Line;
use crate::trace::{DeadEnd, Link, Obstacle};

const NAMES_SHOWN: usize = 5;

/// The references that lead from an attribute to the line that gives its value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Chain(pub(crate) Vec<Link>);

impl fmt::Display for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let links: Vec<_> = self.0.iter().map(|link| format!("{} at {}", link.name, link.at)).collect();
        if links.is_empty() { Ok(()) } else { write!(f, "The value comes through {}. ", links.join(", then ")) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("The code has no block for it, or no such instance with these variables.")]
    NoBlock,
    #[error("{chain}An edit at {at} would also change {}. Give it a value of its own.", listed(.serves))]
    Shared { chain: Chain, at: Line, serves: Vec<String> },
    #[error(
        "The code at {0} has neither the state's value nor the cloud's. Either an edit there has not been applied, or the variables are not those of the last apply."
    )]
    Unapplied(Line),
    #[error("{chain}It is set in a module that terraform init fetched. Edit that module, which is called at {call}.")]
    Fetched { chain: Chain, call: Line },
    #[error("{chain}It is set in JSON code, which is usually generated. Edit {at}, or what writes it.")]
    Json { chain: Chain, at: Line },
    #[error("{chain}It is set in {}, which Terraform or Terragrunt wrote. Edit what that comes from.", .at.file)]
    Generated { chain: Chain, at: Line },
    #[error("{chain}It is given with -var or TF_VAR_{name}. Change it there.")]
    Given { chain: Chain, name: String },
    #[error("{chain}It is worked out by an expression that can't take the new value. Edit it at {at}.")]
    Expression { chain: Chain, at: Line },
    #[error("Its provider is configured within a module, so the root module can't import it.")]
    ProviderInModule,
    #[error("{0}")]
    Unreadable(String),
}

fn listed(names: &[String]) -> String {
    let rest = names.len().saturating_sub(NAMES_SHOWN);
    names[..names.len() - rest].join(", ") + &if rest > 0 { format!(" and {rest} more") } else { String::new() }
}

impl From<DeadEnd> for Refusal {
    fn from(DeadEnd { obstacle, chain }: DeadEnd) -> Self {
        let chain = Chain(chain);
        match obstacle {
            Obstacle::Expression(at) => Refusal::Expression { chain, at },
            Obstacle::Given(name) => Refusal::Given { chain, name },
            Obstacle::Fetched(call) => Refusal::Fetched { chain, call },
            Obstacle::Json(at) => Refusal::Json { chain, at },
        }
    }
}
