//! Completion, and what is advertised.

use mcpweave_fixture::{Era, Fixture, Script};
use serde_json::{Value, json};

use crate::support::{Front, Setup, every_front, every_route};

fn script() -> Script {
    Script::new().prompt("greet", "hello").template("note://{id}")
}

fn params(reference: &Value) -> String {
    json!({"ref": reference, "argument": {"name": "id", "value": "a"}}).to_string()
}

#[tokio::test]
async fn a_completion_reaches_its_server_under_the_servers_own_name() {
    every_route(script().extras(), async |gateway, _| {
        let template = json!({"type": "ref/resource", "uri": "note://{id}"});
        let prompt = |name| json!({"type": "ref/prompt", "name": name});
        for (sent, received) in
            [(prompt("svc_greet"), prompt("greet")), (template.clone(), template)]
        {
            let reply = gateway.request("completion/complete", &params(&sent)).await;
            assert_eq!(reply.value("/result/completion/values"), json!([received.to_string()]));
        }
        let unknown = gateway.request("completion/complete", &params(&prompt("greet"))).await;
        assert_eq!(unknown.error_code(), Some(-32602));
    })
    .await;
}

#[tokio::test]
async fn a_server_without_completion_has_no_suggestions() {
    every_front(script(), async |gateway, _| {
        let prompt = json!({"type": "ref/prompt", "name": "svc_greet"});
        let reply = gateway.request("completion/complete", &params(&prompt)).await;
        assert_eq!(reply.value("/result/completion"), json!({"values": []}));
    })
    .await;
}

#[tokio::test]
async fn only_what_some_server_has_is_advertised() {
    let (plain, rich) = (Fixture::stdio(script()), Fixture::stdio(script().extras()));
    let lists = json!({"listChanged": true});
    let mut expected = json!({"tools": lists, "prompts": lists, "resources": lists});
    for services in [&[("a", &plain)][..], &[("a", &plain), ("b", &rich)]] {
        let gateway = Setup::new(services).serve(Front::Stdio, Era::Modern).await;
        gateway.tool_names().await;
        let reply = gateway.request("server/discover", "{}").await;
        assert_eq!(reply.value("/result/capabilities"), expected);
        (expected["completions"], expected["logging"]) = (json!({}), json!({}));
        expected["resources"]["subscribe"] = true.into();
    }
}
