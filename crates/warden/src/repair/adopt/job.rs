//! The steps of `adopt`, from the code and the states to the blocks that it would write.

use rules::estate::Estate;
use rules::repair::TaskOutcome;
use rules::repair::adopt::Left;
use rules::{Finding, Location};
use tfcode::edit::{Reach, reach};
use tfstate::State;

use super::declared::match_declared;
use super::finder::Finder;
use super::naming::Naming;
use super::proving::Adopted;
use crate::drift::Scanner;
use crate::index::{self, Index};
use crate::ports::Plugin;
use crate::repair::editing::Repository;
use crate::states::{Opened, open, scopes_around};
use crate::{Error, MaybeDeployed, Result};

pub struct Adopting<'a> {
    pub state: &'a Location,
    pub repository: &'a Repository<'a>,
    /// The states of the repository's other environments.
    pub other_states: &'a [Location],
    pub deployment: &'a MaybeDeployed,
    /// With none, everything that the code declares is looked for.
    pub ids: &'a [String],
    /// Those that `ids` may name.
    pub findings: &'a [Finding],
    /// Of the AWS provider, as the code's lock file has it.
    pub provider_version: Option<String>,
    pub profile: Option<&'a str>,
}

async fn current_state(scanner: &Scanner, location: &Location) -> Result<State> {
    let locks = scanner.env.backend(location).await?.locks.locks_on(&location.key).await?;
    if locks.into_iter().filter_map(|part| part.record).any(|lock| !lock.is_plan()) {
        return Err(Error::Invalid(format!(
            "{location} is locked, and that run may be making or importing these objects"
        )));
    }
    match open(&scanner.env, location).await {
        Ok(Opened::State(loaded)) => Ok(loaded.state),
        Ok(Opened::Nothing) | Err(Error::NotFound(_)) => Ok(State::default()),
        Ok(Opened::Unscannable(gap)) => Err(gap.into()),
        Err(error) => Err(error),
    }
}

pub async fn adopt(scanner: &Scanner, adopting: &Adopting<'_>) -> Result<Adopted> {
    let Adopting { state: location, repository, deployment, .. } = *adopting;
    let env = &scanner.env;
    let state = current_state(scanner, location).await?;
    let code = repository.environment.load(repository.files).map_err(|error| Error::Invalid(error.to_string()))?;
    let around = Index::of(env, deployment, &scopes_around(env, location), index::Reach::NOW).states().await?;
    // Another environment's bucket may be in an account that is closed to these credentials, as its objects then are.
    let named = Index::of(env, deployment, adopting.other_states, index::Reach::NOW).states().await?;
    let settings = env.config.settings(location);
    let configured = env.config.providers.get("hashicorp/aws").and_then(|provider| provider.version.clone());
    let mut plugin = Plugin { source: "hashicorp/aws".into(), version: adopting.provider_version.clone() };
    if scanner.reader.providers.schemas(&plugin).await.is_err() {
        plugin.version = configured;
        scanner.reader.providers.schemas(&plugin).await?;
    }
    let finder = Finder {
        scanner,
        settings: &settings,
        plugin,
        profile: adopting.profile,
        estates: vec![Estate::new(&env.config, &around), Estate::new(&env.config, &named)],
        unread_state: around.gaps().first().map(|gap| gap.about.to_string()),
        listings: Default::default(),
    };

    let mut adopted = Adopted::default();
    adopted.secrets.add_outputs(&state);
    state.objects.iter().for_each(|object| adopted.secrets.add_marks(object, &object.attributes.value()));
    let matched = match_declared(&finder, repository.files, &code, &state).await;
    let may_be_secret = |value: &_| adopted.secrets.may_be_in("", value);
    let reach = reach(repository.files, repository.environment, repository.others, &may_be_secret);
    if let Reach::Under(condition) = &reach {
        adopted.condition = Some(condition.clone());
    }
    if adopting.ids.is_empty() {
        for (address, outcome) in &matched.outcomes {
            matched.add_to(&mut adopted, address, outcome.as_ref());
        }
        for undecided in &matched.declarations.undecided {
            adopted.leave(&undecided.address, &Left::Waits("count, for_each or module".into()));
        }
    } else {
        Naming::new(&finder, &matched, &state).add_all(adopting.ids, adopting.findings, &mut adopted).await;
    }
    if reach == Reach::Shared {
        let planned = adopted.tasks.iter_mut().filter(|task| task.outcome == TaskOutcome::Planned);
        planned.for_each(|task| task.end(TaskOutcome::Refused, Left::SharedRoot));
    }
    Ok(adopted)
}
