//! `format-1.json` holds records as the first release wrote them. It must never be edited, and must always open.

use rules::{Kind, Span};
use warden::ports::Item;

use crate::world::{World, at, state};

fn world_of_format_1() -> World {
    let world = World::new(0);
    for (partition, key, json) in
        serde_json::from_str::<Vec<(String, String, serde_json::Value)>>(include_str!("format-1.json")).unwrap()
    {
        let item = Item { key: key.clone(), format: 1, revision: "r".into(), json: json.to_string(), expires: None };
        world.get().records.insert((partition, key), item);
    }
    world.get().put("k", Some(&state("a", 5, 0..9)));
    world.get().put("k", Some(&state("a", 4, 0..9)));
    world.get().lock("k", "dead", "OperationTypeApply");
    world
}

#[tokio::test]
async fn what_the_first_release_stored_keeps_its_ids_and_acknowledgements_and_repeats_no_alert() {
    let world = world_of_format_1();
    let deployed = world.deployed("");
    world.wait(Span::hours(3));
    deployed.check_state(&at("k"), &[]).await.unwrap();
    deployed.reap().await.unwrap();
    deployed.keep_house("test").await.unwrap();
    assert_eq!(world.alerted(), []);
    let open: Vec<_> = deployed
        .overview()
        .await
        .unwrap()
        .findings
        .into_iter()
        .map(|open| (open.finding.kind, open.acknowledged.is_some()))
        .collect();
    assert_eq!(open, [(Kind::SerialRegressed, true), (Kind::LockStale, false)]);
}

#[tokio::test]
async fn a_record_from_a_newer_release_is_refused_and_not_misread() {
    let world = world_of_format_1();
    world.get().records.values_mut().for_each(|item| item.format = 2);
    assert!(world.deployed("").overview().await.unwrap_err().to_string().contains("newer tfwarden"));
}
