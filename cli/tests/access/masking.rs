//! What is masked in a server's errors, and what stays readable.

use mcpweave_fixture::{Fixture, GraphqlApi, Script, Step};
use serde_json::json;

use crate::support::Home;

#[tokio::test]
async fn credentials_are_masked_however_they_are_written_and_settings_are_not() {
    let script = Script::new()
        .tool("fail", [Step::Error(1, "{text}".into())])
        .tool("say", [Step::Text("{text}".into())]);
    let (home, server) = (Home::new(), Fixture::stdio(script));
    let mut entry = server.entry();
    entry["env"] = json!({
        "NODE_ENV": "production",
        "FILES": "/srv/shared-files",
        "MODEL": "large-2026-01-31",
        "DB_PASSWORD": "hunter2",
        "ADMIN_PASSWORD": "postgres",
        "ROOT_PASSWORD": "/Tr0ub4dor&3",
        "HOOK_URL": "https://chat.example/hooks/T01/k3Jd8sLq0PzX7vBn2MwR",
        "DSN_LINE": "host=db user=app password=in-a-line-77",
        "DATABASE_URL": "postgres://app:p%40ss%2Fword9@db.example/app",
        "SETTINGS": r#"{"region": "eu-west-1", "clientSecret": "in-a-variable-77"}"#,
    });
    entry["args"].as_array_mut().unwrap().push(r#"--config={"apiKey":"in-an-argument-77"}"#.into());
    home.add("s", entry).await;
    let client = home.serve(&[]).await;

    for (said, shown) in [
        ("no file /srv/shared-files/a.txt in production for large-2026-01-31", None),
        ("postgres on db.example in eu-west-1 is down, says hunter2", None),
        ("/Tr0ub4dor&3 at T01/k3Jd8sLq0PzX7vBn2MwR", Some("******** at T01/********")),
        ("DB_PASSWORD=hunter2 is wrong", Some("DB_PASSWORD=******** is wrong")),
        (r#"{"password": "postgres"}"#, Some(r#"{"password": "********"}"#)),
        ("postgres://postgres:postgres@db", Some("postgres://postgres:********@db")),
        ("refused p@ss/word9 and p%40ss%2Fword9", Some("refused ******** and ********")),
        ("in-a-line-77 in-a-variable-77 in-an-argument-77", Some("******** ******** ********")),
    ] {
        let arguments = json!({"text": said}).to_string();
        let error = client.call("s_fail", &arguments).await;
        assert_eq!(error.string("/error/message").unwrap(), shown.unwrap_or(said));
        assert_eq!(client.call("s_say", &arguments).await.text(), said);
    }
    assert!(!home.run(&["info", "s"]).await.stdout.contains("in-an-argument"));
}

#[tokio::test]
async fn a_successful_graphql_reply_is_never_altered() {
    let reply = json!({"data": {"build": {"errors": 0, "tenant": "acme-corporation", "key": "key-4711-0815"}}});
    let (home, api) = (Home::new(), GraphqlApi::answering(&reply).await);
    let headers = "{X-Tenant: acme-corporation, X-Api-Key: key-4711-0815}";
    home.write("api/forge.yaml", format!("url: {}\nheaders: {headers}", api.url()));
    home.write("api/build.graphql", "query build { build { errors tenant key } }");
    home.add("api", json!({"graphql": "api"})).await;

    assert_eq!(home.serve(&[]).await.call("api_build", "{}").await.text(), reply.to_string());
}
