//! An HTTP server of both eras has a legacy session for the clients that would miss one.

use mcpweave_fixture::{Client, Era, Fixture, Script, Step};

use crate::support::{ASKABLE, Front, Setup};

async fn era_seen(client: &Client) -> String {
    client.call("svc_report", "{}").await.string("/result/structuredContent/era").unwrap()
}

#[tokio::test]
async fn only_a_legacy_client_that_can_be_asked_is_served_in_a_session() {
    let upstream = Fixture::http(Script::new().tool("report", [Step::Report]));
    let setup = Setup::new(&[("svc", &upstream)]).offering(ASKABLE);
    let modern = setup.serve(Front::Http, Era::Modern).await;
    assert_eq!(era_seen(&modern).await, "modern");
    assert_eq!(era_seen(&Client::http(modern.url(), Era::Legacy).await).await, "modern");
    assert!(upstream.log().requests("initialize").is_empty());

    for _ in 0..2 {
        assert_eq!(era_seen(&modern.another_client(Era::Legacy).await).await, "legacy");
    }
    assert_eq!(upstream.log().requests("initialize").len(), 1);
    assert_eq!(era_seen(&modern).await, "modern");
}

#[tokio::test]
async fn a_server_that_has_no_sessions_is_asked_for_one_once() {
    let upstream = Fixture::http(Script::new().tool("report", [Step::Report]).only(Era::Modern));
    let setup = Setup::new(&[("svc", &upstream)]).offering(ASKABLE);
    let legacy = setup.serve(Front::Stdio, Era::Legacy).await;
    for _ in 0..2 {
        assert_eq!(era_seen(&legacy).await, "modern");
    }
    assert_eq!(upstream.log().requests("initialize").len(), 1);
}
