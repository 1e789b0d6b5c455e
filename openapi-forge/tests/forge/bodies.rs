use serde_json::json;

use super::support::{Scene, assert_has, one};

async fn posting(media_type: &str, media: &str) -> Scene {
    Scene::quiet(&one("post /", &format!("requestBody: {{content: {{'{media_type}': {media}}}}}")))
        .await
}

/// Returns the multipart body that `arguments` give, with `B` for its boundary.
async fn multipart(scene: &Scene, arguments: &str) -> String {
    let sent = scene.sent(arguments).await;
    let boundary = sent
        .header("content-type")
        .unwrap()
        .strip_prefix("multipart/form-data; boundary=")
        .unwrap();
    sent.text()
        .replace(boundary, "B")
        .replace("\r\n", "\n")
        .replace("Content-Disposition: form-data; ", "")
}

#[tokio::test]
async fn json_is_sent_under_the_specs_media_type() {
    let scene = posting("application/merge-patch+json", "{schema: {type: object}}").await;
    let sent = scene.sent(r#"{"body": {"a":null}}"#).await;
    assert_eq!(
        (sent.header("content-type"), &*sent.text()),
        (Some("application/merge-patch+json"), r#"{"a":null}"#)
    );
    assert_eq!(scene.refusal(r#"{"body": "{}"}"#).await, "`body` must be an object");
    assert_has(&scene.refusal(r#"{"title": "x"}"#).await, &["fields go in `body`"]);
    let sent = scene.sent("{}").await;
    assert_eq!((sent.header("content-type"), sent.header("content-length")), (None, Some("0")));
}

#[tokio::test]
async fn a_form_follows_its_encoding() {
    let encoding = "{encoding: {items: {style: deepObject}, csv: {explode: false}}}";
    let scene = posting("application/x-www-form-urlencoded", encoding).await;
    let body = json!({"a b": "c&d", "tags": [1, 2], "csv": [1, 2], "json": {"k": 1}, "items": [{"id": 7, "at": [8]}], "unset": null});
    let sent = scene.sent(&json!({"body": body}).to_string()).await.text();
    let expected =
        "a%20b=c%26d&tags=1&tags=2&csv=1,2&json=%7B%22k%22%3A1%7D&items[0][id]=7&items[0][at][]=8";
    assert_eq!(sent.replace("%5B", "[").replace("%5D", "]"), expected);
}

#[tokio::test]
async fn a_multipart_form_carries_files_from_the_arguments_only() {
    let media = "{schema: {allOf: [{properties: {files: {type: array, items: {type: string, format: binary}}}}]}}";
    let scene = posting("multipart/form-data", media).await;
    let files = ["aGk=", "data:image/png;name=a%22%0D%0A.png;base64,UE5H"];
    let body = json!({"body": {"files": files, "note": "@/etc/hostname", "about": {"a": 1}}});
    let expected = r#"--B
name="files"; filename="files"
Content-Type: application/octet-stream

hi
--B
name="files"; filename="a%22%0D%0A.png"
Content-Type: image/png

PNG
--B
name="note"

@/etc/hostname
--B
name="about"
Content-Type: application/json

{"a":1}
--B--
"#;
    assert_eq!(multipart(&scene, &body.to_string()).await, expected);
    let path = scene.folder.path().join("spec");
    for named in
        [format!("@{}", path.display()), format!("file://{}", path.display()), "./spec".into()]
    {
        let refusal = scene.refusal(&json!({"body": {"files": [named]}}).to_string()).await;
        assert_has(&refusal, &["`body.files` must be the file's content in base64"]);
    }
}

#[tokio::test]
async fn other_media_types_take_text_or_base64() {
    let scene = posting("application/xml", "{schema: {type: object}}").await;
    assert_eq!(scene.schema()["properties"]["body"]["type"], "string");
    assert_eq!(scene.sent(r#"{"body": "<a>é</a>"}"#).await.text(), "<a>é</a>");

    let scene = posting("image/*", "{schema: {type: string, format: binary}}").await;
    let sent = scene.sent(r#"{"body": "data:image/gif;base64,AP8="}"#).await;
    assert_eq!((sent.header("content-type"), &sent.body[..]), (Some("image/gif"), &[0, 255][..]));
}

#[tokio::test]
async fn swaggers_body_and_form_parameters_become_the_body() {
    let swagger = |parameters: &str| {
        format!(
            "swagger: '2.0'\npaths: {{/: {{post: {{operationId: op, parameters: [{parameters}]}}}}}}"
        )
    };
    let scene =
        Scene::quiet(&swagger("{name: pet, in: body, required: true, schema: {type: object}}"))
            .await;
    assert_eq!(
        scene.sent(r#"{"body": {"a":1}}"#).await.header("content-type"),
        Some("application/json")
    );
    assert_eq!(scene.refusal("{}").await, "`body` is required");

    let scene =
        Scene::quiet(&swagger("{name: ids, in: formData, type: array, required: true}")).await;
    assert_eq!(scene.schema()["properties"]["body"]["required"], json!(["ids"]));
    assert_eq!(scene.sent(r#"{"body": {"ids": [1, 2]}}"#).await.text(), "ids=1,2");

    let scene = Scene::quiet(&swagger("{name: photo, in: formData, type: file}")).await;
    assert_has(
        &multipart(&scene, r#"{"body": {"photo": "aGk="}}"#).await,
        &["filename=\"photo\"", "\n\nhi\n"],
    );
}

#[tokio::test]
async fn an_optional_file_is_a_file() {
    let media =
        "{schema: {properties: {f: {anyOf: [{type: string, format: binary}, {type: 'null'}]}}}}";
    let scene = posting("multipart/form-data", media).await;
    assert_has(
        &multipart(&scene, r#"{"body": {"f": "aGk="}}"#).await,
        &["filename=\"f\"", "\n\nhi\n"],
    );
}

#[tokio::test]
async fn a_form_cannot_change_the_method_or_grow_without_bound() {
    let scene = posting("application/x-www-form-urlencoded", "{}").await;
    let form = |key: &str, values: usize| json!({"body": {key: vec![0; values - 1]}}).to_string();
    assert_has(&scene.refusal(&form("_method", 2)).await, &["cannot have the field `_method`"]);
    assert_has(&scene.refusal(&form(&"k".repeat(257), 2)).await, &["cannot have the field"]);
    assert_eq!(scene.sent(&form(&"k".repeat(256), 2)).await.body.len(), 258);
    assert_eq!(scene.refusal(&form("k", 100_001)).await, "`body` has more than 100,000 values");
    assert_eq!(scene.sent(&form("k", 100_000)).await.body.len(), 99_999 * 4 - 1);
}
