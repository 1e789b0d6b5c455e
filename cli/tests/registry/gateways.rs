//! Running gateways follow the database, or their config file.

use mcpweave_fixture::{Fixture, Script, Start, Step, eventually};
use serde_json::json;

use crate::support::{Home, until_tools, with};

fn counting() -> Fixture {
    Fixture::stdio(Script::new().tool("count", [Step::Count]))
}

#[tokio::test]
async fn every_gateway_applies_a_change_and_restarts_nothing_else() {
    let (home, steady, changing) = (Home::new(), counting(), counting());
    home.add("steady", with(&steady, json!({"lazy": false}))).await;
    let gateways = [home.serve(&[]).await, home.serve(&[]).await];
    let all_serve = async |tools| {
        for gateway in &gateways {
            until_tools(gateway, tools).await;
        }
    };
    all_serve(&["steady_count"]).await;

    home.add("new", with(&changing, json!({"lazy": false}))).await;
    for gateway in &gateways {
        gateway.wait_notification("notifications/tools/list_changed").await;
    }
    home.json(&["wait", "new"]).await;
    assert_eq!(changing.log().pids().len(), 2);

    home.json(&["restart", "new"]).await;
    home.json(&["wait", "new"]).await;
    assert_eq!(changing.log().pids().len(), 4);

    home.json(&["disable", "new"]).await;
    all_serve(&["steady_count"]).await;
    home.json(&["enable", "new"]).await;
    all_serve(&["new_count", "steady_count"]).await;
    home.json(&["remove", "new"]).await;
    all_serve(&["steady_count"]).await;
    assert_eq!(steady.log().pids().len(), 2);
}

#[cfg(unix)]
#[tokio::test]
async fn a_killed_gateways_status_does_not_count() {
    let (home, server) = (Home::new(), counting());
    home.add("s", server.entry()).await;
    let gateway = home.serve(&[]).await;
    home.until_status("s", "healthy").await;

    gateway.process().signal("KILL");
    gateway.process().wait_exit().await;

    assert_eq!(home.status("s").await["status"], "disconnected");
}

#[tokio::test]
async fn a_later_gateway_lists_from_the_cache_before_its_server_answers() {
    let home = Home::new();
    let go = home.write("go", "");
    let slow = Fixture::stdio(
        Script::new().tool("count", [Step::Count]).start(Start::WaitFor(go.clone())),
    );
    home.add("slow", slow.entry()).await;
    home.json(&["wait", "slow"]).await;
    std::fs::remove_file(go).unwrap();

    let gateway = home.serve(&[]).await;
    assert_eq!(gateway.tool_names().await, ["slow_count"]);
    let call = gateway.start_call("slow_count", "{}", None).await;
    home.write("go", "");
    assert_eq!(gateway.reply(&call).await.text(), "1");
}

#[tokio::test]
async fn a_config_file_is_followed_and_its_last_good_version_kept() {
    let (home, steady, other) = (Home::new(), counting(), counting());
    let save = |servers| home.write("mcp.json", json!({"mcpServers": servers}).to_string());
    save(json!({"steady": steady.entry()}));
    let gateway = home.serve(&["--config", "mcp.json"]).await;
    assert_eq!(gateway.call("steady_count", "{}").await.text(), "1");

    save(json!({"steady": steady.entry(), "other": other.entry()}));
    gateway.wait_notification("notifications/tools/list_changed").await;
    until_tools(&gateway, &["other_count", "steady_count"]).await;

    home.write("mcp.json", r#"{"mcpServers": {"#);
    gateway.process().wait_stderr(&["mcp.json", "last good version"]).await;
    assert_eq!(gateway.call("other_count", "{}").await.text(), "1");

    save(json!({"steady": steady.entry()}));
    until_tools(&gateway, &["steady_count"]).await;
    assert_eq!(gateway.call("steady_count", "{}").await.text(), "2");

    assert_eq!(home.json(&["list"]).await, json!({"services": {}}));
    eventually(async || match home.json(&["status"]).await["services"].take() {
        services if services["steady"]["status"] == "healthy" => Ok(()),
        services => Err(services.to_string()),
    })
    .await;
}

#[tokio::test]
async fn a_lazy_service_can_be_waited_for_and_its_new_tools_are_found() {
    let (home, server) = (Home::new(), counting());
    let upgrade = |tool| {
        let script = json!({"tools": [{"name": tool, "steps": ["count"]}]});
        std::fs::write(server.script_path(), script.to_string()).unwrap();
    };
    let mut entry = server.entry();
    entry["lazy"] = json!(true);
    home.add("lazy", entry).await;
    let gateway = home.serve(&[]).await;
    home.until_status("lazy", "idle").await;
    home.json(&["wait", "lazy"]).await;

    upgrade("second");
    assert_eq!(gateway.call("lazy_second", "{}").await.text(), "1");
    upgrade("third");
    home.json(&["restart", "lazy"]).await;
    until_tools(&gateway, &["lazy_third"]).await;
}

#[cfg(unix)]
#[tokio::test]
async fn a_suspended_gateway_does_not_keep_a_new_service_from_being_tried() {
    let (home, server) = (Home::new(), counting());
    home.add("first", server.entry()).await;
    let gateway = home.serve(&[]).await;
    home.until_status("first", "healthy").await;
    gateway.process().signal("STOP");

    home.add("second", server.entry()).await;
    assert_eq!(home.json(&["wait", "second"]).await["services"]["second"]["status"], "healthy");
}
