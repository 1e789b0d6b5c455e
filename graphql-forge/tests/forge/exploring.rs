use serde_json::json;

use super::support::{Folder, Served, assert_has, quiet_api};

async fn refusal(forge: &Served, tool: &str, query: &str) -> String {
    forge.error(tool, &json!({"query": query}).to_string()).await
}

#[tokio::test]
async fn a_model_finds_a_field_reads_its_type_and_runs_a_query() {
    let api = quiet_api().await;
    let folder = Folder::shop(&api, "explore: true");
    let forge = folder.open().await;
    assert_eq!(forge.names(), ["search_schema", "describe_type", "query"]);

    let found = forge.text("search_schema", r#"{"query": "the emails of customers"}"#).await;
    assert!(
        found.starts_with("Customer.email: String\n  at query > customer > email\n"),
        "{found}"
    );
    assert!(
        !forge.text("search_schema", r#"{"query": "ship payload"}"#).await.contains("ShipPayload")
    );
    let described = forge.text("describe_type", r#"{"name": "[Span!]"}"#).await;
    assert_eq!(described, "input Span\n  from: Date! # The first day.\n  days: Int! = 7");
    assert_has(
        &forge.text("describe_type", r#"{"name": "Node"}"#).await,
        &["id: ID!", "... on Order"],
    );
    assert_has(
        &forge.error("describe_type", r#"{"name": "Costumer"}"#).await,
        &["did you mean `Customer`?"],
    );
    assert!(api.requests().is_empty());

    let query = "query ($key: Key!) { customer(key: $key) { email } }";
    let arguments = json!({"query": query, "variables": {"key": {"id": "7"}}});
    assert_eq!(forge.text("query", &arguments.to_string()).await, r#"{"data":{"ok":true}}"#);
    assert_eq!(api.last().string("/query").unwrap(), query);
    assert_eq!(api.last().string("/variables/key/id").unwrap(), "7");
}

#[tokio::test]
async fn an_invalid_operation_is_explained_and_not_sent() {
    let api = quiet_api().await;
    let folder = Folder::shop(&api, "explore: true");
    let forge = folder.open().await;
    for (query, cause) in [
        ("{ orders { totalCont } }", "did you mean `totalCount`?"),
        ("{ orders {", "line 1"),
        (
            "query ($id: ID!) { node(id: $id) { id } }",
            "in `variables`: missing required argument: id",
        ),
        (r#"{ search(text: "") { id } }"#, "it is a union, so write `... on Customer { … }`"),
        ("{ ...A } fragment A on Query { ...A }", "more than 500 fields"),
        ("subscription { forge }", "subscription"),
        ("mutation { ship(id: 1) { order { id } } }", "reading only"),
        ("query A { forge } mutation B { ship(id: 1) { order { id } } }", "exactly one operation"),
    ] {
        assert_has(&refusal(&forge, "query", query).await, &[cause]);
    }
    assert_eq!(refusal(&forge, "query", "{ orders { totalCont } }").await.lines().count(), 1);
    assert!(api.requests().is_empty());
}

#[tokio::test]
async fn depth_and_size_are_bounded_with_fragments_expanded() {
    let api = quiet_api().await;
    let folder = Folder::new(&api, "explore: true\nschema: s.graphql")
        .with("s.graphql", "type Query { q: Query, n: Int }");
    let forge = folder.open().await;
    let deep =
        |depth: usize| format!("{{ {}n{} }}", "q { ".repeat(depth - 1), " }".repeat(depth - 1));
    let wide = |fields: usize| {
        format!("{{ {} }}", (0..fields).map(|n| format!("a{n}: n ")).collect::<String>())
    };
    let long = |bytes: usize| format!("{{ n }}{}", " ".repeat(bytes - 5));
    for (within, over, cause) in [
        (deep(12), deep(13), "more than 12 fields deep"),
        (wide(500), wide(501), "more than 500 fields"),
        (long(16_384), long(16_385), "limit of 16 KiB"),
    ] {
        forge.text("query", &json!({"query": within}).to_string()).await;
        assert_has(&refusal(&forge, "query", &over).await, &[cause]);
    }
    let doubling = (0..60).map(|n| format!("fragment F{n} on Query {{ ...F{0} ...F{0} }}", n + 1));
    let bomb =
        format!("{{ ...F0 }} {} fragment F60 on Query {{ n }}", doubling.collect::<String>());
    assert_has(&refusal(&forge, "query", &bomb).await, &["more than 500 fields"]);
    assert_eq!(api.requests().len(), 3);
}

#[tokio::test]
async fn a_mutation_needs_writes_and_its_own_tool() {
    let api = quiet_api().await;
    let folder = Folder::shop(&api, "explore: writes");
    let (forge, mutation) = (folder.open().await, "mutation { ship(id: 1) { order { id } } }");
    assert_eq!(forge.tool("mutate")["annotations"]["readOnlyHint"], false);
    assert_has(&refusal(&forge, "query", mutation).await, &["use the tool `mutate`"]);
    assert_has(&forge.text("search_schema", r#"{"query": "ship"}"#).await, &["at mutation > ship"]);
    forge.text("mutate", &json!({"query": mutation}).to_string()).await;
    assert_eq!(api.requests().len(), 1);
}

#[tokio::test]
async fn a_tool_file_keeps_its_name_and_a_wrong_setting_is_an_error() {
    let api = quiet_api().await;
    let folder = Folder::shop(&api, "explore: true").with("query.graphql", "{ forge }");
    assert_has(&folder.findings().await.concat(), &["takes the name `query` from `explore`"]);
    assert_eq!(folder.open().await.names(), ["query", "search_schema", "describe_type"]);
    assert_has(
        &Folder::shop(&api, "explore: write").findings().await.concat(),
        &["error", "`writes`"],
    );
}
