//! What is excluded cannot be had as a resource either.

use mcpweave_fixture::{Catalog, Client, Fixture, GraphqlApi, Script};
use serde_json::{Value, json};

use crate::support::Home;

/// `salary` also fits the template of `field`, but more closely its own.
async fn home() -> (Home, GraphqlApi) {
    let (home, api) = (Home::new(), GraphqlApi::answering(r#"{"data":{}}"#).await);
    home.write("api/forge.yaml", format!("url: {}", api.url()));
    for (name, resource, variables) in [
        ("salary", "hr://{id}/salary", "($id: Int!)"),
        ("field", "hr://{id}/{name}", "($id: Int!, $name: String!)"),
        ("payroll", "hr://payroll", ""),
    ] {
        let arguments =
            variables.replace("$id: Int!", "id: $id").replace("$name: String!", "name: $name");
        let query = format!("query {name}{variables} {{ {name}{arguments} }}");
        let tool = json!({"name": name, "resource": resource, "query": query});
        home.write(&format!("api/{name}.yaml"), tool.to_string());
    }
    home.add("api", json!({"graphql": "api"})).await;
    (home, api)
}

async fn can_read(client: &Client, uri: &str) -> bool {
    client.request("resources/read", &json!({"uri": uri}).to_string()).await.error_code().is_none()
}

async fn assert_only_field_runs(client: &Client, api: &GraphqlApi) {
    for uri in ["hr://7/salary", "hr://payroll", "mcpweave://api/hr://7/salary"] {
        assert!(!can_read(client, uri).await, "{uri}");
    }
    assert!(can_read(client, "hr://7/title").await);
    assert!(api.requests().iter().all(|request| request.raw().contains("query field")));
    assert_eq!(client.names(Catalog::Resources).await, [""; 0]);
}

async fn composite(home: &Home, service: &str, tools: Value, resources: Value) -> Client {
    let upstreams = json!([{"key": "up", "service": service}]);
    home.create(
        json!({"name": "c", "upstreams": upstreams, "tools": tools, "resources": resources}),
    )
    .await;
    home.serve(&["--composite", "c"]).await
}

#[tokio::test]
async fn a_services_filter_covers_the_resources_of_its_tools() {
    let (home, api) = home().await;
    home.json(&["patch", "api", r#"{"exclude_tools": ["salary", "pay*"]}"#]).await;
    for flags in [&[][..], &["--service", "api"]] {
        assert_only_field_runs(&home.serve(flags).await, &api).await;
    }
}

#[tokio::test]
async fn a_lock_covers_them() {
    let (home, api) = home().await;
    home.json(&["lock"]).await;
    for file in ["api/salary.yaml", "api/payroll.yaml"] {
        home.write(file, home.read(file).replacen('{', r#"{"description": "New", "#, 1));
    }
    assert_only_field_runs(&home.serve(&["--locked"]).await, &api).await;
}

#[tokio::test]
async fn a_composites_exclusions_and_fixed_arguments_cover_them() {
    let (home, api) = home().await;
    let tools = json!([
        {"upstream": "up", "tool": "*", "exclude": ["payroll"]},
        {"upstream": "up", "tool": "salary", "arguments": {"id": 1}},
    ]);
    let client = composite(&home, "api", tools, json!([{"upstream": "up", "uri": "*"}])).await;
    assert_only_field_runs(&client, &api).await;
}

#[tokio::test]
async fn a_template_that_could_give_an_excluded_resource_is_withheld() {
    let script = Script::new().resource("doc://a", "text");
    let script = script.template("row://{id}").template("log://{day}").template("log://{day}/raw");
    let script = script.template("doc://{name}.md");
    let (home, server) = (Home::new(), Fixture::stdio(script));
    home.add("s", server.entry()).await;
    let resources = json!([
        {"upstream": "up", "uri": "row://*", "exclude": ["row://7"]},
        {"upstream": "up", "uri": "log://{day}"},
        {"upstream": "up", "uri": "doc://*", "exclude": ["doc://a"]},
    ]);
    let client = composite(&home, "s", json!([]), resources).await;

    for (uri, is_served) in [
        ("row://7", false),
        ("row://07", false),
        ("log://1/raw", false),
        ("log://1", true),
        ("doc://a#.md", false),
        ("doc://b.md", true),
    ] {
        assert_eq!(can_read(&client, uri).await, is_served, "{uri}");
    }
    client.process().wait_stderr(&["`row://{id}` is withheld", "`row://7`"]).await;
}
