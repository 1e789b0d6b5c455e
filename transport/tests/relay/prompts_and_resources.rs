//! Prompts are named like tools; resources keep their URIs.

use mcpweave_fixture::{Catalog, Era, Fixture, Script};

use crate::support::{Front, Setup, every_front, every_route, front_and_era_pairs};

fn script(label: &str) -> Script {
    Script::new()
        .prompt("greet", &format!("{label} greets {{who}}"))
        .resource(&format!("note://{label}/天气"), label)
}

#[tokio::test]
async fn a_prompt_is_listed_and_filled_in_under_its_service() {
    every_route(script("one"), async |gateway, _| {
        assert_eq!(gateway.names(Catalog::Prompts).await, ["svc_greet"]);
        let params = r#"{"name":"svc_greet","arguments":{"who":"you"}}"#;
        let reply = gateway.request("prompts/get", params).await;
        assert_eq!(reply.value("/result/messages/0/content/text"), "one greets you");
    })
    .await;
}

#[tokio::test]
async fn a_resource_is_listed_and_read_under_its_own_uri() {
    every_route(script("one"), async |gateway, _| {
        assert_eq!(gateway.names(Catalog::Resources).await, ["note://one/天气"]);
        let reply = gateway.request("resources/read", r#"{"uri":"note://one/天气"}"#).await;
        assert_eq!(reply.value("/result/contents/0/uri"), "note://one/天气");
        assert_eq!(reply.value("/result/contents/0/text"), "one");
    })
    .await;
}

#[tokio::test]
async fn each_request_goes_to_the_service_that_offers_the_item() {
    for (front, era) in front_and_era_pairs() {
        let (one, two) = (Fixture::stdio(script("one")), Fixture::http(script("two")));
        let gateway = Setup::new(&[("one", &one), ("two", &two)]).serve(front, era).await;

        for label in ["one", "two"] {
            let name = format!(r#"{{"name":"{label}_greet","arguments":{{"who":"me"}}}}"#);
            let prompt = gateway.request("prompts/get", &name).await;
            assert_eq!(
                prompt.value("/result/messages/0/content/text"),
                format!("{label} greets me")
            );
            let uri = format!(r#"{{"uri":"note://{label}/天气"}}"#);
            let resource = gateway.request("resources/read", &uri).await;
            assert_eq!(resource.value("/result/contents/0/text"), label);
        }
        assert_eq!(one.log().requests("resources/read").len(), 1);
    }
}

#[tokio::test]
async fn an_unknown_prompt_or_resource_gets_the_error_of_the_clients_era() {
    every_front(script("one"), async |gateway, _| {
        let prompt = gateway.request("prompts/get", r#"{"name":"greet"}"#).await;
        assert_eq!(prompt.error_code(), Some(-32602), "{prompt:?}");

        let resource = gateway.request("resources/read", r#"{"uri":"note://none"}"#).await;
        let code = if gateway.era == Era::Modern { -32602 } else { -32002 };
        assert_eq!(resource.error_code(), Some(code), "{resource:?}");
        assert_eq!(resource.value("/error/data/uri"), "note://none");
    })
    .await;
}

#[tokio::test]
async fn a_modern_client_gets_cache_hints_whatever_the_upstreams_era() {
    for upstream_era in Era::BOTH {
        let upstream = Fixture::stdio(script("one").only(upstream_era));
        let setup = Setup::new(&[("svc", &upstream)]);
        let gateway = setup.serve(Front::Stdio, Era::Modern).await;
        for (method, params) in [
            ("tools/list", "{}"),
            ("prompts/list", "{}"),
            ("resources/list", "{}"),
            ("resources/templates/list", "{}"),
            ("resources/read", r#"{"uri":"note://one/天气"}"#),
        ] {
            let result = gateway.request(method, params).await.value("/result");
            assert_eq!(result["resultType"], "complete", "{method}");
            assert!(
                result["ttlMs"].is_u64() && result["cacheScope"].is_string(),
                "{method}: {result}"
            );
        }
    }
}
