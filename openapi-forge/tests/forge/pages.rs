use mcpweave_fixture::{ApiReply, RestApi};
use serde_json::{Value, json};

use super::support::{Folder, Scene, assert_has, one};

fn page(body: impl ToString, next: Option<String>) -> ApiReply {
    let link = next
        .map(|next| format!(r#"</?page=0,9>; rel="prev", <{next}>; title="a"; rel="next last""#));
    ApiReply::Http(200, link.map(|link| ("link", link)).into_iter().collect(), body.to_string())
}

/// Serves `GET /?page=N`, which counts from 1.
async fn paged(settings: Value, answer: impl Fn(u32) -> ApiReply + Send + Sync + 'static) -> Scene {
    let number =
        |line: &str| line.split_once("page=").map_or(1, |(_, number)| number.parse().unwrap());
    let api = RestApi::start(move |request, _| answer(number(&request.line))).await;
    Scene::new(
        api,
        Folder::with_spec(one("get /", "parameters: [{name: page, in: query}]")),
        settings,
    )
    .await
}

fn three_lists(number: u32) -> ApiReply {
    page(format!("[{number}, 0]"), (number < 3).then(|| format!("/?page={}", number + 1)))
}

fn texts(result: &Value) -> Vec<&str> {
    result["content"]
        .as_array()
        .unwrap()
        .iter()
        .map(|block| block["text"].as_str().unwrap())
        .collect()
}

#[tokio::test]
async fn the_lists_of_all_pages_are_joined_wherever_they_are() {
    assert_eq!(
        paged(json!({"paginate": true}), three_lists).await.served.text("{}").await,
        "[1,0,2,0,3,0]"
    );
    let nested = |n| {
        page(
            json!({"page": n, "facets": [9], "data": {"items": [n]}}),
            (n < 2).then(|| "?page=2".into()),
        )
    };
    let joined = paged(json!({"paginate": true}), nested).await.served.text("{}").await;
    assert_eq!(joined, r#"{"page":2,"facets":[9],"data":{"items":[1,2]}}"#);
    let listless = |n| page(json!({"id": n}), (n < 2).then(|| "?page=2".into()));
    assert_eq!(
        paged(json!({"paginate": true}), listless).await.served.text("{}").await,
        r#"[{"id":1},{"id":2}]"#
    );
}

#[tokio::test]
async fn a_list_that_stops_early_says_how_to_go_on() {
    let result = paged(json!({"paginate": 2}), three_lists).await.served.call("op", "{}").await;
    let note = r#"Stopped early, after 2 pages: that is this tool's limit. There are more results. To go on, set `page` to "3"."#;
    assert_eq!(
        (texts(&result), &result["_meta"]["mcpweave/incomplete"]),
        (vec!["[1,0,2,0]", note], &json!(note))
    );

    let result = paged(json!({}), three_lists).await.served.call("op", "{}").await;
    assert_eq!(
        texts(&result),
        ["[1, 0]", r#"There are more results. To go on, set `page` to "2"."#]
    );
    assert_eq!(result["_meta"]["mcpweave/incomplete"], texts(&result)[1]);
    let chosen = paged(json!({}), three_lists).await.served.call("op", r#"{"page": 2}"#).await;
    assert_eq!((texts(&chosen).len(), chosen.get("_meta")), (2, None));
}

#[tokio::test]
async fn paging_ends_at_a_failure_a_loop_the_size_limit_or_another_host() {
    let failing = |n| if n < 2 { three_lists(n) } else { ApiReply::status(500, "broken") };
    let result = paged(json!({"paginate": true}), failing).await.served.call("op", "{}").await;
    assert_eq!((&result["isError"], texts(&result)[0]), (&json!(true), "[1,0]"));
    assert_has(texts(&result)[1], &["the next one failed", "HTTP 500", "broken"]);

    let result =
        paged(json!({"paginate": true}), |n| page(format!("[{n}]"), Some("/?page=2".into())))
            .await
            .served
            .call("op", "{}")
            .await;
    assert_has(texts(&result)[1], &["after 2 pages: the API repeated a link"]);

    let result = paged(json!({"paginate": true, "max_reply_bytes": 13}), three_lists)
        .await
        .served
        .call("op", "{}")
        .await;
    assert_has(texts(&result)[1], &["after 2 pages: more would pass `max_reply_bytes`"]);

    let elsewhere = RestApi::answering("[]").await;
    let link = elsewhere.url().to_owned();
    let result = paged(json!({"paginate": true}), move |_| page("[1]", Some(link.clone())))
        .await
        .served
        .call("op", "{}")
        .await;
    assert_has(texts(&result)[1], &["on another host"]);
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn a_map_on_each_page_keeps_all_its_keys_and_an_old_cursor_goes() {
    let answer = |n| match n {
        1 => page(r#"{"ids":[1],"names":{"1":"a"},"next":"2"}"#, Some("?page=2".into())),
        _ => page(r#"{"ids":[2],"names":{"2":"b"}}"#, None),
    };
    let joined = paged(json!({"paginate": true}), answer).await.served.text("{}").await;
    assert_eq!(joined, r#"{"ids":[1,2],"names":{"1":"a","2":"b"}}"#);
}
