//! Arguments, results and errors arrive as they were sent.

use std::collections::BTreeMap;

use mcpweave_fixture::{Era, Script, Step, members};

use crate::support::every_route;

/// Values that a JSON tree would round, reorder or refuse.
fn awkward_object() -> String {
    let deep = "[".repeat(200) + &"]".repeat(200);
    format!(
        r#"{{"z":123456789012345678901234567890,"a":0.1000000000000000000001,"huge":1e400,"cut":"\ud83d","escaped":"\u0041\/","deep":{deep}}}"#
    )
}

/// An object's members, less those that the protocol makes anew on each hop.
fn end_to_end(object: &str) -> BTreeMap<String, String> {
    let mut kept = BTreeMap::new();
    for (key, value) in members(object) {
        match key.as_str() {
            "resultType" => {}
            "_meta" => kept.extend(
                members(value)
                    .into_iter()
                    .filter(|(key, _)| !key.starts_with("io.modelcontextprotocol/"))
                    .map(|(key, value)| (format!("_meta/{key}"), value.to_owned())),
            ),
            _ => assert_eq!(kept.insert(key, value.to_owned()), None, "a key is repeated"),
        }
    }
    kept
}

#[tokio::test]
async fn results_arrive_unchanged() {
    let awkward = awkward_object();
    let results = [
        r#"{"content":[]}"#.to_owned(),
        format!(r#"{{"content":[],"structuredContent":{awkward}}}"#),
        format!(r#"{{"content":[],"_meta":{{"example.com/data":{awkward}}}}}"#),
        r#"{"content":[{"type":"text","text":"cut \ud83d","extra":1}],"novel":{"a":null}}"#.into(),
        r#"{"content":[{"type":"hologram","depth":3},{"type":"image","data":""}]}"#.into(),
        r#"{"content":[],"tools":[],"isError":true}"#.into(),
    ];
    let add = |script: Script, (n, raw): (usize, &String)| {
        script.tool(&format!("r{n}"), [Step::Raw(raw.clone())])
    };
    every_route(results.iter().enumerate().fold(Script::new(), add), async |gateway, _| {
        for (n, sent) in results.iter().enumerate() {
            let reply = gateway.call(&format!("svc_r{n}"), "{}").await;
            let received = reply.at("/result").unwrap_or_else(|| panic!("{reply:?}"));
            assert_eq!(end_to_end(received), end_to_end(sent));
        }
    })
    .await;
}

#[tokio::test]
async fn arguments_metadata_and_unknown_params_arrive_unchanged() {
    let awkward = awkward_object();
    let params = |name| {
        format!(
            r#"{{"name":"{name}","arguments":{awkward},"novel":[1],"_meta":{{"example.com/data":{awkward}}}}}"#
        )
    };
    every_route(Script::new().tool("take", [Step::Count]), async |gateway, upstream| {
        assert_eq!(gateway.request("tools/call", &params("svc_take")).await.text(), "1");

        let mut received = end_to_end(upstream.log().calls("take")[0].at("/params").unwrap());
        // The gateway may ask for progress on its own account.
        received.remove("_meta/progressToken");
        assert_eq!(received, end_to_end(&params("take")));
    })
    .await;
}

#[tokio::test]
async fn a_modern_client_gets_exactly_one_result_type() {
    every_route(Script::new().tool("echo", [Step::Echo]), async |gateway, _| {
        let reply = gateway.call("svc_echo", "{}").await;
        let result = members(reply.at("/result").unwrap());
        let types: Vec<_> = result.iter().filter(|(key, _)| key == "resultType").collect();
        assert!(types.iter().all(|(_, value)| *value == r#""complete""#), "{reply:?}");
        assert!(types.len() == 1 || (types.is_empty() && gateway.era == Era::Legacy), "{reply:?}");
    })
    .await;
}

#[tokio::test]
async fn an_upstreams_own_error_keeps_its_code_and_message() {
    let script = Script::new().tool("fail", [Step::Error(4711, "out of paper".into())]);
    every_route(script, async |gateway, _| {
        let reply = gateway.call("svc_fail", "{}").await;
        assert_eq!(reply.error_code(), Some(4711), "{reply:?}");
        assert_eq!(reply.string("/error/message").unwrap(), "out of paper");
    })
    .await;
}

#[tokio::test]
async fn a_request_id_comes_back_as_it_was_sent() {
    every_route(Script::new().tool("count", [Step::Count]), async |gateway, _| {
        for (n, id) in
            ["0", "-1", "9007199254740993", r#""0""#, r#""请求""#].into_iter().enumerate()
        {
            gateway.send_raw(&gateway.envelope(id, "tools/call", r#"{"name":"svc_count"}"#)).await;
            assert_eq!(gateway.reply(id).await.text(), (n + 1).to_string());
        }
    })
    .await;
}

#[tokio::test]
async fn a_large_result_arrives_whole() {
    every_route(Script::new().tool("big", [Step::BigText(1_100_000)]), async |gateway, _| {
        let reply = gateway.call("svc_big", "{}").await;
        assert_eq!(reply.text().len(), 1_100_000);
    })
    .await;
}
