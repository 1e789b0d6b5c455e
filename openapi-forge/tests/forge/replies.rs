use mcpweave_fixture::{ApiReply, RestApi};
use mcpweave_registry_core::{CallContext, Json, Request};
use serde_json::{Value, json};

use super::support::{Folder, Scene, assert_has, one};

async fn answering(
    route: &str,
    settings: Value,
    answer: impl Fn(usize) -> ApiReply + Send + Sync + 'static,
) -> Scene {
    let api = RestApi::start(move |_, count| answer(count)).await;
    Scene::new(api, Folder::with_spec(one(route, "")), settings).await
}

async fn block(media_type: &'static str, body: &'static [u8]) -> Value {
    let scene =
        answering("get /a.bin", json!({}), move |_| ApiReply::typed(media_type, body)).await;
    let block = scene.served.call("op", "{}").await["content"][0].to_string();
    serde_json::from_str(&block.replace(scene.api.url(), "API")).unwrap()
}

#[tokio::test]
async fn text_pictures_and_files_come_back_as_such() {
    let text = |text: &str| json!({"type": "text", "text": text});
    assert_eq!(
        block("application/json", b"[ 123456789012345678901 ]").await,
        text("[ 123456789012345678901 ]")
    );
    assert_eq!(block("text/csv; charset=ISO-8859-1", b"caf\xe9").await, text("café"));
    assert_eq!(block("text/csv", b"caf\xe9").await["resource"]["blob"], "Y2Fm6Q==");
    assert_eq!(block("image/svg+xml", b"<svg/>").await, text("<svg/>"));
    assert_eq!(
        block("image/PNG; q=1", b"\x89P").await,
        json!({"type": "image", "data": "iVA=", "mimeType": "image/png"})
    );
    assert_eq!(block("audio/wav", b"\x89P").await["type"], "audio");
    let resource = json!({"uri": "API/a.bin", "mimeType": "application/pdf", "blob": "iVA="});
    assert_eq!(
        block("application/pdf", b"\x89P").await,
        json!({"type": "resource", "resource": resource})
    );
}

#[tokio::test]
async fn an_error_status_is_an_error_with_its_body() {
    let scene = answering("get /", json!({"select": "name"}), |_| {
        ApiReply::status(422, r#"{"why": "no"}"#)
    })
    .await;
    assert_eq!(
        scene.served.error("{}").await,
        "the API answered HTTP 422 Unprocessable Entity\n{\"why\": \"no\"}"
    );
}

#[tokio::test]
async fn a_reply_without_a_body_says_what_happened() {
    let made = |status| {
        move |_| ApiReply::Http(status, vec![("location", "/pets/7".into())], String::new())
    };
    for (status, text) in [
        (201, "HTTP 201 Created, and points to /pets/7"),
        (303, "HTTP 303 See Other, and points to /pets/7"),
    ] {
        let scene = answering("post /pets", json!({}), made(status)).await;
        assert_eq!((&*scene.served.text("{}").await, scene.api.requests().len()), (text, 1));
    }
    let headers = |_| {
        ApiReply::Http(
            200,
            vec![("etag", "v1".into()), ("set-cookie", "a=b".into())],
            String::new(),
        )
    };
    let text = answering("head /", json!({}), headers).await.served.text("{}").await;
    assert!(text.contains(r#""etag":"v1""#) && !text.contains("cookie"), "{text}");
}

#[tokio::test]
async fn only_a_read_is_sent_again_to_a_busy_api() {
    let busy_once = |count| {
        ApiReply::Http(
            if count == 0 { 429 } else { 200 },
            vec![("retry-after", "0".into())],
            "ok".into(),
        )
    };
    assert_eq!(answering("get /", json!({}), busy_once).await.served.text("{}").await, "ok");
    let scene = answering("put /", json!({}), busy_once).await;
    assert_has(&scene.served.error("{}").await, &["HTTP 429", "a wait of 0 s"]);
    assert_eq!(scene.api.requests().len(), 1);
}

#[tokio::test]
async fn a_reply_over_the_limit_is_refused_and_a_write_says_that_it_may_have_run() {
    let reply =
        |count| if count == 0 { ApiReply::ok("x".repeat(1_000)) } else { ApiReply::Endless };
    let scene = answering("post /", json!({"max_reply_bytes": 1_000}), reply).await;
    assert_eq!(scene.served.text("{}").await.len(), 1_000);
    assert_has(
        &scene.served.error("{}").await,
        &["larger than 1000 bytes", "may have had its effect"],
    );
}

#[tokio::test]
async fn results_are_selected_formatted_and_cut_and_a_program_gets_json() {
    let rows = |_| {
        ApiReply::ok(r#"{"total": 2, "items": [{"id": 1, "name": "a"}, {"id": 2, "name": "b"}]}"#)
    };
    let settings = json!({"output": "toon", "select": "total", "operations": [{"tool": "o*", "select": "items"}]});
    let scene = answering("get /", settings, rows).await;
    assert_eq!(scene.served.text("{}").await, "[2]{id,name}:\n  1,a\n  2,b");
    let mut request = Request::call_tool("op", Json::parse("{}").unwrap());
    request.wants_data = true;
    let result = scene.served.request(request, &CallContext::new()).await;
    assert_eq!(result["content"][0]["text"], r#"[{"id":1,"name":"a"},{"id":2,"name":"b"}]"#);

    let result =
        answering("get /", json!({"max_bytes": 40}), rows).await.served.call("op", "{}").await;
    assert_has(result["_meta"]["mcpweave/incomplete"].as_str().unwrap(), &["the limit is 40"]);
}
