use std::fs;

use mcpweave_graphql_forge::{Existing, ForgeError, ForgeOptions, scaffold};

use super::support::{Folder, assert_has, quiet_api};

async fn write(
    folder: &Folder,
    fields: &[&str],
    existing: Existing,
) -> Result<Vec<String>, ForgeError> {
    let fields: Vec<_> = fields.iter().map(ToString::to_string).collect();
    let paths = scaffold(folder.path(), &fields, existing, &ForgeOptions::default()).await?;
    Ok(paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect())
}

#[tokio::test]
async fn every_kind_of_field_gets_a_small_valid_tool() {
    let api = quiet_api().await;
    let folder = Folder::shop(&api, "");
    let fields =
        ["customer", "orders", "Mutation.ship", "search", "node", "forge", "query.ship", "node"];
    let files = write(&folder, &fields, Existing::Refuse).await.unwrap();

    assert_eq!(folder.findings().await, [""; 0]);
    let forge = folder.open().await;
    assert_eq!(
        forge.names(),
        ["customer", "forge", "node", "orders", "search", "ship", "ship_mutation"]
    );
    assert_eq!(forge.tool("ship_mutation").get("annotations"), None);
    assert_eq!(
        files[0],
        r#"name: "customer"
description: "Finds a customer."
query: |
  query customer($key: Key!) {
    customer(key: $key) {
      id
      name
      email
      age
      vip
    }
  }
annotations:
  readOnlyHint: true
output: auto
"#
    );
    let words = |file: &str| file.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has(
        &words(&files[1]),
        &[
            "($first: Int = 20, $after: String, $states: [State!], ",
            "{ totalCount pageInfo { hasNextPage endCursor } edges { node { id name state total } } }",
        ],
    );
    assert_has(&words(&files[2]), &["ship(id: $id) { order { id name state total } }"]);
    assert_has(&words(&files[3]), &["... on Order { id state total }"]);
}

#[tokio::test]
async fn nothing_is_written_unless_all_can_be() {
    let api = quiet_api().await;
    let folder = Folder::shop(&api, "").with("node.yaml", "mine");
    let unknown = write(&folder, &["orders", "custmer"], Existing::Refuse).await.unwrap_err();
    assert_has(&unknown.to_string(), &["did you mean `customer`?"]);
    let exists = write(&folder, &["orders", "node"], Existing::Refuse).await.unwrap_err();
    assert!(matches!(exists, ForgeError::Exists(path) if path.ends_with("node.yaml")));
    assert!(!folder.path().join("orders.yaml").exists());
    assert_has(&write(&folder, &["node"], Existing::Overwrite).await.unwrap()[0], &["__typename"]);

    let bare = write(&Folder::new(&api, ""), &["node"], Existing::Refuse).await.unwrap_err();
    assert_has(&bare.to_string(), &["set `schema`"]);
}

#[tokio::test]
async fn what_a_wrapper_holds_is_selected() {
    let schema = "type Query { page: Page }
        type Page { total: Int, page: Int, pages: Int, size: Int, data: [Entity] }
        type Entity { id: ID, attributes: Article }
        type Article { title: String, related: Entity }";
    let folder = Folder::new(&quiet_api().await, "schema: s.graphql").with("s.graphql", schema);
    let file = write(&folder, &["page"], Existing::Refuse).await.unwrap().concat();
    let words = file.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has(&words, &["size data { id attributes { title } } }"]);
}
