//! Reads every page of the dashboard that a link leads to, for the test of secrets.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};

use mcpweave_fixture::{DEADLINE, open};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};

/// Runs `ui --json`, and returns each page by its path, followed by the admin API's reply at that path.
pub(super) async fn pages(ui: Command, token: &str) -> BTreeMap<String, String> {
    let mut ui = tokio::process::Command::from(ui);
    let mut ui =
        ui.stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(ui.stdout.take().unwrap()).lines();
    let line = tokio::time::timeout(DEADLINE, lines.next_line()).await.unwrap().unwrap().unwrap();
    let printed: Value = serde_json::from_str(&line).unwrap();
    let origin = printed["url"].as_str().unwrap().split("/ui").next().unwrap();
    let get = async |path: &str| {
        let (url, token) = (format!("{origin}{path}"), format!("Bearer {token}"));
        open("GET", &url, &[("authorization", &token)], "").await.text().await
    };

    let (mut pages, mut unread) = (BTreeMap::new(), vec!["/ui".to_owned()]);
    while let Some(path) = unread.pop() {
        if pages.contains_key(&path) {
            continue;
        }
        let page = get(&path).await;
        let links = page.split("href=\"").skip(1).filter_map(|it| it.split(['"', '?', '#']).next());
        unread.extend(links.filter(|it| it.starts_with("/ui/")).map(String::from));
        let reply = get(&path.replacen("/ui", "/api/v1", 1)).await;
        pages.insert(path, page + &reply);
    }
    pages
}
