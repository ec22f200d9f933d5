use rules::{Cause, Span};
use warden::Error;
use warden::locks::KnownLocks;

use crate::world::{World, at, state};

async fn open_causes(world: &World) -> Vec<Cause> {
    let findings = world.deployed("").overview().await.unwrap().findings;
    findings.into_iter().filter_map(|open| open.finding.cause).collect()
}

#[tokio::test(start_paused = true)]
async fn a_denied_bucket_is_one_alert_from_three_jobs_and_stays_open_until_all_can_list_it() {
    let (world, denied) = (World::new(0), Error::Denied("could not list s3://b".into()));
    let deployed = world.deployed("");
    world.apply("a");
    world.get().broken.extend([("list", denied.clone()), ("locks", denied)]);
    for _ in 0..2 {
        deployed.sweep_states().await.unwrap();
        deployed.reap().await.unwrap();
        assert!(world.scheduled_scan("").await);
        world.wait(Span::hours(6));
    }
    assert_eq!(world.take_titles(), ["Could not check in b", "First scan: not everything could be checked"]);

    world.get().broken.remove("list");
    deployed.sweep_states().await.unwrap();
    deployed.reap().await.unwrap();
    assert_eq!(open_causes(&world).await, [Cause::Unlisted]);
    world.get().broken.clear();
    world.scheduled_scan("").await;
    assert_eq!((open_causes(&world).await, world.take_alerted()), (vec![Cause::Unlisted], vec![]));
    deployed.reap().await.unwrap();
    assert_eq!((open_causes(&world).await, world.take_titles()), (vec![], vec![]));
}

#[tokio::test]
async fn a_failure_that_may_pass_is_retried_and_told_only_if_it_lasts() {
    let world = World::new(0);
    let (deployed, down) = (world.deployed(""), || Error::Unavailable("no answer".into()));
    for minutes in [5, 14] {
        world.get().broken.insert("list", down());
        assert!(deployed.reap().await.is_err());
        world.wait(Span::minutes(minutes));
        assert!(deployed.reap().await.is_err());
        world.get().broken.clear();
        deployed.reap().await.unwrap();
    }
    assert_eq!(world.alerted(), []);
    world.get().broken.insert("list", down());
    assert!(deployed.reap().await.is_err());
    world.wait(Span::minutes(15));
    deployed.reap().await.unwrap();
    assert_eq!(open_causes(&world).await, [Cause::Unlisted]);
}

#[tokio::test]
async fn a_lock_in_a_denied_bucket_keeps_its_history() {
    let world = World::new(0);
    let deployed = world.deployed("");
    world.get().lock("k", "held", "OperationTypeApply");
    deployed.reap().await.unwrap();
    world.get().broken.insert("locks", Error::Denied("denied".into()));
    deployed.reap().await.unwrap();
    assert_eq!(KnownLocks::load(&deployed.store()).await.unwrap().seen.len(), 1);
}

#[tokio::test]
async fn a_state_that_stays_unreadable_is_one_alert_and_not_one_for_each_write() {
    let world = World::new(0);
    world.get().broken.insert("read", Error::Denied("the key is not allowed".into()));
    for serial in 1..4 {
        world.get().put("k", Some(&state("a", serial, 0..9)));
        world.deployed("").check_state(&at("k")).await.unwrap();
    }
    assert_eq!(world.take_titles(), ["Could not check in k"]);
}

#[tokio::test]
async fn a_new_version_that_s3_lists_before_it_can_read_it_is_left_to_the_sweep() {
    for (readable, alerted) in [(true, "State rolled back in k"), (false, "Could not check in k")] {
        let world = World::new(0);
        let deployed = world.deployed("");
        world.get().broken.insert("read", Error::NotFound("no such version".into()));
        for serial in [2, 1] {
            world.get().put("k", Some(&state("a", serial, 0..9)));
            deployed.check_state(&at("k")).await.unwrap();
        }
        assert_eq!(world.alerted(), []);
        world.get().broken.retain(|_, _| !readable);
        world.wait(Span::minutes(15));
        deployed.sweep_states().await.unwrap();
        assert_eq!(world.take_titles(), [alerted]);
    }
}
