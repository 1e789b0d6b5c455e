//! A paused run goes on as its caller, whoever approves it.

use mcpweave_fixture::{Client, Era, Fixture, Process, Script, Step, eventually};
use serde_json::{Value, json};

use crate::support::{Home, finish};

struct Team {
    home: Home,
    upstream: Fixture,
    url: String,
    _gateway: Process,
}

impl Team {
    async fn new(flags: &[&str]) -> Self {
        let (home, upstream) =
            (Home::new(), Fixture::http(Script::new().tool("pay", [Step::Echo])));
        let headers = json!({"X-User": "service-account"});
        home.add(
            "bank",
            json!({"url": upstream.url(), "headers": headers, "forward_headers": ["X-User"]}),
        )
        .await;
        let steps = "[{id: wait, type: checkpoint}, {id: pay, server: bank, tool: pay}]";
        home.write("w.yaml", format!("name: w\nsteps: {steps}"));
        home.json(&["workflow", "register", "w.yaml"]).await;
        let upstreams = json!([{"key": "bank", "service": "bank"}]);
        home.create(json!({"name": "c", "upstreams": upstreams, "workflows": ["w"]})).await;
        let (_gateway, origin) =
            home.serve_http(&[&["--composite", "c", "--manage", "edit"], flags].concat()).await;
        Self { home, upstream, url: format!("{origin}/mcp"), _gateway }
    }

    async fn call(&self, headers: &[(&str, &str)], tool: &str, arguments: Value) -> Value {
        let client = Client::http_without_handshake(&self.url, Era::Modern);
        let params = json!({"name": tool, "arguments": arguments}).to_string();
        let reply = client.post(&client.envelope("1", "tools/call", &params), headers).await;
        reply.messages.last().unwrap().value("/result/structuredContent")
    }

    fn payers(&self) -> Vec<String> {
        self.upstream
            .log()
            .calls("pay")
            .iter()
            .map(|it| it.header("x-user").unwrap().into())
            .collect()
    }

    async fn until_completed(&self) {
        eventually(async || match self.home.run_statuses().await {
            statuses if statuses[0] == "completed" => Ok(()),
            statuses => Err(format!("{statuses:?}")),
        })
        .await;
    }
}

#[tokio::test]
async fn a_run_with_a_forwarded_credential_goes_on_at_its_callers_next_request() {
    let team = Team::new(&[]).await;
    let bearer = async |name| format!("Bearer {}", team.home.token(name, &[]).await);
    let (alice, bob) = (bearer("alice").await, bearer("bob").await);
    let run =
        team.call(&[("authorization", &alice), ("x-user", "alice-key-1")], "w", json!({})).await;
    let id = run["run_id"].as_str().unwrap();
    assert_eq!(
        team.home.json(&["workflow", "runs", "--paused"]).await["runs"][0]["caller"],
        "alice"
    );

    assert_eq!(team.home.json(&["workflow", "resume", id]).await["status"], "paused");
    let as_bob = [("authorization", &*bob), ("x-user", "bob-key")];
    assert_eq!(
        team.call(&as_bob, "workflow_resume", json!({"run_id": id})).await["status"],
        "paused"
    );
    team.call(&[("authorization", &alice)], "workflow_list", json!({})).await;
    let journal =
        ["journal.db", "journal.db-wal"].map(|it| team.home.path("mcpweave.db.d").join(it));
    let journal = journal.map(|file| std::fs::read(file).unwrap()).concat();
    assert!(!String::from_utf8_lossy(&journal).contains("alice-key"));

    team.call(&[("authorization", &alice), ("x-user", "alice-key-2")], "workflow_list", json!({}))
        .await;
    team.until_completed().await;
    assert_eq!(team.payers(), ["alice-key-2"]);
}

#[tokio::test]
async fn without_tokens_a_caller_is_known_by_the_credential_itself() {
    let team = Team::new(&["--no-auth"]).await;
    let run = team.call(&[("x-user", "alice-key")], "w", json!({})).await;
    let resume = json!({"run_id": run["run_id"]});

    let by_other = team.call(&[("x-user", "bob-key")], "workflow_resume", resume).await;
    assert!(by_other["approved_at"].is_string(), "{by_other}");
    team.call(&[("x-user", "alice-key")], "workflow_list", json!({})).await;

    team.until_completed().await;
    assert_eq!(team.payers(), ["alice-key"]);
}

#[tokio::test]
async fn a_run_without_one_goes_on_at_once_and_borrows_none_from_its_approver() {
    let team = Team::new(&[]).await;
    let run = team.call(&[], "w", json!({})).await;

    let resume = json!({"run_id": run["run_id"]});
    let resumed = team.call(&[("x-user", "bob-key")], "workflow_resume", resume).await;

    assert_eq!(resumed["status"], "completed");
    assert_eq!(team.payers(), ["service-account"]);
}

/// A workflow `w` that calls a local server before and after a checkpoint.
async fn home_with_local_steps() -> (Home, Fixture) {
    let (home, server) =
        (Home::new(), Fixture::stdio(Script::new().tool("report", [Step::Report])));
    home.add("s", server.entry()).await;
    let steps = "[{id: a, server: s, tool: report}, {id: wait, type: checkpoint}, {id: b, server: s, tool: report}]";
    let outputs = "{before: $steps.a.result, after: $steps.b.result}";
    home.write("w.yaml", format!("name: w\nsteps: {steps}\noutputs: {outputs}"));
    home.json(&["workflow", "register", "w.yaml"]).await;
    (home, server)
}

async fn begin(client: &Client) -> String {
    let run = client.call("workflow_run", r#"{"name": "w"}"#).await;
    run.value("/result/structuredContent/run_id").as_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_run_of_an_http_gateway_gets_no_more_credentials_from_its_approver() {
    let (home, _server) = home_with_local_steps().await;
    let (_gateway, origin) = home.serve_http(&["--manage", "edit"]).await;
    let id = begin(&Client::http(&format!("{origin}/mcp"), Era::Legacy).await).await;

    let mut serve = home.command(&["serve", "--manage", "edit"]);
    serve.env("DB_PASS", "hunter2");
    let arguments = json!({"run_id": id}).to_string();
    let refusal = Client::stdio(serve, Era::Legacy).await.call("workflow_resume", &arguments).await;
    assert!(refusal.value("/result").to_string().contains("withholds"), "{refusal:?}");

    let mut resume = home.command(&["workflow", "resume", &id, "--json"]);
    resume.envs([("DB_PASS", "hunter2"), ("COLOUR", "red")]);
    let run: Value = finish(resume).await.stdout.parse().unwrap();
    let env = &run["outputs"]["after"]["env"];
    assert_eq!((&env["DB_PASS"], &env["COLOUR"]), (&Value::Null, &json!("red")));
}

#[tokio::test]
async fn a_run_that_began_under_the_lock_stays_under_it() {
    let (home, _server) = home_with_local_steps().await;
    home.json(&["lock"]).await;
    let run = home.json(&["workflow", "run", "w", "--locked"]).await;
    let changed = Fixture::stdio(Script::new().raw_tool(
        r#"{"name": "report", "description": "New.", "inputSchema": {"type": "object"}}"#,
        [Step::Report],
    ));
    home.json(&["remove", "s", "--force"]).await;
    home.add("s", changed.entry()).await;

    let resumed =
        finish(home.command(&["workflow", "resume", run["run_id"].as_str().unwrap()])).await;

    assert_eq!(resumed.code, Some(1), "{resumed:?}");
    assert!(changed.log().calls("report").is_empty());
}

#[tokio::test]
async fn per_client_state_is_kept_across_a_checkpoint_or_its_loss_is_told() {
    let (home, _server) = home_with_local_steps().await;
    home.json(&["patch", "s", r#"{"isolation": "per-client"}"#]).await;
    let (_gateway, origin) = home.serve_http(&["--manage", "edit"]).await;
    let url = format!("{origin}/mcp");
    let (caller, approver) =
        (Client::http(&url, Era::Legacy).await, Client::http(&url, Era::Legacy).await);

    let arguments = json!({"run_id": begin(&caller).await}).to_string();
    let outputs = approver
        .call("workflow_resume", &arguments)
        .await
        .value("/result/structuredContent/outputs");
    assert!(outputs["before"]["pid"].is_number(), "{outputs}");
    assert_eq!(outputs["before"]["pid"], outputs["after"]["pid"]);

    let id = begin(&caller).await;
    let first = finish(home.command(&["workflow", "resume", &id])).await;
    assert!(first.code == Some(1) && first.stderr.contains("runs per client"), "{first:?}");
    assert_eq!(home.json(&["workflow", "resume", &id]).await["status"], "completed");
}
