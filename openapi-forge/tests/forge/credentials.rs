use mcpweave_fixture::{ApiReply, RestApi};
use serde_json::json;

use super::support::{Folder, Scene, assert_has, one};

const KEY: &str = "k3y-0123456789";

/// A spec whose operation needs `scheme`, and also declares the key as a parameter.
fn secured(scheme: &str) -> String {
    let operation = one(
        "get /",
        "security: [{main: []}], parameters: [{name: key, in: query}, {name: key, in: cookie}]",
    );
    format!("{operation}components: {{securitySchemes: {{main: {scheme}}}}}")
}

fn key_in(part: &str) -> String {
    secured(&format!("{{type: apiKey, in: {part}, name: key}}"))
}

#[tokio::test]
async fn a_key_goes_where_its_scheme_says_and_is_no_argument() {
    let mut ways = vec![json!({"headers": {"key": KEY}}), json!({"headers": {"main": KEY}})];
    ways.extend(cfg!(unix).then(|| json!({"token_command": format!("echo {KEY}")})));
    for settings in ways {
        for (part, place, arguments) in [("query", 0, 1), ("header", 1, 2), ("cookie", 2, 1)] {
            let scene = Scene::set(&key_in(part), settings.clone()).await;
            let sent = scene.sent("{}").await;
            let cookie = sent.header("cookie").and_then(|it| it.strip_prefix("key="));
            let mut expected = [None; 5];
            expected[place] = Some(KEY);
            let found = [
                sent.line.strip_prefix("GET /?key="),
                sent.header("key"),
                cookie,
                sent.header("main"),
                sent.header("authorization"),
            ];
            assert_eq!(found, expected, "{settings} in {part}");
            assert_eq!(scene.schema()["properties"].as_object().unwrap().len(), arguments);
            assert_eq!(scene.folder.findings(settings.clone()).await, [""; 0]);
        }
    }
}

#[tokio::test]
async fn a_password_or_token_under_its_schemes_name_is_written_for_it() {
    for (scheme, given, sent) in
        [("basic", "ada:pw", "Basic YWRhOnB3"), ("bearer", "abc", "Bearer abc")]
    {
        let spec = secured(&format!("{{type: http, scheme: {scheme}}}"));
        for headers in [json!({"main": given}), json!({"Authorization": sent})] {
            let scene = Scene::set(&spec, json!({"headers": headers})).await;
            assert_eq!(scene.sent("{}").await.header("authorization"), Some(sent));
        }
    }
}

#[tokio::test]
async fn a_missing_credential_is_named_by_check_and_by_a_refused_call() {
    let api = RestApi::start(|_, _| ApiReply::status(401, "")).await;
    let scene = Scene::new(api, Folder::with_spec(key_in("header")), json!({})).await;
    let expected = r#"`op` needs the header `key` (the scheme `main`), which is missing; add `"key": "${KEY}"` to `headers`"#;
    assert_eq!(scene.folder.findings(json!({})).await, [expected]);
    assert_has(&scene.served.error("{}").await, &["HTTP 401", "it needs the header `key`"]);
    assert_eq!(scene.folder.findings(json!({"forward_headers": ["Key"]})).await, [""; 0]);
    let optional = Folder::with_spec(key_in("header").replace("[{main: []}]", "[{main: []}, {}]"));
    assert_eq!(optional.findings(json!({})).await, [""; 0]);
}

#[tokio::test]
async fn a_key_that_the_api_repeats_is_masked_and_other_headers_are_not() {
    let echo = |request: &mcpweave_fixture::RestRequest, count| {
        let body = json!({"next": request.line, "version": request.header("x-version")});
        ApiReply::status(if count == 0 { 200 } else { 400 }, body)
    };
    let settings = json!({"headers": {"key": KEY, "X-Version": "2022-11-28"}});
    let scene =
        Scene::new(RestApi::start(echo).await, Folder::with_spec(key_in("query")), settings).await;
    for text in [scene.served.text("{}").await, scene.served.error("{}").await] {
        assert!(
            text.contains("/?key=*") && text.contains("2022-11-28") && !text.contains(KEY),
            "{text}"
        );
    }
}

#[tokio::test]
async fn a_cookie_that_one_call_got_is_not_sent_with_the_next() {
    let api = RestApi::start(|_, _| {
        ApiReply::Http(200, vec![("set-cookie", "session=ada".into())], "ok".into())
    })
    .await;
    let scene = Scene::new(api, Folder::with_spec(one("get /login", "")), json!({})).await;
    scene.sent("{}").await;
    assert_eq!(scene.sent("{}").await.header("cookie"), None);
}

#[cfg(unix)]
#[tokio::test]
async fn a_refused_token_is_renewed_once_and_the_body_is_sent_again() {
    let answer = |request: &mcpweave_fixture::RestRequest, _| match request.header("authorization")
    {
        Some("Bearer 2") => ApiReply::ok(request.text()),
        _ => ApiReply::status(401, ""),
    };
    let folder = Folder::with_spec(one("post /", "requestBody: {content: {application/json: {}}}"));
    let settings =
        json!({"token_command": "echo >> runs; grep -c '' runs", "base_dir": folder.path()});
    let scene = Scene::new(RestApi::start(answer).await, folder, settings).await;
    assert_eq!(scene.served.text(r#"{"body": [1]}"#).await, "[1]");
    assert_eq!(scene.api.requests().len(), 2);
}

#[cfg(unix)]
#[tokio::test]
async fn each_operation_gets_the_credential_of_its_own_scheme() {
    let spec = super::support::spec(
        "paths:
  /basic: {get: {operationId: basic, security: [{password: []}]}}
  /bearer: {get: {operationId: bearer, security: [{token: []}]}}
components: {securitySchemes: {password: {type: http, scheme: basic}, token: {type: oauth2}}}",
    );
    let password = json!({"password": "ada:pw"});
    for settings in [
        json!({"headers": {"password": "ada:pw", "Authorization": "Bearer t"}}),
        json!({"headers": {"password": "ada:pw", "token": "t"}}),
        json!({"headers": password, "token_command": "echo t"}),
    ] {
        let scene = Scene::set(&spec, settings).await;
        for (tool, sent) in [("basic", "Basic YWRhOnB3"), ("bearer", "Bearer t")] {
            scene.served.call(tool, "{}").await;
            assert_eq!(scene.api.last().header("authorization"), Some(sent));
        }
    }
    let findings = Folder::with_spec(spec).findings(json!({"headers": password})).await;
    assert_has(&findings.concat(), &["`bearer` needs a bearer token"]);
}
