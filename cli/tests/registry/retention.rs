//! What the journal keeps, and what a list says of what it leaves out.

use mcpweave_fixture::{Fixture, Script, Step};
use serde_json::Value;

use crate::support::Home;

async fn home() -> (Home, Fixture) {
    let noise = (0..100).map(|line| Step::Stderr(format!("{line:0>1000}")));
    let script = Script::new().tool("echo", [Step::Echo]);
    let server = Fixture::stdio(script.tool("noisy", Vec::from_iter(noise.chain([Step::Echo]))));
    let home = Home::new();
    home.add("s", server.entry()).await;
    (home, server)
}

async fn count(home: &Home, list: &str) -> usize {
    home.json(&[list, "-n", "9999"]).await[list].as_array().unwrap().len()
}

#[tokio::test]
async fn the_limit_is_stored_and_logs_evict_no_call_records() {
    let (home, _server) = home().await;
    home.json(&["call", "s_echo", "--max-log-bytes", "20000"]).await;

    home.json(&["call", "s_noisy", "--max-log-bytes", "20000"]).await;
    assert_eq!(count(&home, "calls").await, 2);

    home.json(&["call", "s_noisy"]).await;
    assert!((15..20).contains(&count(&home, "logs").await));
    assert_eq!(home.json(&["config", "retention"]).await["max_bytes"], 20_000);
    assert_eq!(home.json(&["config", "retention", "1GiB"]).await["max_bytes"], 1 << 30);
}

#[tokio::test]
async fn a_list_that_is_cut_says_so() {
    let (home, _server) = home().await;
    home.write("w.yaml", "name: w\nsteps: [{id: s, server: s, tool: noisy}]");
    home.json(&["workflow", "register", "w.yaml"]).await;
    for _ in 0..2 {
        home.json(&["workflow", "run", "w"]).await;
    }
    for list in [&["calls", "--since", "1d"][..], &["logs"], &["workflow", "runs"]] {
        let cut = [list, &["-n", "1"]].concat();
        assert_eq!(home.json(&cut).await["truncated"], true, "{list:?}");
        assert!(home.run(&cut).await.stderr.contains("the list is cut"), "{list:?}");
        assert_eq!(home.json(&[list, &["-n", "999"]].concat()).await["truncated"], Value::Null);
    }

    home.json(&["call", "s_echo", "--max-log-bytes", "1"]).await;
    for list in [&["calls", "--since", "1d"][..], &["calls", "--summary"]] {
        assert!(home.run(list).await.stderr.contains("are no longer kept"), "{list:?}");
    }
}
