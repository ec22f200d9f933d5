use warden::versions::{plan_restore, restore};

use crate::world::{Fault, World, at, state};

#[tokio::test]
async fn killed_at_any_step_a_restore_loses_nothing_and_can_be_run_again() {
    let (good, bad) = (state("a", 5, 0..9), state("a", 6, 0..1));
    for call in 1.. {
        let world = World::new(0);
        let (wanted, env) = (world.get().put("k", Some(&good)), world.deployed("").as_role("operator").env);
        let current = world.get().put("k", Some(&bad));
        let run =
            async || restore(&env, &world, &plan_restore(&env, &at("k"), &wanted, Some(&current)).await?, "me").await;
        world.fail_at(Some((call, Fault::Die)));
        let finished = run().await.is_ok();
        world.fail_at(None);
        assert_eq!(world.get().objects["k"][1].bytes, bad);
        // What force-unlock would do.
        world.get().locks.clear();
        run().await.unwrap();
        let world = world.get();
        assert_eq!((world.objects["k"].len(), &world.current("k").unwrap().bytes[..]), (3, good.as_bytes()));
        assert!(world.digests["k"] == rules::digest::md5(good.as_bytes()) && world.locks.is_empty());
        if finished {
            break;
        }
    }
}

#[tokio::test]
async fn a_write_after_the_preview_stops_the_restore_and_frees_the_lock() {
    let world = World::new(0);
    let (wanted, env) = (world.get().put("k", Some(&state("a", 5, 0..9))), world.deployed("").as_role("operator").env);
    world.get().put("k", None);
    let plan = plan_restore(&env, &at("k"), &wanted, None).await.unwrap();
    world.get().put("k", Some(&state("b", 1, 0..1)));
    assert!(restore(&env, &world, &plan, "me").await.unwrap_err().to_string().contains("changed after the preview"));
    assert!(world.get().locks.is_empty() && world.get().objects["k"].len() == 3);
}

#[tokio::test(start_paused = true)]
async fn whichever_call_fails_no_lock_of_ours_stays() {
    for (call, fault) in (1..14).flat_map(|call| [(call, Fault::Refuse), (call, Fault::LoseReply)]) {
        let world = World::new(0);
        let (wanted, env) =
            (world.get().put("k", Some(&state("a", 5, 0..9))), world.deployed("").as_role("operator").env);
        world.get().put("k", Some(&state("a", 6, 0..1)));
        let plan = plan_restore(&env, &at("k"), &wanted, None).await.unwrap();
        world.fail_at(Some((call, fault)));
        let result = restore(&env, &world, &plan, "me").await;
        assert!(world.get().locks.is_empty(), "call {call}: {result:?}");
    }
}
