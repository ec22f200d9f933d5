use rules::{Kind, Severity, Span, Status};

use crate::world::{Fault, World, at, state};

fn alerted(world: &World) -> Vec<(Kind, Severity)> {
    world.alerted().iter().map(|finding| (finding.kind, finding.severity)).collect()
}

/// Writes each version and delivers its event.
async fn after(config: &str, versions: &[Option<String>]) -> World {
    let world = World::new(0);
    for text in versions {
        world.get().put("k", text.as_deref());
        world.deployed(config).check_state(&at("k")).await.unwrap();
        world.wait(Span::seconds(5));
    }
    world
}

fn random_history(rng: &mut fastrand::Rng) -> Vec<Option<String>> {
    let mut versions = vec![Some(state("a", 1, 0..10))];
    for serial in 2..12 {
        versions.push(match rng.u8(..10) {
            0 => None,
            1 => Some(["", "{"][rng.usize(..2)].into()),
            2 => Some(state("b", serial, 0..10)),
            3 => Some(state("a", serial, 0..2)),
            4 | 5 => versions[rng.usize(..versions.len())].clone(),
            _ => Some(state("a", serial, 0..rng.usize(9..12))),
        });
    }
    versions
}

#[tokio::test]
async fn any_order_repetition_or_loss_of_events_ends_in_the_same_findings_each_alerted_once() {
    let ids = |world: &World| {
        let mut ids: Vec<_> = world.alerted().into_iter().map(|finding| finding.id).collect();
        ids.sort();
        ids
    };
    let mut findings = 0;
    for seed in 0..150 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (versions, world) = (random_history(&mut rng), World::new(seed));
        let (deployed, key) = (world.deployed(""), at("k"));
        deployed.sweep_states().await.unwrap();
        for text in &versions {
            world.get().put("k", text.as_deref());
            // Some events are lost, some come late and some come twice, to workers that race and may fail.
            let fault = [Fault::Refuse, Fault::LoseReply, Fault::Die][rng.usize(..3)];
            world.fail_at(rng.bool().then(|| (rng.usize(1..30), fault)));
            futures::future::join_all((0..rng.usize(..4)).map(|_| deployed.check_state(&key))).await;
            world.wait(Span::seconds(rng.i64(0..200)));
        }
        world.fail_at(None);
        deployed.sweep_states().await.unwrap();
        world.wait(Span::minutes(5));
        deployed.send_due_alerts().await.unwrap();
        assert_eq!(ids(&world), ids(&after("", &versions).await), "seed {seed}");
        findings += ids(&world).len();
    }
    assert!(findings > 500);
}

#[tokio::test]
async fn attaching_to_an_old_bucket_does_not_replay_its_past() {
    let world = World::new(0);
    for text in [state("a", 9, 0..9), state("b", 1, 0..9), "{".into(), state("a", 5, 0..9)] {
        world.get().put("k", Some(&text));
    }
    world.wait(Span::hours(1));
    world.deployed("").sweep_states().await.unwrap();
    assert_eq!(alerted(&world), []);
    world.get().put("k", Some(&state("a", 4, 0..9)));
    world.deployed("").sweep_states().await.unwrap();
    assert_eq!(alerted(&world), [(Kind::SerialRegressed, Severity::Critical)]);
}

#[tokio::test]
async fn destroying_the_newest_version_is_a_rollback_with_no_write() {
    let world = after("", &[Some(state("a", 1, 0..1)), Some(state("a", 2, 0..9))]).await;
    world.get().objects.get_mut("k").unwrap().pop();
    world.deployed("").sweep_states().await.unwrap();
    assert_eq!(alerted(&world), [(Kind::SerialRegressed, Severity::Critical), (Kind::MassRemoval, Severity::Warning)]);
    world.get().objects.clear();
    world.deployed("").sweep_states().await.unwrap();
    assert_eq!(alerted(&world)[2..], [(Kind::StateDeleted, Severity::Critical)]);
}

#[tokio::test]
async fn lifecycle_expiry_of_old_versions_is_silent() {
    let world = after("", &[Some(state("a", 1, 0..9)), Some(state("a", 2, 0..9))]).await;
    world.get().put("k", Some(&state("a", 3, 0..9)));
    world.get().objects.get_mut("k").unwrap().drain(..2);
    world.deployed("").sweep_states().await.unwrap();
    assert_eq!(alerted(&world), []);
}

#[tokio::test]
async fn a_restore_is_info_and_closes_the_incident_unless_work_was_done_since() {
    let (good, bad) = (Some(state("a", 5, 0..9)), Some(state("a", 6, 0..1)));
    for restored in [good.clone(), Some(state("a", 7, 0..9))] {
        let world = after("", &[good.clone(), bad.clone(), None, restored]).await;
        assert_eq!(
            alerted(&world).iter().map(|alerted| alerted.1).collect::<Vec<_>>(),
            [Severity::Warning, Severity::Critical, Severity::Info]
        );
        assert!(world.deployed("").open_findings().await.is_empty());
    }
    let world = after("", &[good.clone(), bad, Some(state("a", 7, 0..2)), good]).await;
    assert_eq!(alerted(&world)[1], (Kind::SerialRegressed, Severity::Critical));
}

#[tokio::test]
async fn a_short_lived_states_teardown_is_info_and_its_key_can_be_used_again() {
    let config = "[[states]]\nmatch = 'k'\nshort_lived = true";
    let versions = [
        Some(state("a", 2, 0..9)),
        Some(state("a", 1, 0..9)),
        Some(state("a", 3, [])),
        None,
        Some(state("b", 1, 0..9)),
    ];
    let world = after(config, &versions).await;
    assert_eq!(alerted(&world), [(Kind::SerialRegressed, Severity::Critical), (Kind::MassRemoval, Severity::Info)]);
    assert!(world.deployed(config).open_findings().await.is_empty());
}

#[tokio::test]
async fn a_mute_and_an_acknowledgement_each_end_with_what_is_still_open() {
    let world = after("", &[Some(state("a", 2, 0..9))]).await;
    let deployed = world.deployed("");
    deployed.mute("k*", Span::hours(1)).await;
    world.get().put("k", None);
    deployed.check_state(&at("k")).await.unwrap();
    for expected in [vec![Status::New], vec![Status::New, Status::Known]] {
        deployed.send_due_alerts().await.unwrap();
        assert_eq!(world.alerted().len(), expected.len() - 1);
        world.wait(Span::hours(1));
        for _ in 0..2 {
            deployed.send_due_alerts().await.unwrap();
        }
        assert_eq!(world.alerted().iter().map(|finding| finding.status).collect::<Vec<_>>(), expected);
        deployed.acknowledge(Some(Span::hours(1))).await;
    }
}
