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
    judge(old.facts().unwrap(), old.state(), &new, &Default::default())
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
        format!("{:#}", state(6, (0..10).map(|n| (n, n + 100)))),
        plain(6, 0..10).replace("1.10.3", "1.10.0"),
        plain(6, 0..10).replace("1.10.3", "1.7.0").replace("terraform.io", "opentofu.org"),
        state(6, (0..10).map(|n| (n, n))).to_string().replace("1.10.3", "1.9.0"),
        envelope(6, "a", 900),
    ] {
        assert_eq!(kinds(&good, &new), [], "{new}");
    }
    assert_eq!(kinds(&plain(5, 0..4), &plain(6, 0..0)), []);
    assert_eq!(kinds(&plain(5, 0..11), &plain(6, 5..11)), []);
    assert_eq!(kinds(&plain(9, 0..0).replace("\"a\"", "\"b\""), &good), []);
    assert_eq!(kinds(&envelope(1, "b", 240), &envelope(7, "a", 900)), []);
}
