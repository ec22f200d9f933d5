use rules::{Cause, Span};
use warden::Error;
use warden::ports::Job;
use warden::worker::{progress, work};

use crate::world::{Fault, World};

const ROLE: &str = "[[states]]\nmatch = '*'\nrole = 'arn:aws:iam::111111111111:role/reader'";
const KEYS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

fn estate() -> World {
    let world = World::new(0);
    KEYS.iter().for_each(|key| world.apply(key));
    world
}

fn drift_everywhere(world: &World) {
    KEYS.iter().zip(2..).for_each(|(key, size)| world.resize(key, size));
}

#[tokio::test(start_paused = true)]
async fn an_empty_bucket_keeps_its_summary_for_the_first_scan_that_has_states() {
    let world = World::new(0);
    assert!(world.scheduled_scan("").await);
    world.wait(Span::hours(6));
    ["a", "b"].iter().for_each(|key| world.apply(key));
    drift_everywhere(&world);
    assert!(world.scheduled_scan("").await);
    assert_eq!(world.take_titles(), ["First scan: no states yet", "First scan: Drift in 2 states"]);
    world.wait(Span::hours(6));
    world.resize("a", 8);
    world.resize("b", 9);
    world.scheduled_scan("").await;
    let mut titles = world.take_titles();
    titles.sort();
    assert_eq!(titles, ["Drift in a", "Drift in b"]);
}

#[tokio::test(start_paused = true)]
async fn old_drift_behind_a_role_that_came_late_is_a_summary_too() {
    let world = estate();
    drift_everywhere(&world);
    world.get().broken.insert("account", Error::Denied("no such role".into()));
    world.scheduled_scan(ROLE).await;
    assert_eq!(world.take_titles(), ["First scan: Could not check in 6 states"]);
    world.get().broken.clear();
    world.wait(Span::hours(6));
    world.scheduled_scan(ROLE).await;
    assert_eq!(world.take_titles(), ["First scan: Drift in 6 states"]);

    world.get().broken.insert("account", Error::Denied("the trust policy changed".into()));
    world.wait(Span::hours(6));
    world.scheduled_scan(ROLE).await;
    assert_eq!(world.take_titles(), ["Could not check in 6 states"]);
}

#[tokio::test(start_paused = true)]
async fn a_busy_state_holds_up_no_other_and_is_unchecked_after_an_interval() {
    let world = estate();
    world.scheduled_scan("").await;
    assert_eq!(world.take_titles(), ["First scan: nothing found in 6 states"]);
    world.wait(Span::hours(6));
    world.get().lock("a", "live", "OperationTypeApply");
    world.resize("a", 2);
    world.resize("b", 3);
    assert!(world.scheduled_scan("").await);
    assert_eq!(world.take_titles(), ["Drift in b"]);
    world.wait(Span::hours(6));
    world.scheduled_scan("").await;
    assert_eq!(world.alerted()[0].cause, Some(Cause::Busy));
    assert_eq!(world.take_titles(), ["Could not check in a"]);

    world.get().locks.clear();
    world.work_once(&world.worker("")).await;
    assert_eq!(world.take_titles(), ["Drift in a"]);
    assert!(world.deployed("").overview().await.unwrap().findings.iter().all(|open| open.finding.is_drift()));
}

#[tokio::test(start_paused = true)]
async fn a_person_waits_five_minutes_for_a_busy_state_and_only_once() {
    let (world, ask) = (estate(), |id: &str| vec![Job::run(id.into(), None)]);
    let worker = world.worker("");
    let missing = async |id| {
        world.work_once(&worker).await;
        world.work_once(&worker).await;
        let progress = progress(&world.deployed("").store(), id).await.unwrap();
        (progress.jobs.unwrap() - progress.done, progress.report.summary.unchecked)
    };
    world.get().lock("a", "dead", "OperationTypeApply");
    world.get().jobs = ask("first");
    assert_eq!(missing("first").await, (1, 0));
    world.wait(Span::minutes(5));
    assert_eq!(missing("first").await, (0, 1));
    world.get().jobs = ask("second");
    assert_eq!(missing("second").await, (0, 1));
}

#[tokio::test(start_paused = true)]
async fn a_state_whose_locks_cannot_be_seen_is_unchecked_and_not_drifted() {
    let world = estate();
    drift_everywhere(&world);
    world.get().broken.insert("locks", Error::Denied("could not read the lock table".into()));
    assert!(world.scheduled_scan("").await);
    assert_eq!(world.take_titles(), ["First scan: Could not check in 6 states"]);
}

#[tokio::test(start_paused = true)]
async fn a_fault_at_any_call_of_a_run_loses_and_repeats_no_finding() {
    for fault in [Fault::Refuse, Fault::LoseReply, Fault::Die] {
        for call in 1.. {
            let world = World::new(call as u64);
            ["a", "b"].iter().for_each(|key| world.apply(key));
            drift_everywhere(&world);
            world.fail_at(Some((call, fault)));
            world.get().jobs.push(Job::run("run".into(), None));
            let mut struck = false;
            while let Some(job) = { world.get().jobs.pop() } {
                if work(&world.worker(""), &job, None).await.is_err() {
                    struck = true;
                    world.fail_at(None);
                    world.get().jobs.push(job);
                }
            }
            let past_the_end = !struck && world.calls() < call;
            world.fail_at(None);
            world.wait(Span::minutes(15));
            world.deployed("").send_due_alerts().await.unwrap();
            world.scheduled_scan("").await;
            let mut alerted: Vec<_> = world.alerted().into_iter().filter(|f| f.is_drift()).map(|f| f.state).collect();
            alerted.sort();
            assert_eq!(alerted, ["s3://b/a", "s3://b/b"], "{fault:?} at call {call}");
            let progress = progress(&world.deployed("").store(), "run").await.unwrap();
            assert_eq!(progress.jobs, Some(progress.done), "{fault:?} at call {call}");
            if past_the_end {
                break;
            }
        }
    }
}
