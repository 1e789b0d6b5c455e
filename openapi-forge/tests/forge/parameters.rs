use percent_encoding::percent_decode_str;
use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};
use serde_json::json;

use super::support::{Scene, assert_has, one, spec};

const VALUES: [&str; 3] = [r#""blue""#, r#"["blue", "black"]"#, r#"{"R": 100, "G": 200}"#];

#[tokio::test]
async fn every_style_is_written_as_the_specification_shows() {
    let cases = [
        ("path", "simple", false, ["/blue", "/blue,black", "/R,100,G,200"]),
        ("path", "simple", true, ["/blue", "/blue,black", "/R=100,G=200"]),
        ("path", "label", false, ["/.blue", "/.blue,black", "/.R,100,G,200"]),
        ("path", "label", true, ["/.blue", "/.blue.black", "/.R=100.G=200"]),
        ("path", "matrix", false, ["/;c=blue", "/;c=blue,black", "/;c=R,100,G,200"]),
        ("path", "matrix", true, ["/;c=blue", "/;c=blue;c=black", "/;R=100;G=200"]),
        ("query", "form", false, ["/?c=blue", "/?c=blue,black", "/?c=R,100,G,200"]),
        ("query", "form", true, ["/?c=blue", "/?c=blue&c=black", "/?R=100&G=200"]),
        (
            "query",
            "spaceDelimited",
            false,
            ["/?c=blue", "/?c=blue%20black", "/?c=R%20100%20G%20200"],
        ),
        (
            "query",
            "pipeDelimited",
            false,
            ["/?c=blue", "/?c=blue%7Cblack", "/?c=R%7C100%7CG%7C200"],
        ),
        (
            "query",
            "deepObject",
            true,
            ["/?c=blue", "/?c%5B%5D=blue&c%5B%5D=black", "/?c%5BR%5D=100&c%5BG%5D=200"],
        ),
        ("header", "simple", false, ["blue", "blue,black", "R,100,G,200"]),
        ("header", "simple", true, ["blue", "blue,black", "R=100,G=200"]),
        ("cookie", "form", false, ["c=blue", "c=blue,black", "c=R,100,G,200"]),
        ("cookie", "form", true, ["c=blue", "c=blue; c=black", "R=100; G=200"]),
    ];
    for (part, style, explode, expected) in cases {
        let parameter = format!(
            "parameters: [{{name: c, in: {part}, style: {style}, explode: {explode}, schema: {{}}}}]"
        );
        let scene =
            Scene::quiet(&one(if part == "path" { "get /{c}" } else { "get /" }, &parameter)).await;
        for (value, expected) in VALUES.into_iter().zip(expected) {
            let sent = scene.sent(&format!(r#"{{"c": {value}}}"#)).await;
            let written = match part {
                "header" => sent.header("c").unwrap(),
                "cookie" => sent.header("cookie").unwrap(),
                _ => &sent.line["GET ".len()..],
            };
            assert_eq!(written, expected, "{part} {style} {explode}");
        }
    }
}

#[tokio::test]
async fn swagger_lists_follow_their_collection_format() {
    let list = |name: &str, format: &str| {
        format!("{{name: {name}, in: query, type: array, items: {{type: string}}{format}}}")
    };
    let formats =
        ["multi", "ssv", "tsv", "pipes"].map(|it| list(it, &format!(", collectionFormat: {it}")));
    let parameters = format!("{}, {}", list("plain", ""), formats.join(", "));
    let scene = Scene::quiet(&format!(
        "swagger: '2.0'\npaths: {{/: {{get: {{operationId: op, parameters: [{parameters}]}}}}}}"
    ))
    .await;
    let arguments =
        json!({"plain": [1, 2], "multi": [1, 2], "ssv": [1, 2], "tsv": [1, 2], "pipes": [1, 2]});
    let line = scene.sent(&arguments.to_string()).await.line;
    assert_eq!(line, "GET /?plain=1,2&multi=1&multi=2&ssv=1%202&tsv=1%092&pipes=1%7C2");
}

#[tokio::test]
async fn any_text_arrives_whole_in_its_own_place_or_is_refused() {
    let parameters = ["path", "query", "cookie"]
        .map(|it| format!("{{name: {it}, in: {it}, schema: {{type: string}}}}"));
    let scene =
        Scene::quiet(&one("get /a/{path}/b", &format!("parameters: [{}]", parameters.join(", "))))
            .await;
    let (texts, mut runner, mut arrived) =
        (r"[a./\\?#&=;%2e +é\r\n@:]{0,6}", TestRunner::deterministic(), 0);
    for _ in 0..200 {
        let text = texts.new_tree(&mut runner).unwrap().current();
        let result = scene
            .served
            .call("op", &json!({"path": text, "query": text, "cookie": text}).to_string())
            .await;
        if result["isError"] == true {
            assert!(text.is_empty() || text == "." || text.contains(".."), "{text:?}: {result}");
            continue;
        }
        let sent = scene.api.last();
        let (path, query) =
            sent.line.strip_prefix("GET /a/").unwrap().split_once("/b?query=").unwrap();
        for written in
            [path, query, sent.header("cookie").unwrap().strip_prefix("cookie=").unwrap()]
        {
            assert!(!written.contains(['/', '?', '#', '&', ';', '=', '+', ' ']), "{written}");
            assert_eq!(percent_decode_str(written).decode_utf8().unwrap(), text);
        }
        arrived += 1;
    }
    assert!(arrived > 100 && scene.api.requests().len() == arrived);
}

#[tokio::test]
async fn a_path_argument_cannot_lead_to_another_path_or_operation() {
    let paths = "paths:
  /users/{id}/keys: {get: {operationId: op}}
  /users/admin/keys: {get: {operationId: adminKeys, tags: [secret]}}
  /users/{id}.csv/keys: {get: {operationId: csvKeys, tags: [secret]}}
  /users/new/keys: {post: {operationId: newKeys}}";
    let scene = Scene::set(&spec(paths), json!({"exclude_tags": ["secret"]})).await;
    for id in ["", ".", "..", "../admin", r"a\..\b", "..;x"] {
        assert_has(
            &scene.refusal(&json!({"id": id}).to_string()).await,
            &["`id` would lead to another path"],
        );
    }
    assert_has(&scene.refusal(r#"{"id": "admin"}"#).await, &["another operation, `adminKeys`"]);
    assert_has(&scene.refusal(r#"{"id": "Admin"}"#).await, &["`adminKeys`"]);
    assert_has(&scene.refusal(r#"{"id": "5.csv"}"#).await, &["`csvKeys`"]);
    assert_eq!(scene.sent(r#"{"id": "new"}"#).await.line, "GET /users/new/keys");
    assert_eq!(scene.sent(r#"{"id": "%2e%2e"}"#).await.line, "GET /users/%252e%252e/keys");
    assert_eq!(scene.sent(r#"{"id": "v1...v2"}"#).await.line, "GET /users/v1...v2/keys");
}

#[tokio::test]
async fn an_object_or_list_cannot_spill_into_other_parameters() {
    let parameters = "parameters: [{name: owner, in: query}, {name: filter, in: query, schema: {type: object}},
      {name: deep, in: query, style: deepObject}, {name: 'deep[owner]', in: query}, {name: ids, in: query, explode: false}, {name: X-Note, in: header}]";
    let scene = Scene::quiet(&one("get /?version=2", parameters)).await;
    for key in ["owner", "Owner[]", "owner[0]", "version", "_method"] {
        assert_has(
            &scene.refusal(&json!({"filter": {key: 1}}).to_string()).await,
            &["is another parameter"],
        );
    }
    assert_has(&scene.refusal(r#"{"deep": {"a][b": 1}}"#).await, &["bracket"]);
    assert_has(&scene.refusal(r#"{"deep": {"owner": [1]}}"#).await, &["is another parameter"]);
    assert_has(&scene.refusal(r#"{"ids": ["a,b"]}"#).await, &["separates the items"]);
    assert_has(&scene.refusal(r#"{"X-Note": "a\r\nHost: b"}"#).await, &["line break"]);
    assert_eq!(
        scene.sent(r#"{"filter": {"a&b": "c=d"}}"#).await.line,
        "GET /?version=2&a%26b=c%3Dd"
    );
}

#[tokio::test]
async fn wrong_arguments_are_all_named_and_nothing_is_sent() {
    let parameters = "parameters: [{name: limit, in: query, schema: {type: integer}},
      {name: name, in: query, required: true, schema: {type: string}}, {name: on, in: query, schema: {type: boolean}}]";
    let scene = Scene::quiet(&one("get /", parameters)).await;
    let lines = "`limt` is not an argument; did you mean `limit`?\n`limit` must be an integer\n`name` is required\n`on` must be true or false";
    assert_eq!(scene.refusal(r#"{"limt": 1, "limit": 1.5, "on": "yes"}"#).await, lines);
    assert_eq!(scene.refusal(r#"{"name": {"a": 1}}"#).await, "`name` must be text");
    assert_eq!(scene.refusal(r#"{"name": "\ud800"}"#).await, "`name` is not valid Unicode");
    assert_eq!(
        scene.sent(r#"{"name": "", "limit": null, "on": false}"#).await.line,
        "GET /?name=&on=false"
    );
}

#[tokio::test]
async fn long_integers_keep_their_digits() {
    const LONG: &str = "123456789012345678901234567890";
    let keys = format!(
        "parameters: [{{name: id, in: path, schema: {{type: integer, maximum: {LONG}}}}}],
      requestBody: {{content: {{application/json: {{}}}}}}"
    );
    let scene = Scene::quiet(&one("put /{id}", &keys)).await;
    for id in [LONG.to_owned(), format!("\"{LONG}\"")] {
        let sent = scene.sent(&format!(r#"{{"id": {id}, "body": {{"n": {LONG}}}}}"#)).await;
        assert_eq!(
            (sent.text(), sent.line),
            (format!(r#"{{"n": {LONG}}}"#), format!("PUT /{LONG}"))
        );
    }
    let catalog = scene.served.0.catalog().borrow().clone();
    assert_has(&catalog.tool("op").unwrap().body().to_string(), &[LONG]);
}

#[tokio::test]
async fn names_are_made_safe_and_distinct_and_sent_as_the_api_spells_them() {
    let paths = "paths:
  /{id}:
    parameters: [{name: id, in: query, description: overridden}, {name: id, in: path}, {name: Host, in: header}]
    post:
      operationId: op
      parameters:
        - {name: 'page[size]', in: query}
        - {name: page_size, in: query}
        - {name: $filter, in: query, content: {application/json: {}}}
        - {name: id, in: query, description: own}
        - {name: body, in: query}
      requestBody: {content: {application/json: {}}}";
    let scene = Scene::quiet(&spec(paths)).await;
    let schema = scene.schema();
    let names: Vec<_> = schema["properties"].as_object().unwrap().keys().collect();
    assert_eq!(
        names,
        ["id_query", "id", "page_size_query", "page_size", "filter", "body_query", "body"]
    );
    assert_eq!(schema["properties"]["id_query"]["description"], "own");
    let arguments =
        r#"{"id": 1, "id_query": 2, "page_size_query": 3, "filter": {"a": 4}, "body_query": 5}"#;
    assert_eq!(
        scene.sent(arguments).await.line,
        "POST /1?id=2&page%5Bsize%5D=3&%24filter=%7B%22a%22%3A4%7D&body=5"
    );
    assert_has(&scene.refusal(r#"{"id": 1, "$filter": 2}"#).await, &["did you mean `filter`?"]);
}
