use mcpweave_fixture::eventually;

use super::support::{Folder, SHOP, Served, quiet_api};

async fn until_names(forge: &Served, wanted: &[&str]) {
    eventually(async || match forge.names() {
        names if names == wanted => Ok(()),
        names => Err(format!("{names:?}")),
    })
    .await;
}

#[tokio::test]
async fn tools_follow_their_files_and_the_schema() {
    let api = quiet_api().await;
    let folder = Folder::shop(&api, "").with("a.graphql", "{ ship }").with("n.graphql", "{ new }");
    let forge = folder.open().await;
    assert_eq!(forge.names(), ["a"]);

    folder.write("b.yaml", "name: b\nquery: '{ ship }'");
    std::fs::remove_file(folder.path().join("a.graphql")).unwrap();
    until_names(&forge, &["b"]).await;
    folder.write("shop.graphql", format!("{SHOP} extend type Query {{ new: Int }}"));
    until_names(&forge, &["b", "n"]).await;
}

#[tokio::test]
async fn new_settings_reach_the_next_call() {
    let (old, new) = (quiet_api().await, quiet_api().await);
    let folder = Folder::new(&old, "").with("a.graphql", "{ a }");
    let forge = folder.open().await;
    folder.write("forge.yaml", format!("url: {}", new.url()));
    folder.write("b.graphql", "{ b }");
    until_names(&forge, &["a", "b"]).await;
    eventually(async || {
        forge.text("a", "{}").await;
        new.requests().pop().ok_or_else(|| "the old API is still called".to_owned())
    })
    .await;
}
