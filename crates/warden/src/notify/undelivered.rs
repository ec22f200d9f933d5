//! What has not reached each route, for `status`.

use rules::alert::pages::Page;
use rules::config::Destination;
use rules::overview::Undelivered;

use crate::store::{Refused, Sending, Store, Unsent, UnsentText, route_key};
use crate::{Env, Result};

/// Only the routes that are behind. A message that is on its way does not count until an attempt has failed.
pub(crate) async fn undelivered(env: &Env, store: &Store) -> Result<Vec<Undelivered>> {
    let routes = env.config.destinations().into_iter().map(|destination| of_route(store, destination));
    let (mut all, text) = futures::try_join!(futures::future::try_join_all(routes), store.values::<UnsentText>(""))?;
    all.push(Undelivered { route: "the text topic".into(), waiting: text.len(), ..Undelivered::default() });
    all.retain(|route| route.waiting + route.refused > 0);
    Ok(all)
}

async fn of_route(store: &Store, destination: Destination<'_>) -> Result<Undelivered> {
    let key = route_key(destination);
    let (sending, refused) = futures::try_join!(store.value::<Sending>(&key), store.values::<Refused>(&key))?;
    let problem = sending.and_then(|sending| sending.problem);
    let waiting = match &problem {
        None => 0,
        Some(_) if destination.pages() => store.values::<Page>(&key).await?.iter().filter(|page| !page.sent).count(),
        Some(_) => store.values::<Unsent>(&key).await?.len(),
    };
    let last_refusal = refused.iter().max_by_key(|one| one.at).map(|one| one.problem.clone());
    Ok(Undelivered {
        route: destination.to_string(),
        waiting,
        refused: refused.len(),
        problem: problem.or(last_refusal),
    })
}
