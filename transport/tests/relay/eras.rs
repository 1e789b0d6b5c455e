//! Each side is spoken to in its own era, and gets results in a form that it takes.

use mcpweave_fixture::{Era, Fixture, Script, Step, Tool};

use crate::support::{Front, Setup};

fn script() -> Script {
    Script::new().tool("report", [Step::Report])
}

#[tokio::test]
async fn no_one_is_downgraded_by_a_neighbour() {
    let (old, new) = (Fixture::stdio(script().only(Era::Legacy)), Fixture::stdio(script()));
    let legacy = Setup::new(&[("old", &old), ("new", &new)]).serve(Front::Http, Era::Legacy).await;
    let modern = legacy.another_client(Era::Modern).await;
    for (client, result_type) in [(&*legacy, None), (&modern, Some(r#""complete""#))] {
        for (tool, era) in [("old_report", "legacy"), ("new_report", "modern")] {
            let reply = client.call(tool, "{}").await;
            assert_eq!(reply.value("/result/structuredContent/era"), era);
            assert_eq!(reply.at("/result/resultType"), result_type);
        }
    }
}

#[tokio::test]
async fn structured_content_that_is_no_object_is_wrapped_for_a_legacy_client() {
    let tool = r#"{"name":"rows","inputSchema":{"type":"object"},"outputSchema":{"type":"array"}}"#;
    let result = Step::Raw(r#"{"content":[],"structuredContent":[1]}"#.into());
    let upstream = Fixture::stdio(Script::new().raw_tool(tool, [result]));
    let legacy = Setup::new(&[("svc", &upstream)]).serve(Front::Http, Era::Legacy).await;
    let modern = legacy.another_client(Era::Modern).await;
    for (client, schema, content) in
        [(&*legacy, None, r#"{"result":[1]}"#), (&modern, Some(r#"{"type":"array"}"#), "[1]")]
    {
        assert_eq!(
            client.request("tools/list", "{}").await.at("/result/tools/0/outputSchema"),
            schema
        );
        assert_eq!(
            client.call("svc_rows", "{}").await.at("/result/structuredContent"),
            Some(content)
        );
    }
}

#[tokio::test]
async fn a_modern_list_that_is_not_announced_is_fetched_again_once_it_has_expired() {
    let add = [Step::AddTool(Tool::new("new", [Step::Echo])), Step::Echo];
    let upstream = Fixture::stdio(Script::new().unannounced().tool("add", add));
    let gateway = Setup::new(&[("svc", &upstream)]).serve(Front::Stdio, Era::Modern).await;
    gateway.call("svc_add", "{}").await;
    gateway.wait_until_listed("svc_new").await;
}
