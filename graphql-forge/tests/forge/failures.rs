use mcpweave_fixture::{ApiReply, GraphqlApi};

use super::support::{Folder, assert_has, quiet_api};

fn folder(api: &GraphqlApi, settings: &str) -> Folder {
    Folder::new(api, settings).with("t.graphql", "query read { a } mutation write { b }")
}

#[tokio::test]
async fn a_failure_is_an_error_with_its_messages_and_data_in_every_format() {
    let partial =
        r#"{"data": {"a": {"name": "kept"}}, "errors": [{"message": "denied", "path": ["a", 0]}]}"#;
    for (status, body, words) in [
        (200, partial, &["denied", "kept"][..]),
        (200, r#"{"errors": ["only words"]}"#, &["only words"]),
        (400, r#"{"errors": [{"message": "bad query"}]}"#, &["HTTP 400", "bad query"]),
        (500, "<html><h1>Oops</h1></html>", &["HTTP 500", "Oops"]),
        (502, "", &["HTTP 502"]),
        (200, "", &["no `data`"]),
    ] {
        let api = GraphqlApi::start(move |_, _| ApiReply::status(status, body)).await;
        for setting in
            ["output: raw", "output: json", "output: toon", "output: auto", "select: a.id"]
        {
            let tool = format!("name: t\nquery: '{{ a {{ id name }} }}'\n{setting}");
            let forge = Folder::new(&api, "").with("t.yaml", tool).open().await;
            assert_has(&forge.error("t", "{}").await, words);
        }
    }
    let api = GraphqlApi::answering(r#"{"data": {"errors": [1]}, "errors": [ ]}"#).await;
    folder(&api, "").open().await.text("read", "{}").await;
}

#[tokio::test]
async fn a_hung_api_and_an_oversized_reply_name_their_limits() {
    let api = GraphqlApi::start(|_, _| ApiReply::Hang).await;
    let forge = folder(&api, "timeout: 20ms").open().await;
    assert_has(&forge.error("read", "{}").await, &["within 20ms", "`timeout`"]);
    assert_has(&forge.error("write", "{}").await, &["may have had its effect"]);

    let replies = |_: &_, nth| match nth {
        0 => ApiReply::ok("x".repeat(1_000)),
        1 => ApiReply::ok("x".repeat(1_001)),
        _ => ApiReply::Endless,
    };
    let api = GraphqlApi::start(replies).await;
    let forge = folder(&api, "max_reply_bytes: 1000").open().await;
    assert_eq!(forge.text("read", "{}").await.len(), 1_000);
    for _ in 0..2 {
        assert_has(&forge.error("read", "{}").await, &["1000 bytes", "`max_reply_bytes`"]);
    }
    assert_has(&forge.error("write", "{}").await, &["1000 bytes", "may have had its effect"]);
}

#[tokio::test]
async fn only_a_query_is_retried_and_only_when_the_api_says_when() {
    let past = "Sun, 06 Nov 1994 08:49:37 GMT";
    for (tool, status, wait, requests) in [
        ("read", 429, Some("0"), 3),
        ("read", 503, Some(past), 3),
        ("read", 429, Some("3600"), 1),
        ("read", 429, None, 1),
        ("read", 500, Some("0"), 1),
        ("write", 429, Some("0"), 1),
        ("write", 503, Some("0"), 1),
    ] {
        let headers = Vec::from_iter(wait.map(|wait| ("retry-after", wait.to_owned())));
        let api =
            GraphqlApi::start(move |_, _| ApiReply::Http(status, headers.clone(), "busy".into()))
                .await;
        let error = folder(&api, "").open().await.error(tool, "{}").await;
        assert_has(&error, &[&format!("HTTP {status}"), "busy"]);
        assert_eq!(api.requests().len(), requests, "{tool} {status} {wait:?}");
    }
    let api = GraphqlApi::start(|_, nth| match nth {
        0 => ApiReply::Http(429, vec![("retry-after", "0".into())], String::new()),
        _ => ApiReply::ok("{}"),
    })
    .await;
    assert_eq!(folder(&api, "").open().await.text("read", "{}").await, "{}");
}

#[tokio::test]
async fn credentials_follow_a_redirect_only_within_the_origin() {
    let elsewhere = quiet_api().await;
    let away = elsewhere.url().to_owned();
    let api = GraphqlApi::start(move |_, nth| match nth {
        0 => ApiReply::Http(308, vec![("location", "/graphql/".into())], String::new()),
        1 => ApiReply::ok("{}"),
        _ => ApiReply::Http(307, vec![("location", away.clone())], String::new()),
    })
    .await;
    let folder =
        folder(&api, "headers: {X-Key: '${file:key}-${FORGE_UNSET:-x}'}").with("key", "k\n");
    let forge = folder.open().await;
    forge.text("read", "{}").await;
    assert_eq!(api.last().header("x-key"), Some("k-x"));
    assert_has(&forge.error("read", "{}").await, &["HTTP 307", "`url`"]);
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn a_refusal_is_cut_short_and_quotes_no_credential() {
    let body = format!(r#"{{"message": "bad key open-sesame", "trace": "{}"}}"#, "x".repeat(9_000));
    let api = GraphqlApi::start(move |_, _| ApiReply::status(403, &body)).await;
    let forge = folder(&api, "headers: {Authorization: Key open-sesame}").open().await;
    let error = forge.error("read", "{}").await;
    assert_has(&error, &["HTTP 403", "bad key ********"]);
    assert!(error.len() < 3_000);
}

#[tokio::test]
async fn headers_copied_from_a_browser_do_not_garble_the_exchange() {
    let api = quiet_api().await;
    let forge = folder(&api, "headers: {Accept-Encoding: br, Content-Length: 2}").open().await;
    forge.text("read", "{}").await;
    assert_eq!(api.last().header("accept-encoding"), Some("gzip"));
    assert_eq!(api.last().string("/query").unwrap(), "query read { a }");
}
