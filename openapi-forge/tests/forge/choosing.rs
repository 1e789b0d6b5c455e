use serde_json::{Value, json};

use super::support::{Folder, Scene, spec};

const PATHS: &str = "paths:
  /pets:
    get: {operationId: pets/list, tags: [pets], summary: List pets, description: All of them.}
    head: {tags: [pets]}
    post: {operationId: create, tags: [pets, admin]}
    trace: {operationId: trace}
  /users/{id}:
    get: {operationId: pets_list, tags: [users], deprecated: true}
    put: {operationId: replace}
    patch: {operationId: change}
    delete: {operationId: remove}
";

async fn served(mut settings: Value) -> Vec<String> {
    settings["writes"] = settings["writes"].as_bool().unwrap_or(false).into();
    Scene::set(&spec(PATHS), settings).await.served.names()
}

#[tokio::test]
async fn writes_are_served_only_if_asked_for_or_named_exactly() {
    let reads = ["pets_list_2", "head_pets", "pets_list"];
    assert_eq!(served(json!({})).await, reads);
    assert_eq!(served(json!({"include_tools": ["*", "creat?"]})).await, reads);
    assert_eq!(served(json!({"include_tools": ["remove"]})).await[3..], ["remove"]);
    assert_eq!(served(json!({"writes": true})).await.len(), 7);
}

#[tokio::test]
async fn tags_and_paths_choose_operations_and_change_no_name() {
    let by_tag = json!({"writes": true, "include_tags": ["pet*"], "exclude_tags": ["admin"]});
    assert_eq!(served(by_tag).await, ["pets_list_2", "head_pets"]);
    assert_eq!(served(json!({"include_paths": ["/users/*"]})).await, ["pets_list"]);
    assert_eq!(served(json!({"exclude_paths": ["/pets"]})).await, ["pets_list"]);
}

#[tokio::test]
async fn a_filter_that_matches_nothing_is_reported() {
    let settings = json!({"exclude_tags": ["admn"], "include_paths": ["/pet"], "operations": [{"tool": "chang"}]});
    let expected = [
        "no path is named `/pet`; did you mean `/pets`?",
        "no tag is named `admn`; did you mean `admin`? It is left out for now",
        "`operations` names `chang`, which is no tool; did you mean `change`?",
    ];
    assert_eq!(Folder::with_spec(spec(PATHS)).findings(settings).await, expected);
}

#[tokio::test]
async fn descriptions_and_annotations_follow_from_the_operation() {
    let tools = Scene::quiet(&spec(PATHS)).await.served.tools();
    let tool = |name: &str| tools.iter().find(|tool| tool["name"] == name).unwrap();
    assert_eq!(tool("pets_list_2")["description"], "List pets\n\nAll of them.\n\nGET /pets");
    assert_eq!(tool("pets_list")["description"], "Deprecated.\n\nGET /users/{id}");
    let hints = |name| {
        json!(
            ["readOnlyHint", "destructiveHint", "idempotentHint"]
                .map(|it| &tool(name)["annotations"][it])
        )
    };
    assert_eq!(hints("head_pets"), json!([true, null, null]));
    assert_eq!(hints("create"), json!([false, null, false]));
    assert_eq!(hints("change"), json!([false, true, false]));
    assert_eq!(
        [hints("replace"), hints("remove")],
        [json!([false, true, true]), json!([false, true, true])]
    );
}
