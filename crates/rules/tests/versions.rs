#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic too")]

use rules::version::{Content, judge};
use rules::{KeyedHasher, Kind};
use serde_json::{Value, json};

fn state(serial: u64, resources: impl IntoIterator<Item = (usize, usize)>) -> Value {
    let resource = |(name, id)| {
        json!({"mode": "managed", "type": "t", "name": format!("r{name}"), "instances": [{"attributes": {"id": format!("i{id}")}}],
            "provider": "provider[\"registry.terraform.io/hashicorp/aws\"]"})
    };
    json!({"version": 4, "terraform_version": "1.10.3", "lineage": "a", "serial": serial, "resources": resources.into_iter().map(resource).collect::<Vec<_>>()})
}

fn plain(serial: u64, names: std::ops::Range<usize>) -> String {
    format!("{:#}", state(serial, names.map(|n| (n, n))))
}

fn envelope(serial: u64, lineage: &str, length: usize) -> String {
    json!({"serial": serial, "lineage": lineage, "encrypted_data": "A".repeat(length), "encryption_version": "v0"})
        .to_string()
}

fn kinds(old: &str, new: &str) -> Vec<Kind> {
    let [old, new] = [old, new].map(|text| Content::of(text.as_bytes(), &KeyedHasher::new(&[0; 32])));
    judge(old.facts().unwrap(), old.outline(), &new, &Default::default(), &Default::default())
        .faults
        .iter()
        .map(|fault| fault.kind())
        .collect()
}

#[test]
fn each_bad_write_has_its_kind() {
    let good = plain(5, 0..10);
    for (new, kind) in [
        (good[..100].into(), Kind::StateCorrupt),
        (String::new(), Kind::StateEmptied),
        (plain(4, 0..10), Kind::SerialRegressed),
        (plain(5, 0..11), Kind::SerialReused),
        (plain(1, 0..10).replace("\"a\"", "\"b\""), Kind::LineageChanged),
        (plain(6, 5..50), Kind::MassRemoval),
        (plain(6, 0..10).replace("1.10.3", "1.9.8"), Kind::VersionDowngraded),
    ] {
        assert_eq!(kinds(&good, &new), [kind]);
    }
    assert_eq!(kinds(&envelope(4, "a", 900), &good), [Kind::EncryptionRemoved]);
    assert_eq!(kinds(&envelope(4, "a", 900), &envelope(3, "a", 900)), [Kind::SerialRegressed]);
    assert_eq!(kinds(&envelope(4, "a", 900), &envelope(5, "b", 900)), [Kind::LineageChanged]);
}

#[test]
fn ordinary_writes_are_silent() {
    let good = plain(5, 0..10);
    for new in [
        good.clone(),
        good.replace('\n', "\r\n"),
        plain(99, 0..10),
        plain(6, 4..10),
        format!("{:#}", state(6, (0..10).map(|n| (n + 100, n)))),
        format!("{:#}", state(6, (0..10).map(|n| (n, if n < 4 { n + 100 } else { n })))),
        format!("{:#}", state(6, (0..10).map(|n| (n, (n + 1) % 10)))),
        plain(6, 0..10).replace("1.10.3", "1.10.0"),
        plain(6, 0..10).replace("1.10.3", "1.7.0").replace("terraform.io", "opentofu.org"),
        state(6, (0..10).map(|n| (n, n))).to_string().replace("1.10.3", "1.9.0"),
        envelope(6, "a", 900),
    ] {
        assert_eq!(kinds(&good, &new), [], "{new}");
    }
    assert_eq!(kinds(&plain(5, 0..11), &plain(6, 5..11)), []);
    assert_eq!(kinds(&plain(9, 0..0).replace("\"a\"", "\"b\""), &good), []);
    assert_eq!(kinds(&envelope(1, "b", 240), &envelope(7, "a", 900)), []);
}

#[test]
fn a_small_state_counts() {
    let with_ids_from = |serial, count, first| format!("{:#}", state(serial, (0..count).map(|n| (n, first + n))));
    assert_eq!(kinds(&plain(5, 0..1), &plain(6, 0..0)), [Kind::MassRemoval]);
    assert_eq!(kinds(&envelope(4, "a", 900), &envelope(5, "a", 240)), [Kind::MassRemoval]);
    for count in [2, 20] {
        assert_eq!(kinds(&with_ids_from(5, count, 0), &with_ids_from(6, count, 100)), [Kind::MassRemoval]);
    }
    let [old, new] = [(5, 0), (6, 100)].map(|(serial, first)| with_ids_from(serial, 20, first));
    assert_eq!(kinds(&old.replace("/aws", "/random"), &new.replace("/aws", "/random")), []);
    assert_eq!(kinds(&old, &new.replace("\"a\"", "\"b\"")), [Kind::LineageChanged]);
    assert_eq!(kinds(&with_ids_from(5, 1, 0), &with_ids_from(6, 1, 100)), []);
}

#[test]
fn the_same_names_in_another_account_are_other_objects_and_a_new_revision_is_not() {
    let with_arn = |serial, arn: &str| plain(serial, 0..3).replace("\"id\"", &format!("\"arn\": \"{arn}\", \"id\""));
    let old = with_arn(5, "arn:aws:ecs:eu-west-1:111111111111:task/a:1");
    assert_eq!(kinds(&old, &with_arn(6, "arn:aws:ecs:eu-west-1:222222222222:task/a:1")), [Kind::MassRemoval]);
    assert_eq!(kinds(&old, &with_arn(6, "arn:aws:ecs:eu-west-1:111111111111:task/a:2")), []);
}

#[test]
fn one_database_among_many_resources_is_named_unless_it_moved() {
    let with = |serial, name: &str, id: &str| {
        let mut state = state(serial, (0..30).map(|n| (n, n)));
        let database = &mut state["resources"][0];
        (database["type"], database["name"]) = ("aws_db_instance".into(), name.into());
        database["instances"][0]["attributes"]["id"] = id.into();
        state.to_string()
    };
    let old = with(5, "main", "db-1");
    assert_eq!(kinds(&old, &with(6, "renamed", "db-1")), []);
    for new in [with(6, "main", "db-2"), state(6, (1..30).map(|n| (n, n))).to_string()] {
        let [old, new] = [&old, &new].map(|text| Content::of(text.as_bytes(), &KeyedHasher::new(&[0; 32])));
        let judgement = judge(old.facts().unwrap(), old.outline(), &new, &Default::default(), &Default::default());
        assert_eq!((judgement.faults.len(), judgement.movement.lost()), (1, vec!["aws_db_instance.main".into()]));
    }
}

#[test]
fn a_large_state_is_judged_to_its_last_object() {
    let large = plain(1, 0..6000);
    assert!(large.len() > 1 << 20);
    assert_eq!(kinds(&large, &plain(1, 0..5999)), [Kind::SerialReused]);
    assert_eq!(kinds(&large, &state(1, (0..6000).map(|n| (n, n))).to_string()), []);
}
