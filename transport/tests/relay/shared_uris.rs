//! A URI leads back to the server that gave it, also when another has the same.

use mcpweave_fixture::{Catalog, Client, Era, Fixture, Script, Step};
use serde_json::{Value, json};

use crate::support::{Front, Setup, until_tools};

fn links_to(uris: &[&str]) -> [Step; 1] {
    let link = |uri| json!({"type": "resource_link", "uri": uri, "name": "n"});
    [Step::Raw(json!({"content": uris.iter().map(link).collect::<Value>()}).to_string())]
}

fn server(label: &str, variable: &str) -> Fixture {
    let own = format!("note://{label}");
    let embedded =
        json!({"content": [{"type": "resource", "resource": {"uri": "note://same", "text": ""}}]});
    let script = Script::new().extras().resource("note://same", label).resource(&own, label);
    Fixture::stdio(
        script
            .template(&format!("row://{{{variable}}}"))
            .tool("link", links_to(&["note://same", "row://7", &own, "https://example.com/page"]))
            .tool("embed", [Step::Raw(embedded.to_string())])
            .tool("touch", [Step::Touch("note://same".into()), Step::Echo]),
    )
}

async fn read(client: &Client, uri: &str) -> String {
    let reply = client.request("resources/read", &json!({"uri": uri}).to_string()).await;
    assert_eq!(reply.value("/result/contents/0/uri"), uri, "{reply:?}");
    reply.string("/result/contents/0/text").unwrap()
}

async fn links(client: &Client, tool: &str) -> Vec<String> {
    let content = client.call(tool, "{}").await.value("/result/content");
    content.as_array().unwrap().iter().map(|link| link["uri"].as_str().unwrap().into()).collect()
}

#[tokio::test]
async fn both_are_listed_read_linked_and_followed() {
    let (a, b) = (server("a", "id"), server("b", "key"));
    for era in Era::BOTH {
        let gateway = Setup::new(&[("a", &a), ("b", &b)]).serve(Front::Stdio, era).await;
        let same = ["mcpweave://a/note://same", "mcpweave://b/note://same"];
        assert_eq!(
            gateway.names(Catalog::Resources).await,
            [&same[..], &["note://a", "note://b"]].concat()
        );
        let templates = gateway.request("resources/templates/list", "{}").await;
        assert_eq!(
            templates.value("/result/resourceTemplates/1/uriTemplate"),
            "mcpweave://b/row://{key}"
        );

        for label in ["a", "b"] {
            let links = links(&gateway, &format!("{label}_link")).await;
            assert_eq!(links[2..], [&format!("note://{label}"), "https://example.com/page"]);
            for link in &links[..3] {
                assert_eq!(read(&gateway, link).await, label);
            }
        }
        assert_eq!(
            gateway.call("b_embed", "{}").await.value("/result/content/0/resource/uri"),
            same[1]
        );

        gateway.subscribe(same[1]).await;
        let echo = gateway.call("b_touch", &json!({"uri": same[1]}).to_string()).await;
        assert_eq!(echo.text(), r#"{"uri":"note://same"}"#);
        let update = gateway.wait_notification("notifications/resources/updated").await;
        assert_eq!(update.value("/params/uri"), same[1]);

        let reference = json!({"type": "ref/resource", "uri": "mcpweave://b/row://{key}"});
        let params = json!({"ref": reference, "argument": {"name": "key", "value": ""}});
        let completion = gateway.request("completion/complete", &params.to_string()).await;
        assert!(
            completion.string("/result/completion/values/0").unwrap().contains(r#""row://{key}""#)
        );
    }
}

#[tokio::test]
async fn a_service_that_joins_does_not_take_over_a_uri() {
    let (a, b) = (server("a", "id"), server("b", "id"));
    let gateway = Setup::new(&[("b", &b)]).serve(Front::Stdio, Era::Legacy).await;
    assert_eq!(links(&gateway, "b_link").await[0], "note://same");

    gateway.setup.rewrite(json!({"a": a.entry(), "b": b.entry()}));
    until_tools(&gateway, &["a_embed", "a_link", "a_touch", "b_embed", "b_link", "b_touch"]).await;
    assert_eq!(read(&gateway, "note://same").await, "b");
    assert_eq!(read(&gateway, "row://1").await, "b");
}

#[tokio::test]
async fn a_link_that_no_list_has_is_read_from_the_server_that_gave_it() {
    let server = || Fixture::stdio(Script::new().tool("link", links_to(&["made://1"])));
    let (a, b) = (server(), server());
    let gateway = Setup::new(&[("a", &a), ("b", &b)]).serve(Front::Stdio, Era::Modern).await;

    for (tool, server, expected) in
        [("b_link", &b, "made://1"), ("a_link", &a, "mcpweave://a/made://1")]
    {
        assert_eq!(links(&gateway, tool).await, [expected]);
        gateway.request("resources/read", &json!({"uri": expected}).to_string()).await;
        assert_eq!(server.log().requests("resources/read")[0].value("/params/uri"), "made://1");
    }
}
