//! What tools are called, and which one a name reaches.

use std::{collections::BTreeMap, fs, time::Duration};

use mcpweave_fixture::{Era, Fixture, Script, Start, Step};
use tempfile::TempDir;

use crate::support::{Front, Gateway, Setup, every_front, every_route, wait_log};

/// A server whose tools each answer `<label>/<tool>`.
fn labelled(label: &str, tools: &[&str]) -> Script {
    let add =
        |script: Script, tool: &&str| script.tool(tool, [Step::Text(format!("{label}/{tool}"))]);
    tools.iter().fold(Script::new(), add)
}

/// Each served name, with the answer that it gives.
async fn answers(gateway: &Gateway) -> BTreeMap<String, String> {
    let mut answers = BTreeMap::new();
    for name in gateway.tool_names().await {
        let answer = gateway.call(&name, "{}").await.text();
        assert_eq!(answers.insert(name, answer), None, "a name is listed twice");
    }
    answers
}

#[tokio::test]
async fn awkward_names_become_legal_distinct_and_stable() {
    let long = ["a", "b"].map(|end| "x".repeat(69) + end);
    let odd = Fixture::stdio(labelled("odd", &["a:b", "a_b", &long[0], &long[1]]));
    let weather = Fixture::stdio(labelled("weather", &["search"]));
    // A modern HTTP server insists on a header that spells the tool's own name.
    let maps = Fixture::http(labelled("maps", &["search", "路线"]).only(Era::Modern));
    let services = [("my.svc", &odd), ("天气", &weather), ("地图", &maps)];

    let served = answers(&Setup::new(&services).serve(Front::Stdio, Era::Legacy).await).await;

    for name in served.keys() {
        let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        assert!((1..=64).contains(&name.len()) && name.bytes().all(is_legal), "{name}");
    }
    let mut reached: Vec<&str> = served.values().map(String::as_str).collect();
    reached.sort();
    let [first, second] = long.map(|tool| format!("odd/{tool}"));
    let expected =
        ["maps/search", "maps/路线", "odd/a:b", "odd/a_b", &first, &second, "weather/search"];
    assert_eq!(reached, expected);

    let restarted = Setup::new(&services).serve(Front::Http, Era::Modern).await;
    assert_eq!(answers(&restarted).await, served);

    let alone = answers(&Setup::new(&services[1..2]).serve(Front::Stdio, Era::Modern).await).await;
    let (name, answer) = alone.first_key_value().unwrap();
    assert_eq!(served.get(name), Some(answer), "a name depends on the other services");
}

#[tokio::test]
async fn a_clash_is_reported_and_ends_the_same_whichever_service_starts_first() {
    let mut outcomes = Vec::new();
    for (early, late) in [("a", "a_b"), ("a_b", "a")] {
        let folder = TempDir::new().unwrap();
        let signal = folder.path().join("go");
        let script = |key| labelled(key, &[if key == "a" { "b_c" } else { "c" }, "other"]);
        let first = Fixture::stdio(script(early));
        let second = Fixture::stdio(script(late).start(Start::WaitFor(signal.clone())));
        let setup = Setup::new(&[(early, &first), (late, &second)]).start_wait(Duration::ZERO);
        let gateway = setup.serve(Front::Stdio, Era::Legacy).await;

        gateway.wait_until_listed(&format!("{early}_other")).await;
        fs::write(signal, "").unwrap();
        gateway.wait_until_listed(&format!("{late}_other")).await;

        let report = wait_log(&["a_b_c"]).await.to_lowercase();
        let words: Vec<&str> = report.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        for part in ["a", "b_c", "a_b", "c", "rename"] {
            assert!(words.contains(&part), "`{part}` is missing from: {report}");
        }
        outcomes.push(answers(&gateway).await);
    }
    assert_eq!(outcomes[0], outcomes[1]);
    assert_eq!(outcomes[0]["a_other"], "a/other");
    assert_eq!(outcomes[0]["a_b_other"], "a_b/other");
}

#[tokio::test]
async fn underscores_in_a_service_or_tool_name_are_not_separators() {
    let upstream = Fixture::stdio(labelled("db", &["inner__run_query", "run_query"]));
    let gateway = Setup::new(&[("my_db", &upstream)]).serve(Front::Stdio, Era::Legacy).await;

    let reply = gateway.call("my_db_inner__run_query", "{}").await;

    assert_eq!(reply.text(), "db/inner__run_query");
    assert_eq!(upstream.log().calls("inner__run_query").len(), 1);
}

#[tokio::test]
async fn a_tool_is_listed_and_called_under_its_service() {
    every_route(labelled("up", &["one", "two"]), async |gateway, _| {
        assert_eq!(gateway.tool_names().await, ["svc_one", "svc_two"]);
        assert_eq!(gateway.call("svc_two", "{}").await.text(), "up/two");
    })
    .await;
}

#[tokio::test]
async fn a_name_that_only_resembles_a_tool_runs_nothing() {
    every_front(labelled("up", &["delete_all"]), async |gateway, upstream| {
        for name in [
            "do_not_delete_all",
            "svc_do_not_delete_all",
            "not_svc_delete_all",
            "delete_all",
            "svc_delete",
            "SVC_DELETE_ALL",
            "svc_delete_all ",
        ] {
            let reply = gateway.call(name, "{}").await;
            assert_eq!(reply.error_code(), Some(-32602), "{name}: {reply:?}");
        }
        gateway.call("svc_delete_all", "{}").await;
        assert_eq!(upstream.log().requests("tools/call").len(), 1);
    })
    .await;
}
