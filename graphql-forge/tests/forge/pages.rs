use mcpweave_fixture::{ApiReply, GraphqlApi, Message};
use serde_json::json;

use super::support::{Folder, assert_has};

const QUERY: &str = "query ($from: String) { shop { ...Orders } }
fragment Orders on Shop {
  all: orders(after: $from) { nodes { id } info: pageInfo { more: hasNextPage endCursor } }
}";

/// Five pages of one order each, whose cursor is its number.
fn page_after(cursor: u64) -> ApiReply {
    let info = json!({"more": cursor < 4, "endCursor": (cursor + 1).to_string()});
    ApiReply::ok(json!({"data": {"shop": {"all": {"nodes": [{"id": cursor + 1}], "info": info}}}}))
}

fn cursor(request: &Message) -> u64 {
    request.string("/variables/from").map_or(0, |cursor| cursor.parse().unwrap())
}

/// The ids, the note and whether it is an error.
async fn walk(
    api: &GraphqlApi,
    settings: &str,
    pages: &str,
    arguments: &str,
) -> (String, String, bool) {
    let tool =
        format!("name: t\nquery: {}\npaginate: {pages}\nselect: shop.all.nodes.id", json!(QUERY));
    let reply =
        Folder::new(api, settings).with("t.yaml", tool).open().await.call("t", arguments).await;
    let block = |at: u8| reply.string(&format!("/result/content/{at}/text")).unwrap_or_default();
    (block(0), block(1), reply.is_tool_error())
}

#[tokio::test]
async fn pages_are_joined_up_to_the_limit_and_the_rest_can_be_asked_for() {
    let api = GraphqlApi::start(|request, _| page_after(cursor(request))).await;
    assert_eq!(walk(&api, "", "5", "{}").await, ("[1,2,3,4,5]".into(), String::new(), false));
    let note = "Stopped early, after 2 pages: that is this tool's limit. There are more results. \
                To go on, set `from` to \"2\".";
    assert_eq!(walk(&api, "", "2", "{}").await, ("[1,2]".into(), note.into(), false));
    assert_eq!(walk(&api, "", "true", r#"{"from": "2"}"#).await.0, "[3,4,5]");
    assert_eq!(api.requests().len(), 5 + 2 + 3);

    let (ids, note, _) = walk(&api, "max_reply_bytes: 200", "true", "{}").await;
    assert_eq!(ids, "[1,2]");
    assert_has(&note, &["`max_reply_bytes`", "to \"2\""]);
}

#[tokio::test]
async fn a_failed_page_keeps_those_before_it() {
    let api = GraphqlApi::start(|request, _| match cursor(request) {
        2 => ApiReply::ok(r#"{"errors": [{"message": "too costly"}]}"#),
        cursor => page_after(cursor),
    })
    .await;
    let (ids, note, failed) = walk(&api, "", "true", "{}").await;
    assert_eq!((&*ids, failed), ("[1,2]", true));
    assert_has(&note, &["after 2 pages", "too costly", "to \"2\""]);
}

#[tokio::test]
async fn an_api_that_ignores_the_cursor_gives_its_page_once() {
    let api = GraphqlApi::start(|_, _| page_after(0)).await;
    let (ids, note, _) = walk(&api, "", "true", "{}").await;
    assert_eq!(ids, "[1]");
    assert_has(&note, &["repeated a cursor"]);

    let api = GraphqlApi::answering(r#"{"data": {"shop": null}}"#).await;
    assert_eq!(walk(&api, "", "true", "{}").await, ("null".into(), String::new(), false));
}

#[tokio::test]
async fn an_operation_that_cannot_be_paged_says_what_it_lacks() {
    let api = GraphqlApi::answering("{}").await;
    for (query, words) in [
        ("query ($a: ID) { l(after: $a) { nodes } }", "pageInfo { hasNextPage endCursor }"),
        ("query ($a: ID) { l(after: $a) { pageInfo { hasNextPage endCursor } } }", "`nodes`"),
        ("query ($a: ID) { l(after: $a) m(after: $a) }", "only one"),
        (
            "query ($a: ID) { x { ...F } x { ...F } y { ...F } } fragment F on T { l(after: $a) }",
            "only one",
        ),
        ("mutation ($a: ID) { l(after: $a) }", "repeat a mutation"),
    ] {
        let tool = format!("name: t\nquery: '{query}'\npaginate: true");
        assert_has(&Folder::new(&api, "").with("t.yaml", tool).findings().await[0], &[words]);
    }
}

#[tokio::test]
async fn every_list_is_joined_and_page_info_spans_them() {
    let api = GraphqlApi::start(|_, nth| {
        let info = json!({"startCursor": nth, "hasPreviousPage": nth > 0, "hasNextPage": nth < 1, "endCursor": nth});
        ApiReply::ok(json!({"data": {"l": {"nodes": [0], "results": [nth], "facets": [7], "pageInfo": info}}}))
    })
    .await;
    let tool = "name: t\npaginate: true\nselect: l\nquery: 'query ($a: ID) { l(after: $a) { nodes results \
                facets pageInfo { startCursor hasPreviousPage hasNextPage endCursor } } }'";
    let info =
        json!({"startCursor": 0, "hasPreviousPage": false, "hasNextPage": false, "endCursor": 1});
    assert_eq!(
        Folder::new(&api, "").with("t.yaml", tool).open().await.text("t", "{}").await,
        json!({"nodes": [0, 0], "results": [0, 1], "facets": [7], "pageInfo": info}).to_string()
    );
}
