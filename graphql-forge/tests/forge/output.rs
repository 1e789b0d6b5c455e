use mcpweave_fixture::GraphqlApi;

use super::support::{Folder, assert_has};

async fn output(reply: &str, settings: &str) -> String {
    let api = GraphqlApi::answering(reply).await;
    let query = "{ shop { list: orders { edges { node { id } } } } }";
    let folder =
        Folder::new(&api, "").with("t.yaml", format!("name: t\nquery: '{query}'\n{settings}"));
    folder.open().await.text("t", "{}").await
}

#[tokio::test]
async fn each_format_keeps_order_and_digits() {
    let reply = "{ \"data\": {\"z\": [{\"b\": \"x y\", \"a\": 9007199254740993}, {\"b\": \"\", \"a\": 2}]} }\n";
    let toon = "data:\n  z[2]{b,a}:\n    x y,9007199254740993\n    \"\",2";
    assert_eq!(output(reply, "").await, reply);
    assert_eq!(
        output(reply, "output: json").await,
        r#"{"data":{"z":[{"b":"x y","a":9007199254740993},{"b":"","a":2}]}}"#
    );
    assert_eq!(output(reply, "output: toon").await, toon);
    assert_eq!(output(reply, "output: auto").await, toon);

    let ragged = r#"{"data":{"a":{"b":{"c":[{"d":1},{"e":{"f":[{"g":2},3]}}]}}}}"#;
    assert_eq!(output(ragged, "output: auto").await, ragged);
    for format in ["json", "toon", "auto"] {
        assert_eq!(output("not json", &format!("output: {format}")).await, "not json");
    }
}

#[tokio::test]
async fn select_and_unwrap_make_a_connection_a_table() {
    let reply = r#"{"data":{"shop":{"list":{"edges":[{"node":{"id":1}},{"node":{"id":2}}]}}}}"#;
    for (settings, expected) in [
        ("select: shop.list.edges.node.id", "[1,2]"),
        ("select: data.shop.list.edges.node", r#"[{"id":1},{"id":2}]"#),
        ("unwrap: true", r#"{"data":{"shop":{"list":[{"id":1},{"id":2}]}}}"#),
        ("unwrap: true\nselect: shop.list.edges", r#"[{"id":1},{"id":2}]"#),
        ("unwrap: true\nselect: shop.list\noutput: auto", "[2]{id}:\n  1\n  2"),
    ] {
        assert_eq!(output(reply, settings).await, expected);
    }
    assert_eq!(output(r#"{"data":{"shop":null}}"#, "select: shop.list").await, "null");
}

#[tokio::test]
async fn unwrapping_loses_nothing() {
    for (connection, expected) in [
        (r#"{"edges":[]}"#, "[]"),
        (r#"{"nodes":[1e400]}"#, "[1e400]"),
        (r#"{"n":2,"edges":[{"node":null},null]}"#, r#"{"n":2,"nodes":[null,null]}"#),
        (r#"{"edges":[{"role":"a","node":{"id":1}}]}"#, r#"[{"id":1,"role":"a"}]"#),
        (r#"{"edges":[{"id":2,"node":{"id":1}}]}"#, r#"[{"id":2,"node":{"id":1}}]"#),
        (r#"{"edges":[{"node":{"k":{"edges":[{"node":1}]}}}]}"#, r#"[{"k":[1]}]"#),
        (r#"{"nodes":[1],"edges":[{"to":1}]}"#, r#"{"nodes":[1],"edges":[{"to":1}]}"#),
    ] {
        let reply = format!(r#"{{"data":{{"shop":{connection}}}}}"#);
        assert_eq!(output(&reply, "unwrap: true\nselect: shop").await, expected);
    }
}

#[tokio::test]
async fn there_is_nothing_to_select_from_a_page_that_is_not_graphql() {
    let api = GraphqlApi::answering("<html>Sign in</html>").await;
    let folder = Folder::new(&api, "").with("t.yaml", "name: t\nquery: '{ a }'\nselect: a");
    assert_has(&folder.open().await.error("t", "{}").await, &["no `data`", "Sign in"]);
}
