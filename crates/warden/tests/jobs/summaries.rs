//! The message at the end of a first scan, and the weekly one.

use rules::{Cause, Span};

use crate::world::World;

#[tokio::test(start_paused = true)]
async fn a_first_scan_says_so_once_even_if_it_found_nothing() {
    let world = World::new(0);
    for expected in [&["First scan: no states yet"][..], &[], &["First scan: nothing found in 1 state"], &[]] {
        if expected.first().is_some_and(|title| title.ends_with("1 state")) {
            world.apply("k");
        }
        world.wait(Span::hours(200));
        world.scheduled_scan("").await;
        assert_eq!(world.take_titles(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_first_scan_is_one_message_with_its_findings_and_what_would_mend_its_gaps() {
    let world = World::new(0);
    ["clean", "drifted", "denied"].iter().for_each(|key| world.apply(key));
    world.resize("drifted", 2);
    world.get().read_errors.insert("denied".into(), "AccessDenied: no".into());
    world.scheduled_scan("").await;
    let alerts = world.get().alerts.clone();
    let ([alert], Some(summary)) = (&alerts[..], &alerts[0].summary) else { panic!("{alerts:?}") };
    assert_eq!(
        (alert.findings.len(), summary.states, summary.resources.checked, summary.resources.unchecked),
        (2, 3, 2, 1)
    );
    assert_eq!(summary.not_checked[0].cause, Cause::Denied);
    assert!(render::email(alert).contains(&summary.not_checked[0].cure));
}

#[tokio::test(start_paused = true)]
async fn a_weekly_summary_comes_every_seven_days() {
    let (world, mut days) = (World::new(0), Vec::new());
    world.apply("k");
    for scan in 0..=60 {
        world.scheduled_scan("drift.weekly_summary = true").await;
        days.extend(world.take_titles().iter().filter(|title| title.starts_with("Weekly")).map(|_| scan as f32 / 4.0));
        world.wait(Span::hours(6));
    }
    assert_eq!(days, [7.0, 14.0]);
}
