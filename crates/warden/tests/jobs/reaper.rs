use rules::{Kind, Severity, Span};
use warden::locks::{Judge, KnownLocks, review};
use warden::ports::Job;

use crate::deployment::Deployment;
use crate::world::{Fault, World, at, state};

fn kinds(world: &World) -> Vec<Kind> {
    world.alerted().iter().map(|finding| finding.kind).collect()
}

async fn reap_after(world: &World, deployed: &Deployment, wait: Span) -> usize {
    world.wait(wait);
    deployed.reap().await.unwrap()
}

/// Abandoned locks that have had their warning, and that the next run will release.
async fn abandoned(seed: u64, count: usize) -> (World, Deployment) {
    let world = World::new(seed);
    let deployed = world.deployed("");
    world.get().put("k0", Some(&state("a", 1, 0..1)));
    (0..count).for_each(|n| world.get().lock(&format!("k{n}"), "dead", "OperationTypeApply"));
    for wait in [0, 12] {
        assert_eq!(reap_after(&world, &deployed, Span::hours(wait)).await, 0);
    }
    world.wait(Span::minutes(30));
    (world, deployed)
}

#[tokio::test]
async fn an_old_lock_is_warned_about_once_then_released_and_its_state_is_scanned() {
    let world = World::new(0);
    let deployed = world.deployed("");
    world.get().lock("k", "dead", "OperationTypeApply");
    // However old it says it is, its idleness counts from our first sight of it.
    for (minutes, warnings) in [(6000, 0), (59, 0), (1, 1), (600, 1), (59, 1)] {
        assert_eq!((reap_after(&world, &deployed, Span::minutes(minutes)).await, kinds(&world).len()), (0, warnings));
    }
    assert_eq!(reap_after(&world, &deployed, Span::minutes(1)).await, 1);
    assert_eq!((kinds(&world), world.alerted()[1].confirmed), (vec![Kind::LockStale, Kind::LockReaped], Some(true)));
    assert!(
        world.get().locks.is_empty()
            && world.get().jobs.iter().filter(|job| matches!(job, Job::Run { .. })).count() == 1
    );
    assert!(deployed.open_findings().await.is_empty());
}

#[tokio::test]
async fn a_write_to_the_state_starts_the_clock_and_the_warning_afresh() {
    let (world, deployed) = abandoned(0, 1).await;
    world.get().put("k0", Some(&state("a", 2, 0..1)));
    for (hours, warnings) in [(0, 1), (20, 2)] {
        assert_eq!((reap_after(&world, &deployed, Span::hours(hours)).await, kinds(&world).len()), (0, warnings));
    }
    assert_eq!(reap_after(&world, &deployed, Span::minutes(30)).await, 1);
}

#[tokio::test]
async fn a_muted_state_keeps_its_lock() {
    let (world, deployed) = abandoned(0, 1).await;
    deployed.mute("k*", Span::hours(1)).await;
    assert_eq!(reap_after(&world, &deployed, Span::minutes(59)).await, 0);
    assert_eq!(reap_after(&world, &deployed, Span::minutes(1)).await, 1);
}

#[tokio::test]
async fn a_run_stops_at_its_cap_and_says_so() {
    let (world, deployed) = abandoned(0, 12).await;
    assert_eq!(deployed.reap().await, Ok(10));
    assert_eq!(world.alerted().iter().filter(|finding| finding.severity == Severity::Critical).count(), 1);
    assert_eq!(deployed.reap().await, Ok(2));
}

async fn live_locks_lost(rounds: u64, unconditional_deletes: bool) -> usize {
    let mut lost = 0;
    for seed in 0..rounds {
        let (world, deployed) = abandoned(seed, 1).await;
        world.get().usurper = true;
        world.get().unconditional_deletes = unconditional_deletes;
        futures::try_join!(deployed.reap(), deployed.reap()).unwrap();
        assert_eq!(world.get().locks[0].token, "live", "a delete must have been tried");
        lost += usize::from(!world.get().deleted_locks.is_empty());
        assert_eq!(kinds(&world).contains(&Kind::LockReaped), unconditional_deletes);
    }
    lost
}

#[tokio::test]
async fn two_reapers_never_take_a_lock_that_changed_hands_and_only_the_condition_prevents_it() {
    assert_eq!(live_locks_lost(1000, false).await, 0);
    assert_eq!(live_locks_lost(20, true).await, 20);
}

#[tokio::test]
async fn no_release_goes_unreported_whichever_call_fails() {
    let mut unconfirmed = 0;
    for fault in [Fault::Refuse, Fault::LoseReply, Fault::Die] {
        for call in 1.. {
            let (world, deployed) = abandoned(0, 1).await;
            world.fail_at(Some((call, fault)));
            _ = deployed.reap().await;
            if world.calls() < call {
                assert!(call > 15);
                break;
            }
            world.fail_at(None);
            for _ in 0..2 {
                reap_after(&world, &deployed, Span::minutes(5)).await;
            }
            assert!(world.get().locks.is_empty(), "{fault:?} at {call}");
            assert_eq!(kinds(&world), [Kind::LockStale, Kind::LockReaped], "{fault:?} at {call}");
            unconfirmed += usize::from(world.alerted()[1].confirmed == Some(false));
        }
    }
    assert!(unconfirmed >= 2, "a lost reply to either delete must be said to be unconfirmed");
}

#[tokio::test]
async fn an_acknowledged_lock_stays_through_writes_to_its_state_until_the_acknowledgement_ends() {
    let (world, deployed) = abandoned(0, 1).await;
    deployed.acknowledge(Some(Span::hours(48))).await;
    assert_eq!(reap_after(&world, &deployed, Span::hours(1)).await, 0);
    world.get().put("k0", Some(&state("a", 2, 0..1)));
    for hours in [0, 20, 20] {
        assert_eq!(reap_after(&world, &deployed, Span::hours(hours)).await, 0);
    }
    assert_eq!(kinds(&world), [Kind::LockStale]);
    assert_eq!(reap_after(&world, &deployed, Span::hours(7)).await, 1);
}

#[tokio::test]
async fn a_persons_own_limit_overrules_no_mute_or_acknowledgement() {
    let (world, deployed) = abandoned(0, 1).await;
    deployed.acknowledge(None).await;
    // The reaper has never seen these two.
    ["muted", "other"].iter().for_each(|key| world.get().lock(key, "dead", "OperationTypeApply"));
    deployed.mute("mut*", Span::hours(1)).await;
    world.wait(Span::seconds(5));
    let (known, judge) = (KnownLocks::load(&deployed.store()).await.unwrap(), Judge::Person(Some(Span::seconds(1))));
    let (_, rows) = review(&deployed.as_role("operator").env, &at(""), judge, &known, true).await.unwrap();
    let outlooks: Vec<_> = rows.iter().map(|row| row.outlook.as_str()).collect();
    assert_eq!(outlooks, ["It stays while it is acknowledged.", "It stays while the state is muted.", "Released."]);
}

#[tokio::test]
async fn a_lock_is_not_released_while_its_warning_is_stuck_in_the_outbox() {
    let world = World::new(0);
    let deployed = world.deployed("");
    world.get().lock("k", "dead", "OperationTypeApply");
    world.get().broken.insert("publish", warden::Error::Denied("denied".into()));
    for _ in 0..4 {
        _ = deployed.reap().await;
        world.wait(Span::hours(12));
    }
    world.get().broken.clear();
    for (minutes, released) in [(0, 0), (29, 0), (1, 1)] {
        assert_eq!(reap_after(&world, &deployed, Span::minutes(minutes)).await, released);
    }
}
