use mcpweave_fixture::GraphqlApi;
use mcpweave_registry_core::{
    CallContext, CallError, Json, ListKind, Method, Object, Provider, Request,
};
use serde_json::{Value, json};

use super::support::{Folder, Served, assert_has, quiet_api};

fn folder(api: &GraphqlApi) -> Folder {
    let query = "query: 'query ($who: String!, $n: Int) { a(w: $who, n: $n) }'";
    Folder::new(api, "name: My Shop")
        .with("a.yaml", "name: all\nquery: '{ a }'\nresource: true\noutput: toon")
        .with("b.yaml", format!("name: one\n{query}\nresource: true"))
        .with("c.yaml", format!("name: file\n{query}\nresource: 'shop://{{n}}/{{+who}}.txt'"))
}

async fn read(forge: &Served, uri: &str) -> Result<Value, CallError> {
    let request = Request::new(Method::ReadResource, uri, Object::new());
    Ok(Json::from(&forge.0.request(request, &CallContext::new()).await?).to().unwrap())
}

#[tokio::test]
async fn a_query_is_a_resource_or_a_template_as_well_as_a_tool() {
    let api = quiet_api().await;
    let forge = folder(&api).open().await;
    assert_eq!(forge.names(), ["all", "one", "file"]);
    assert_eq!(
        forge.list(ListKind::Resources),
        [json!({"name": "all", "uri": "graphql://my-shop/all"})]
    );
    assert_eq!(
        forge.list(ListKind::ResourceTemplates)[0]["uriTemplate"],
        "graphql://my-shop/one/{who}{?n}"
    );

    let content = json!({"uri": "graphql://my-shop/all", "mimeType": "text/toon", "text": "data:\n  ok: true"});
    assert_eq!(
        read(&forge, "graphql://my-shop/all").await.unwrap(),
        json!({"contents": [content]})
    );
    for (uri, variables) in [
        ("graphql://my-shop/one/12", r#"{"who":"12"}"#),
        ("graphql://my-shop/one/a%2F%22%C3%A9?n=3", r#"{"who":"a/\"é","n":3}"#),
        ("shop://7/a/b.txt.txt", r#"{"who":"a/b.txt","n":7}"#),
    ] {
        read(&forge, uri).await.unwrap();
        assert_eq!(api.last().at("/variables"), Some(variables));
    }
}

#[tokio::test]
async fn a_read_that_fails_is_an_error() {
    let api = GraphqlApi::answering(r#"{"errors": [{"message": "denied"}]}"#).await;
    let forge = folder(&api).open().await;
    for (uri, words) in [
        ("graphql://my-shop/all", "denied"),
        ("graphql://my-shop/one/a?n=x", "n must be a whole number"),
        ("graphql://my-shop/one/a/b", "unknown resource"),
        ("graphql://my-shop/one/a?other=1", "unknown resource"),
        ("graphql://my-shop/allx", "unknown resource"),
    ] {
        assert_has(&read(&forge, uri).await.unwrap_err().to_string(), &[words]);
    }
}

#[tokio::test]
async fn what_may_write_is_never_a_resource() {
    let api = quiet_api().await;
    for (query, hint) in [("mutation { a }", true), ("{ a }", false)] {
        let tool = format!(
            "name: t\nquery: '{query}'\nresource: true\nannotations: {{readOnlyHint: {hint}}}"
        );
        assert_has(&Folder::new(&api, "").with("t.yaml", tool).findings().await[0], &["read-only"]);
    }
}

#[tokio::test]
async fn lists_and_objects_can_be_written_in_a_uri() {
    let api = quiet_api().await;
    let tool = "name: t\nresource: 'x://t{?l,n,s,j}'\n\
                query: 'query ($l: [String], $n: [Int], $s: String, $j: JSON) { a(l: $l, n: $n, s: $s, j: $j) }'";
    let forge = Folder::new(&api, "").with("t.yaml", tool).open().await;
    for (query, variables) in [
        ("l=a,b%2Cc&n=1&n=2&s=a,b", r#"{"l":["a","b,c"],"n":[1,2],"s":"a,b"}"#),
        ("n=%5B1,2%5D&j=%7B%22a%22%3A1%7D", r#"{"n":[1,2],"j":{"a":1}}"#),
        ("l=1&j=7", r#"{"l":["1"],"j":"7"}"#),
    ] {
        read(&forge, &format!("x://t?{query}")).await.unwrap();
        assert_eq!(api.last().at("/variables"), Some(variables));
    }
    assert_has(
        &read(&forge, "x://t?s=a&s=b").await.unwrap_err().to_string(),
        &["s must be a string"],
    );
}
