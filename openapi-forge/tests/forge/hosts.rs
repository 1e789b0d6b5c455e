//! A spec that changes must not send calls, credentials or fetches to a new place.

use std::sync::{Arc, Mutex};

use mcpweave_fixture::{ApiReply, RestApi, RestRequest};
use mcpweave_openapi_forge::OpenApiConnector;
use mcpweave_registry_core::{ServiceId, storage::MemoryStore};
use serde_json::json;

use super::support::{Folder, Served, assert_has, entry, one};

fn naming(api: &RestApi) -> String {
    format!("{}servers: [{{url: '{}'}}]", one("get /pets", ""), api.url())
}

fn remembering() -> OpenApiConnector {
    OpenApiConnector::default().known_hosts(Arc::new(MemoryStore::default()))
}

/// Serves whatever the returned text is at the time. `None` demands a key.
async fn spec_server(text: String) -> (RestApi, Arc<Mutex<Option<String>>>) {
    let current = Arc::new(Mutex::new(Some(text)));
    let served = current.clone();
    let answer = move |_: &RestRequest, _| {
        served.lock().unwrap().as_ref().map_or(ApiReply::status(401, ""), ApiReply::ok)
    };
    (RestApi::start(answer).await, current)
}

#[tokio::test]
async fn a_new_host_is_refused_until_the_user_names_it() {
    let (first, second) = (RestApi::answering("1").await, RestApi::answering("2").await);
    let (server, text) = spec_server(naming(&first)).await;
    let mut settings = json!({"openapi": server.url(), "headers": {"X-Key": "secret"}});
    let connector = remembering();
    assert_eq!(Served::open(&connector, &entry(&settings)).await.unwrap().text("{}").await, "1");
    assert_eq!(first.last().header("x-key"), Some("secret"));

    *text.lock().unwrap() = Some(naming(&second));
    settings["headers"]["X-Key"] = "rotated".into();
    let failure = Served::open(&connector, &entry(&settings)).await.err().unwrap();
    assert_has(
        &failure,
        &[&format!("now names the host {} in place of {}", second.url(), first.url())],
    );

    *text.lock().unwrap() = None;
    let failure = Served::open(&connector, &entry(&settings)).await.err().unwrap();
    assert_has(&failure, &["HTTP 401", "credentials go only to the API's host"]);
    assert!(
        server.requests().iter().all(|it| it.header("x-key").is_none())
            && second.requests().is_empty()
    );

    *text.lock().unwrap() = Some(naming(&first));
    settings["base_url"] = second.url().into();
    assert_eq!(Served::open(&connector, &entry(&settings)).await.unwrap().text("{}").await, "2");
}

#[tokio::test]
async fn a_local_spec_may_move_only_while_there_are_no_credentials() {
    let (first, second) = (RestApi::answering("1").await, RestApi::answering("2").await);
    let (connector, keyed) = (remembering(), json!({"forward_headers": ["Authorization"]}));
    let folder = Folder::with_spec(naming(&first));
    for settings in [json!({}), keyed.clone()] {
        Served::open(&connector, &folder.entry(settings)).await.unwrap();
    }
    let folder = folder.with("spec", naming(&second));
    assert_eq!(
        Served::open(&connector, &folder.entry(json!({}))).await.unwrap().text("{}").await,
        "2"
    );
    assert_has(
        &Served::open(&connector, &folder.entry(keyed)).await.err().unwrap(),
        &["now names the host"],
    );
}

#[tokio::test]
async fn an_operation_on_another_host_gets_no_credentials() {
    let (main, other) = (RestApi::answering("1").await, RestApi::answering("2").await);
    let own = one("get /pets", &format!("servers: [{{url: '{}'}}]", other.url()));
    let folder = Folder::with_spec(format!("{own}servers: [{{url: '{}'}}]", main.url()));
    let served =
        Served::open(&remembering(), &folder.entry(json!({"headers": {"X-Key": "secret"}})))
            .await
            .unwrap();
    assert_has(&served.error("{}").await, &["on another host than the API", other.url()]);
    assert!(other.requests().is_empty());
}

#[tokio::test]
async fn a_spec_at_a_url_refers_only_to_its_own_server() {
    let elsewhere = RestApi::answering("{}").await;
    let paths = json!({
        "/near": {"$ref": "parts/near.json"},
        "/far": {"$ref": format!("{}/far.json", elsewhere.url())},
        "/file": {"$ref": "file:///far.json"},
        "/action": {"$ref": "/delete-everything"},
    });
    let answer = move |request: &RestRequest, _| match (&*request.line, request.header("x-key")) {
        (_, None) => ApiReply::status(401, ""),
        ("GET /v1/spec", _) => {
            ApiReply::ok(json!({"openapi": "3.1.0", "servers": [{"url": "."}], "paths": paths}))
        }
        _ => ApiReply::ok(r#"{"get": {"operationId": "op"}}"#),
    };
    let server = RestApi::start(answer).await;
    let settings =
        json!({"openapi": format!("{}/v1/spec", server.url()), "headers": {"X-Key": "secret"}});
    let served = Served::open(&remembering(), &entry(&settings)).await.unwrap();
    assert_eq!(served.names(), ["op"]);
    served.text("{}").await;
    let lines: Vec<_> = server.requests().into_iter().map(|request| request.line).collect();
    assert_eq!(lines, ["GET /v1/spec", "GET /v1/spec", "GET /v1/parts/near.json", "GET /v1/near"]);
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn a_redirect_to_another_host_is_shown_and_not_followed() {
    let elsewhere = RestApi::answering("{}").await;
    let target = format!("{}/file", elsewhere.url());
    let location = vec![("location", target.clone())];
    let api =
        RestApi::start(move |_, _| ApiReply::Http(302, location.clone(), String::new())).await;
    let failure =
        Served::open(&remembering(), &entry(&json!({"openapi": api.url()}))).await.err().unwrap();
    assert_has(&failure, &["HTTP 302", &target]);
    let folder = Folder::with_spec(naming(&api));
    let served = Served::open(&remembering(), &folder.entry(json!({}))).await.unwrap();
    assert_has(&served.error("{}").await, &["HTTP 302", &target]);
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn a_specs_server_gets_no_credentials_for_a_403_or_in_a_dry_run() {
    let (api, forbidding) =
        (RestApi::answering("1").await, RestApi::start(|_, _| ApiReply::status(403, "")).await);
    let keyed =
        |server: &RestApi| entry(&json!({"openapi": server.url(), "headers": {"X-Key": "secret"}}));
    let (connector, (server, text)) = (remembering(), spec_server(naming(&api)).await);
    assert!(Served::open(&connector, &keyed(&forbidding)).await.is_err());
    Served::open(&connector, &keyed(&server)).await.unwrap();
    *text.lock().unwrap() = None;
    assert!(connector.inspect(&ServiceId::global("api"), &keyed(&server), true).await.is_err());
    assert!(
        [forbidding.requests(), server.requests()]
            .concat()
            .iter()
            .all(|it| it.header("x-key").is_none())
    );
}

#[tokio::test]
async fn one_operations_server_is_not_that_of_the_others() {
    let api = RestApi::answering("1").await;
    let own = format!(
        "  /files: {{get: {{operationId: files, servers: [{{url: '{}/v2'}}]}}}}",
        api.url()
    );
    let folder = Folder::with_spec(one("get /pets", "") + &own);
    let served = Served::open(&remembering(), &folder.entry(json!({}))).await.unwrap();
    assert_has(&served.error("{}").await, &["names no server for it"]);
    assert_eq!(served.tools()[1]["description"], "GET /v2/files");
    assert_has(
        &folder.findings(json!({})).await.concat(),
        &["`files` (GET /files) is sent to `base_url`"],
    );
}
