//! Calls that run as tasks.

use mcpweave_fixture::{
    ACCEPT, Client, ELICIT, Era, Fixture, Message, Script, Step, ask, eventually,
};
use serde_json::json;

use crate::support::{Front, Gateway, Home, Setup, every_route, front_and_era_pairs, with};

const WITH_TASKS: &str =
    r#"{"elicitation":{},"tasks":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}"#;
const FAILURE: &str =
    r#"{"content":[{"type":"text","text":"key abcdef123456 refused"}],"isError":true}"#;

fn script() -> Script {
    let text = |text: &str| Step::Text(text.into());
    Script::new()
        .tool("quick", [Step::Task, Step::Echo])
        .tool("slow", [Step::Task, Step::Hold("go".into()), Step::Progress(2), text("done")])
        .tool("release", [Step::Release("go".into()), text("released")])
        .tool("asks", [Step::Task, ask(ELICIT)])
        .tool("fails", [Step::Task, Step::Raw(FAILURE.into())])
        .tool("breaks", [Step::Task, Step::Error(-32000, "it broke".into())])
        .tool("exit", [Step::Exit("bye".into(), 3)])
}

/// Runs `check` for a client with tasks, in all four pairings of eras and on both transports.
async fn every_pairing(check: impl AsyncFn(&Gateway, &Fixture)) {
    for (front, era) in front_and_era_pairs() {
        for server_era in Era::BOTH {
            println!("  {server_era:?} server");
            let script = script().only(server_era);
            let server =
                if front == Front::Stdio { Fixture::stdio(script) } else { Fixture::http(script) };
            let secret = if front == Front::Stdio { "env" } else { "headers" };
            let setup = Setup::with_settings(&server, json!({secret: {"API-KEY": "abcdef123456"}}));
            check(&setup.offering(WITH_TASKS).serve(front, era).await, &server).await;
        }
    }
}

/// Returns the parameters that name the new task.
async fn start(client: &Client, tool: &str) -> String {
    let call = json!({"name": tool, "arguments": {"a": [1, 2]}, "task": {}, "_meta": {"progressToken": "p"}});
    let created = client.request("tools/call", &call.to_string()).await;
    let id = created.string(if client.era() == Era::Legacy {
        "/result/task/taskId"
    } else {
        "/result/taskId"
    });
    json!({"taskId": id.unwrap_or_else(|| panic!("{created:?}"))}).to_string()
}

async fn until(client: &Client, task: &str, status: &str) -> Message {
    eventually(async || match client.request("tasks/get", task).await {
        state if state.string("/result/status").as_deref() == Some(status) => Ok(state),
        state => Err(state.raw().to_owned()),
    })
    .await
}

/// Returns the reply that a plain call would have got.
async fn outcome(client: &Client, task: &str, status: &str) -> Message {
    let state = until(client, task, status).await;
    match client.era() {
        Era::Legacy => client.request("tasks/result", task).await,
        Era::Modern => Message::new(state.at("/result").unwrap()),
    }
}

#[tokio::test]
async fn a_client_that_knows_no_tasks_gets_the_result_of_a_plain_call() {
    every_route(script(), async |gateway, server| {
        let list = gateway.request("tools/list", "{}").await;
        assert!(gateway.era() == Era::Modern || !list.raw().contains("required"), "{list:?}");
        assert_eq!(gateway.call("svc_quick", r#"{"n":1e400}"#).await.text(), r#"{"n":1e400}"#);
        assert_eq!(gateway.call("svc_breaks", "{}").await.error_code(), Some(-32000));
        let (question, reply) = gateway.call_answering("svc_asks", ACCEPT).await;
        assert!(question.is(ELICIT) && !question.raw().contains("related-task"), "{question:?}");
        assert_eq!(reply.text(), ACCEPT);

        let call = gateway.start_call("svc_slow", "{}", None).await;
        server
            .log()
            .wait_for("a poll", |it| {
                it.is("tasks/get") && it.string("/params/taskId").unwrap() == "3"
            })
            .await;
        gateway.cancel(&call).await;
        server.log().wait_for("a cancellation", |it| it.is("tasks/cancel")).await;
    })
    .await;
}

#[tokio::test]
async fn a_task_has_our_id_and_ends_with_the_servers_result_masked() {
    every_pairing(async |gateway, server| {
        let list = gateway.request("tools/list", "{}").await;
        assert!(
            gateway.era() == Era::Modern
                || list.at("/result/tools/0/execution/taskSupport").is_some()
        );
        let task = start(gateway, "svc_slow").await;
        assert!(task.len() > 40, "{task}");
        eventually(async || {
            let state = until(gateway, &task, "working").await;
            state
                .raw()
                .contains(r#""statusMessage":"busy""#)
                .then_some(())
                .ok_or(state.raw().to_owned())
        })
        .await;
        let release = gateway.call("svc_release", "{}").await;
        assert_eq!(release.text(), "released");
        assert_eq!(outcome(gateway, &task, "completed").await.text(), "done");

        // The test server counts such a task as completed, which a legacy client is told only if
        // the server is legacy too.
        let is_modern_server = server.log().requests("tasks/result").is_empty();
        let status =
            if gateway.era() == Era::Legacy && is_modern_server { "failed" } else { "completed" };
        let failed = outcome(gateway, &start(gateway, "svc_fails").await, status).await;
        assert!(failed.is_tool_error());
        assert_eq!(failed.text(), "key ******** refused");
        let broken = outcome(gateway, &start(gateway, "svc_breaks").await, "failed").await;
        assert_eq!(broken.error_code(), Some(-32000));
    })
    .await;
}

#[tokio::test]
async fn a_tasks_question_is_put_in_the_way_of_the_clients_era() {
    every_pairing(async |gateway, _| {
        let task = start(gateway, "svc_asks").await;
        let (state, id) =
            (until(gateway, &task, "input_required").await, Message::new(task.clone()));
        if gateway.era() == Era::Legacy {
            gateway.send("tasks/result", &task).await;
            let question = gateway.wait_for("the question", |it| it.is(ELICIT)).await;
            assert!(
                question
                    .raw()
                    .contains(&format!(r#""io.modelcontextprotocol/related-task":{task}"#)),
                "{question:?}"
            );
            gateway
                .send_raw(&format!(
                    r#"{{"jsonrpc":"2.0","id":{},"result":{ACCEPT}}}"#,
                    question.id().unwrap()
                ))
                .await;
        } else {
            let answers = Message::new(Client::retry("", &state, ACCEPT));
            let update = format!(
                r#"{{"taskId":{},"inputResponses":{}}}"#,
                id.at("/taskId").unwrap(),
                answers.at("/inputResponses").unwrap()
            );
            assert_eq!(gateway.request("tasks/update", &update).await.error_code(), None);
        }
        assert_eq!(outcome(gateway, &task, "completed").await.text(), ACCEPT);
    })
    .await;
}

#[tokio::test]
async fn a_cancellation_reaches_the_server_and_the_task_stays_cancelled() {
    every_pairing(async |gateway, server| {
        let task = start(gateway, "svc_slow").await;
        server.log().wait_for("a poll", |it| it.is("tasks/get")).await;
        assert_eq!(gateway.request("tasks/cancel", &task).await.error_code(), None);
        server.log().wait_for("a cancellation", |it| it.is("tasks/cancel")).await;
        gateway.call("svc_release", "{}").await;
        until(gateway, &task, "cancelled").await;
        let again = gateway.request("tasks/cancel", &task).await.error_code();
        assert_eq!(again, (gateway.era() == Era::Legacy).then_some(-32602));
    })
    .await;
}

#[tokio::test]
async fn a_client_hears_of_progress_and_of_the_end_without_polling() {
    let server = Fixture::stdio(script().only(Era::Legacy));
    for era in Era::BOTH {
        let gateway =
            Setup::new(&[("svc", &server)]).offering(WITH_TASKS).serve(Front::Stdio, era).await;
        let task = start(&gateway, "svc_slow").await;
        if era == Era::Modern {
            let ids = json!({"notifications": {"taskIds": [Message::new(task.clone()).string("/taskId"), "other"]}});
            gateway.send("subscriptions/listen", &ids.to_string()).await;
            let agreed = gateway
                .wait_for("the acknowledgement", |it| it.raw().contains("acknowledged"))
                .await;
            assert_eq!(agreed.elements("/params/notifications/taskIds").len(), 1);
        }
        gateway.call("svc_release", "{}").await;
        gateway
            .wait_for("the end", |it| it.string("/params/status").as_deref() == Some("completed"))
            .await;
        let progress = gateway.notifications("notifications/progress");
        assert_eq!(progress.len(), if era == Era::Legacy { 2 } else { 0 });
        assert!(progress.iter().all(|it| it.at("/params/progressToken") == Some(r#""p""#)));
    }
}

#[tokio::test]
async fn a_task_belongs_to_its_caller_and_its_route() {
    let (home, server) = (Home::new(), Fixture::http(script()));
    home.add("svc", server.entry()).await;
    let (_gateway, origin) = home.serve_http(&[]).await;
    let anonymous = async || Client::http(&format!("{origin}/mcp"), Era::Legacy).await;
    let (own, other) = (anonymous().await, anonymous().await);
    let task = start(&own, "svc_slow").await;
    assert_eq!(other.request("tasks/cancel", &task).await.error_code(), Some(-32602));
    for (client, count) in [(&own, 1), (&other, 0)] {
        assert_eq!(client.request("tasks/list", "{}").await.elements("/result/tasks").len(), count);
    }

    let tokens = [home.token("one", &[]).await, home.token("two", &[]).await];
    let (_gateway, origin) = home.serve_http(&[]).await;
    let connect = async |route, token| {
        Client::http_with_token(&format!("{origin}{route}"), Era::Legacy, token).await
    };
    let first_session = connect("/mcp", &tokens[0]).await;
    let task = start(&first_session, "svc_slow").await;
    first_session.end_session().await;
    for (route, token, code) in
        [("/mcp", 0, None), ("/mcp", 1, Some(-32602)), ("/services/svc/mcp", 0, Some(-32602))]
    {
        assert_eq!(
            connect(route, &tokens[token]).await.request("tasks/get", &task).await.error_code(),
            code
        );
    }
}

#[tokio::test]
async fn a_deferred_result_is_shaped_and_recorded_and_a_step_gets_it_plainly() {
    let (home, server) = (Home::new(), Fixture::stdio(script()));
    home.add("svc", with(&server, json!({"isolation": "shared"}))).await;
    let step = json!({"id": "one", "server": "svc", "tool": "quick", "args": {"n": 7}});
    home.write(
        "flow.json",
        json!({"name": "flow", "steps": [step], "outputs": {"n": "$steps.one.n"}}).to_string(),
    );
    home.json(&["workflow", "register", "flow.json"]).await;
    let tools = json!([{"upstream": "svc", "tool": "quick", "select": "a"}]);
    home.create(json!({"name": "c", "upstreams": [{"key": "svc", "service": "svc"}], "tools": tools, "workflows": ["flow"]})).await;
    let command = home.command(&["serve", "--composite", "c", "--start-wait", "100"]);
    let client = Client::stdio_without_handshake(command, Era::Modern).handshake(WITH_TASKS).await;

    assert_eq!(
        outcome(&client, &start(&client, "svc_quick").await, "completed").await.text(),
        "[1,2]"
    );
    assert!(client.call("flow", "{}").await.text().contains(r#""n":7"#));
    eventually(async || {
        let calls = home.json(&["calls"]).await.to_string();
        calls.contains(r#""tool":"svc_quick""#).then_some(()).ok_or(calls)
    })
    .await;
    home.json(&["pool", "stop"]).await;
}

#[tokio::test]
async fn a_task_outlasts_the_timeouts_for_calls_and_idle_servers_but_not_its_server() {
    let server = Fixture::stdio(script());
    let settings = json!({"lazy": true, "idle_timeout_sec": 0.05, "tool_timeout_sec": 1});
    let gateway = Setup::with_settings(&server, settings)
        .offering(WITH_TASKS)
        .serve(Front::Stdio, Era::Modern)
        .await;
    let task = start(&gateway, "svc_slow").await;
    // At 20 ms a poll, this many take longer than either timeout.
    eventually(async || {
        (server.log().requests("tasks/get").len() > 60)
            .then_some(())
            .ok_or("too few polls".to_owned())
    })
    .await;
    until(&gateway, &task, "working").await;
    gateway.call("svc_exit", "{}").await;
    let lost = outcome(&gateway, &task, "completed").await;
    assert!(lost.is_tool_error() && lost.text().contains("its task was lost"), "{lost:?}");
    assert_eq!(server.log().calls("slow").len(), 1);
}

#[tokio::test]
async fn a_client_that_leaves_does_not_cancel_its_task() {
    let server = Fixture::http(script());
    let gateway =
        Setup::new(&[("svc", &server)]).offering(WITH_TASKS).serve(Front::Stdio, Era::Modern).await;
    start(&gateway, "svc_slow").await;
    gateway.close_input().await;
    assert!(gateway.process().wait_exit().await.success());
    assert_eq!(server.log().requests("tasks/cancel").len(), 0);
}

#[tokio::test]
async fn a_client_that_leaves_does_not_cancel_its_task_in_the_pool() {
    let (home, server) = (Home::new(), Fixture::stdio(script()));
    home.add("svc", with(&server, json!({"isolation": "shared"}))).await;
    let client = Client::stdio_without_handshake(home.command(&["serve"]), Era::Modern)
        .handshake(WITH_TASKS)
        .await;
    start(&client, "svc_slow").await;
    client.close_input().await;
    client.process().wait_exit().await;
    home.json(&["call", "svc_quick"]).await;
    home.json(&["pool", "stop"]).await;
    assert_eq!((server.log().pids().len(), server.log().requests("tasks/cancel").len()), (1, 0));
}

#[tokio::test]
async fn on_a_shared_server_a_task_neither_blocks_others_questions_nor_sends_them_its_own() {
    let question = json!({"jsonrpc": "2.0", "id": "late", "method": ELICIT, "params": {"_meta": {"io.modelcontextprotocol/related-task": {"taskId": "gone"}}}});
    let script = script()
        .only(Era::Legacy)
        .tool("plain", [ask(ELICIT)])
        .tool("stray", [Step::Print(question.to_string()), Step::Hang]);
    let server = Fixture::stdio(script);
    let gateway =
        Setup::new(&[("svc", &server)]).offering(WITH_TASKS).serve(Front::Http, Era::Legacy).await;
    start(&gateway, "svc_slow").await;
    let other = gateway.another_client(Era::Legacy).await;
    assert_eq!(other.call_answering("svc_plain", ACCEPT).await.1.text(), ACCEPT);

    other.start_call("svc_stray", "{}", None).await;
    let refusal = server.log().wait_for("the refusal", |it| it.answers(r#""late""#)).await;
    assert!(refusal.raw().contains("the client of its task has left"), "{refusal:?}");
}

#[tokio::test]
async fn a_task_is_polled_with_the_latest_value_of_a_forwarded_header() {
    let server = Fixture::http(script());
    let setup = Setup::with_settings(&server, json!({"forward_headers": ["x-key"]}));
    let gateway = setup.offering(WITH_TASKS).serve(Front::Http, Era::Modern).await;
    let post = async |method, params: &str, key| {
        let request = gateway.envelope("1", method, params);
        Message::new(
            gateway.open("POST", gateway.url(), &request, &[("x-key", key)]).await.text().await,
        )
    };
    let id = post("tools/call", r#"{"name":"svc_slow"}"#, "old").await.value("/result/taskId");
    for key in ["old", "new"] {
        post("tasks/get", &json!({"taskId": id}).to_string(), key).await;
        server
            .log()
            .wait_for("a poll", |it| it.is("tasks/get") && it.header("x-key") == Some(key))
            .await;
    }
}

#[tokio::test]
async fn a_task_that_fails_with_an_empty_result_is_an_error_with_its_message() {
    let server = Fixture::stdio(
        script().only(Era::Legacy).tool("throws", [Step::Task, Step::Raw("{}".into())]),
    );
    let gateway = Setup::new(&[("svc", &server)]).serve(Front::Stdio, Era::Legacy).await;
    let call = gateway.start_call("svc_throws", "{}", Some("1")).await;
    let reply = gateway.reply(&call).await;
    assert!(reply.is_tool_error());
    assert_eq!(reply.text(), "svc: its task has failed: busy");
    assert_eq!(
        gateway.notifications("notifications/progress")[0].string("/params/message").unwrap(),
        "busy"
    );
    let state = until(&gateway, &start(&gateway, "svc_throws").await, "failed").await;
    assert_eq!(state.string("/result/statusMessage"), Some(reply.text()));
}
