use std::fs::File;

use mcpweave_fixture::RestApi;
use mcpweave_openapi_forge::OpenApiConnector;
use serde_json::json;

use super::support::{Folder, Scene, Served, assert_has, one, spec};

#[tokio::test]
async fn a_spec_gives_the_same_tools_however_it_is_saved() {
    let yaml = one(
        "get /{id}",
        "summary: Café, parameters: [{name: id, in: path, schema: {enum: [[1, 2]]}}]",
    );
    let parameters = json!([{"name": "id", "in": "path", "schema": {"enum": [[1, 2]]}}]);
    let operation = json!({"operationId": "op", "summary": "Café", "parameters": parameters});
    let json = format!("{:#}", json!({"openapi": "3.1.0", "paths": {"/{id}": {"get": operation}}}));
    let utf16 =
        |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let expected = Scene::quiet(&yaml).await.served.tools();
    for text in [&yaml, &json] {
        for bytes in [format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(), utf16(text)] {
            let scene =
                Scene::new(RestApi::answering("").await, Folder::with_spec(bytes), json!({})).await;
            assert_eq!(scene.served.tools(), expected);
        }
    }
}

#[tokio::test]
async fn what_is_not_a_spec_gets_a_message_with_the_cause() {
    for (content, cause) in [
        (&b""[..], "spec: the spec is empty"),
        (b"<!DOCTYPE html>", "the spec is a web page"),
        (b"{\"openapi\": \"3.0.0\",\n}", "not valid JSON: key must be a string at line 2"),
        (b"openapi: 3.0.0\npaths: [", "spec:2:"),
        (b"name: caf\xe9", "save it as UTF-8"),
        ("a:\u{a0}1\nb: 2".as_bytes(), "replace the no-break space"),
        (b"just text", "the spec has no keys"),
        (b"mcpServers: {}", "no `openapi` or `swagger` key"),
        (b"swagger: 1.2", "of version 1.2"),
    ] {
        assert_has(&Folder::with_spec(content).findings(json!({})).await.concat(), &[cause]);
    }
    let folder = Folder::with_spec("");
    File::create(folder.path().join("spec")).unwrap().set_len((128 << 20) + 1).unwrap();
    assert_eq!(
        folder.findings(json!({})).await,
        ["spec: the spec is larger than the limit of 128 MiB"]
    );
}

#[tokio::test]
async fn a_bad_operation_costs_only_itself_and_is_named() {
    let paths = "paths:
  /good: {get: {operationId: good, responses: {200: {$ref: '#/nowhere'}}}}
  /dangling: {get: {operationId: dangling, parameters: [{$ref: '#/components/parameters/gone'}]}}
  /loop: {get: {operationId: loop, parameters: [{$ref: '#/loop'}]}}
  /nameless: {get: {parameters: [{in: query}]}}
  /text: {get: text}
  /{open: {get: {operationId: open}}
loop: {$ref: '#/loop'}";
    let scene = Scene::quiet(&spec(paths)).await;
    assert_eq!(scene.served.names(), ["good"]);
    let expected = [
        "left out GET /text: a part is not an object",
        "left out `dangling` (GET /dangling): the `$ref` to `#/components/parameters/gone` leads nowhere",
        "left out `loop` (GET /loop): the `$ref` to `#/loop` leads only to itself",
        "left out `get_nameless` (GET /nameless): a parameter has no `name`",
        "left out `open` (GET /{open): its path has a `{` that is not closed",
    ];
    assert_eq!(scene.folder.findings(json!({})).await, expected);
}

#[tokio::test]
async fn references_reach_neighbouring_files_and_an_edit_of_one_is_served() {
    let folder = Folder::with_spec(spec("paths: {/pets: {$ref: 'paths/all pets.yaml'}}"))
        .with("paths/all pets.yaml", "get: {operationId: op, parameters: [{$ref: '../common.json#/a~1b/0'}]}")
        .with("common.json", r##"{"a/b": [{"name": "n", "in": "query", "schema": {"$ref": "#/N"}}], "N": {"type": "integer"}}"##);
    let scene = Scene::new(RestApi::answering("{}").await, folder, json!({})).await;
    assert_eq!(scene.schema()["properties"], json!({"n": {"type": "integer"}}));

    let _folder = scene.folder.with("paths/all pets.yaml", "get: {operationId: renamed}");
    scene.served.0.catalog().wait_for(|catalog| catalog.tool("renamed").is_some()).await.unwrap();
}

#[tokio::test]
async fn a_reference_cannot_name_any_file_or_address() {
    let elsewhere = RestApi::answering("{}").await;
    let mut folder =
        Folder::with_spec("").with(".keys/a.json", "{}").with("key.pem", "{}").with("a.json", "{}");
    let absolute = folder.path().join("a.json").display().to_string();
    for target in [
        ".keys/a.json",
        "key.pem",
        &absolute,
        &format!("file://{absolute}"),
        &format!("{}/a.json", elsewhere.url()),
    ] {
        folder = folder.with("spec", one("get /", &format!("parameters: [{{$ref: '{target}'}}]")));
        assert_has(
            &folder.findings(json!({})).await.concat(),
            &["left out `op`", "so it is not read"],
        );
    }
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn the_address_comes_from_the_specs_servers() {
    let api = RestApi::answering("{}").await;
    let host = api.url().strip_prefix("http://").unwrap();
    let paths = "paths: {/pets: {get: {operationId: op}}}";
    for (text, line) in [
        (
            spec(&format!(
                "servers: [{{url: 'http://{host}/{{v}}/', variables: {{v: {{default: 2}}}}}}]\n{paths}"
            )),
            "GET /2/pets",
        ),
        (
            format!("swagger: '2.0'\nhost: {host}\nbasePath: /api\nschemes: [http]\n{paths}"),
            "GET /api/pets",
        ),
        (one("get /pets", &format!("servers: [{{url: 'http://{host}/own'}}]")), "GET /own/pets"),
    ] {
        let folder = Folder::with_spec(text);
        Served::open(&OpenApiConnector::default(), &folder.entry(json!({})))
            .await
            .unwrap()
            .text("{}")
            .await;
        assert_eq!(api.last().line, line);
    }
    let folder = Folder::with_spec(spec(&format!("servers: [{{url: /v1}}]\n{paths}")));
    let failure =
        Served::open(&OpenApiConnector::default(), &folder.entry(json!({}))).await.err().unwrap();
    assert_has(&failure, &["`/v1`, is not a full URL; set `base_url`"]);
}
