//! Alerts come in bursts, twice and at once, to routes that go down, refuse and slow down, while the table fails.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use futures::future::join_all;
use rules::alert::Alert;
use rules::{Finding, Severity, Span};

use super::Verdict;
use crate::inbox::{Inbox, Mood, UNACCEPTABLE};
use crate::routes::{alert_of, saying};
use crate::world::World;

const CONFIG: &str =
    "slack = [{webhook = 'slack'}]\nteams = [{webhook = 'teams'}]\nwebhooks = [{url = 'hook', secret = 's'}]";
const ROUTES: [&str; 3] = ["slack", "teams", "hook"];
const WORLDS: u64 = 40;
const STEPS: usize = 12;

/// Now and then it is one that no route takes, or one that a webhook gets in parts.
fn next_alert(world: &World, dice: &mut Rng, findings: &mut Vec<Finding>) -> Alert {
    let first = findings.len();
    let severity = if dice.u8(..4) == 0 { Severity::Critical } else { Severity::Warning };
    let ordinary = |number: usize| Finding { severity, ..saying(number, &number.to_string()) };
    match dice.u8(..16) {
        0 => findings.push(saying(first, UNACCEPTABLE)),
        1 => {
            findings.extend((first..first + 5).map(|n| Finding { addresses: vec!["a".repeat(500); 20], ..ordinary(n) }))
        }
        _ => findings.push(ordinary(first)),
    }
    alert_of(world, &first.to_string(), findings[first..].to_vec())
}

async fn simulate(seed: u64) -> Verdict {
    fastrand::seed(seed);
    let world = World::new(seed);
    let deployment = world.deployed(CONFIG);
    let inbox = &Inbox::default();
    let mut dice = Rng::with_seed(seed);
    let mut findings = Vec::new();
    let mut to_retry = Vec::new();
    world.start_clock();
    for _ in 0..STEPS {
        let slow = Mood::Slow(Duration::from_secs(dice.u64(1..15)));
        inbox.set(ROUTES[dice.usize(..3)], [Mood::Working, Mood::Down, Mood::Refusing, slow][dice.usize(..4)]);
        let burst = if dice.u8(..6) == 0 { 12 } else { dice.usize(..3) };
        let mut alerts = std::mem::take(&mut to_retry);
        alerts.extend((0..burst).map(|_| next_alert(&world, &mut dice, &mut findings)));
        let runs = alerts.into_iter().map(|alert: Alert| {
            let process = deployment.unreliable_process(&mut dice);
            let comes_again = dice.u8(..8) == 0;
            async move {
                let must_come_again = process.notify(inbox, &alert).await.is_err();
                (must_come_again || comes_again).then_some(alert)
            }
        });
        to_retry = join_all(runs.collect::<Vec<_>>()).await.into_iter().flatten().collect();
        _ = deployment.unreliable_process(&mut dice).catch_up(inbox).await;
        world.wait(Span::minutes(dice.i64(2..6)));
    }

    // One route stays slow, and still gets all.
    ROUTES.iter().for_each(|route| inbox.set(route, Mood::Working));
    inbox.set("hook", Mood::Slow(Duration::from_secs(8)));
    for alert in &to_retry {
        _ = deployment.notify(inbox, alert).await;
    }
    // Each run gets at least one message further.
    for _ in 0..findings.len() {
        world.wait(Span::minutes(5));
        _ = deployment.catch_up(inbox).await;
    }
    let acceptable = findings.iter().filter(|finding| finding.message != UNACCEPTABLE);
    let expected: BTreeSet<_> = acceptable.map(|finding| finding.message.clone()).collect();
    for route in ROUTES {
        let got: BTreeSet<_> = inbox.messages(route).into_iter().collect();
        if got != expected {
            return Err(format!("{route} never got {:?}", &expected - &got));
        }
    }
    // What no route takes is still waiting, or is kept as a dead letter.
    let behind = deployment.overview().await.unwrap().undelivered;
    let counted: usize = behind.iter().map(|route| route.waiting + route.refused).sum();
    let refused: usize = behind.iter().map(|route| route.refused).sum();
    match counted == ROUTES.len() * (findings.len() - expected.len()) && inbox.get().dead_letters.len() >= refused {
        true => Ok(()),
        false => Err(format!("status counts {counted} that did not arrive: {behind:?}")),
    }
}

#[tokio::test(start_paused = true)]
async fn every_route_gets_every_finding_or_status_counts_it() {
    for seed in 0..WORLDS {
        assert_eq!(simulate(seed).await, Ok(()), "seed {seed}");
    }
}
