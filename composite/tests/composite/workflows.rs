//! Registering workflows, and embedding them.

use mcpweave_composite::{Revision, RunStatus};
use mcpweave_registry_core::ListKind;
use serde_json::json;

use super::support::{Client, Gateway, assert_refused, assert_says, outputs, run};

const STEP: &str = "steps: [{id: s, server: a, tool: echo}]";

#[tokio::test(start_paused = true)]
async fn the_highest_version_is_used_and_none_is_overwritten() {
    let gateway = Gateway::new().await;
    for version in ["", "version: 9", "", "version: 2"] {
        gateway.register(&format!("{version}\n{STEP}\noutputs: {{was: '{version}'}}")).await;
    }
    let versions: Vec<_> =
        gateway.workflows.list().await.unwrap().iter().map(|it| it.version).collect();
    assert_eq!((versions, gateway.run("{}").await.version), (vec![1, 2, 9, 10], Some(10)));
    assert_refused(
        gateway.workflows.register(format!("name: w\nversion: 2\n{STEP}")).await,
        &["`w 2` exists"],
    );
    assert_refused(gateway.workflows.get("w", Some(3)).await, &["w 1, w 2, w 9, w 10"]);

    assert_eq!(gateway.workflows.delete("w", Some(10)).await.unwrap().value, 1);
    assert!(gateway.workflows.runs(None, 9).await.unwrap().is_empty());
    assert_eq!(outputs(&gateway.run("{}").await)["was"], "version: 9");
    assert_eq!(gateway.workflows.delete("w", None).await.unwrap().value, 3);
}

#[tokio::test(start_paused = true)]
async fn each_mistake_is_refused_at_registration() {
    let gateway = Gateway::new().await;
    let step = |more: &str| format!("steps: [{{id: s, server: a, tool: t, {more}}}]");
    let many: Vec<_> = (0..201).map(|id| json!({"id": id, "server": "a", "tool": "t"})).collect();
    for (yaml, word) in [
        (format!("{STEP}\noutput: {{}}"), "did you mean `outputs`?"),
        (step("on_faliure: continue"), "did you mean `on_failure`?"),
        (step("on_failure: contniue"), "did you mean `continue`?"),
        (step("type: loop"), "checkpoint"),
        (step("when: '$params.n > 1'"), "`greater`"),
        (step("when: {equal: [1, 1]}"), "did you mean `equals`?"),
        (step("for_each: items"), "must be a list"),
        (step("args: [1]"), "must be an object"),
        (step("concurrency: 2"), "goes with `for_each`"),
        (step("for_each: [], concurrency: 0"), "from 1 to 1024"),
        (step("timeout: soon"), "number of seconds"),
        (step("args: {token: '********'}"), "mask"),
        (step("workflow: w"), "or else a `workflow`"),
        ("steps: []".into(), "from 1 to 200"),
        (format!("steps: {}", json!(many)), "from 1 to 200"),
        (format!("version: 0\n{STEP}"), "1 or more"),
        (
            format!("inputs: {{properties: {{n: {{type: string}}}}}}\nparams: {{n: 1}}\n{STEP}"),
            "default of params.n",
        ),
        (format!("inputs: {{type: thing}}\n{STEP}"), "not a valid JSON Schema"),
        (format!("inputs: {{$ref: 'file:///schema.json'}}\n{STEP}"), "not a valid JSON Schema"),
        ("steps: [{id: s, server: a, tool: t}, {id: s, server: a, tool: t}]".into(), "of its own"),
        (
            "steps: [{id: x, server: a, tool: t, parallel: true},
                     {id: y, server: a, tool: t, parallel: true, args: $steps.x}]"
                .into(),
            "in parallel",
        ),
    ] {
        assert_refused(gateway.workflows.register(format!("name: w\n{yaml}")).await, &[word]);
    }
}

#[tokio::test(start_paused = true)]
async fn workflows_neither_form_a_cycle_nor_nest_too_deep_or_wide() {
    let gateway = Gateway::new().await;
    let calling = |name: &str, inner: &str, more: &str| {
        gateway
            .workflows
            .register(format!("name: {name}\nsteps: [{{id: s, workflow: {inner}, {more}}}]"))
    };
    assert_refused(calling("w2", "w1", "").await, &["no workflow `w1`"]);
    gateway.workflows.register(format!("name: w1\n{STEP}")).await.unwrap();
    for depth in 2..=8 {
        calling(&format!("w{depth}"), &format!("w{}", depth - 1), "").await.unwrap();
    }
    assert_refused(calling("w9", "w8", "").await, &["8 deep"]);
    assert_refused(calling("w1", "w3", "").await, &["w1 → w3 → w2 → w1", "cycle"]);
    calling("wide", "w1", "for_each: [], concurrency: 40").await.unwrap();
    assert_refused(
        calling("wider", "wide", "for_each: [], concurrency: 40").await,
        &["1024 calls"],
    );
    gateway.register("steps: [{id: s, type: checkpoint}]").await;
    assert_refused(calling("outer", "w", "").await, &["checkpoint"]);
}

#[tokio::test(start_paused = true)]
async fn an_embedded_workflow_is_a_tool_that_grants_its_steps_and_no_more() {
    let gateway = Gateway::new().await;
    gateway
        .register(
            "description: Fetches.
params: {limit: 10, dates: [], token: hush}
steps:
- {id: s, server: up, tool: echo, args: {id: $params.id, limit: $params.limit, note: $params.note?, inner: kept}}
outputs: {id: $steps.s.id, limit: $steps.s.limit}",
        )
        .await;
    let client = gateway.serve("workflows: [w]").await;
    let properties = json!({
        "limit": {"type": "integer", "default": 10}, "dates": {"type": "array", "items": {}, "default": []},
        "token": {"type": "string"}, "id": {}, "note": {},
    });
    let schema = json!({"type": "object", "properties": properties, "required": ["id"]});
    let tool = json!({"name": "w", "description": "Fetches.", "inputSchema": schema});
    assert_eq!(client.list(ListKind::Tools).await, [tool]);

    let result = client.try_call("w", json!({"id": 4})).await.unwrap();
    assert_eq!(result["structuredContent"], json!({"id": 4, "limit": 10}));
    assert!(!result.to_string().contains("kept"), "{result}");
    assert_eq!(client.call("w", json!({"params_json": r#"{"id": 5}"#})).await["id"], 5);
    assert_says(client.failure("w", json!({})).await, &["`id` is required"]);
    assert_says(client.failure("w", json!({"id": 1, "limt": 2})).await, &["did you mean `limit`?"]);
    assert!(client.try_call("up_echo", json!({})).await.is_err());
    assert_eq!(gateway.servers.calls().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn inputs_are_enforced_with_their_defaults() {
    let yaml = format!(
        "inputs: {{properties: {{n: {{type: integer, minimum: 1}}, m: {{default: 2}}}}, required: [n],
         additionalProperties: false}}
params: {{k: 3}}
{STEP}\noutputs: {{all: $params}}"
    );
    assert_eq!(outputs(&run(&yaml, r#"{"n": 1}"#).await.0)["all"], json!({"n": 1, "m": 2, "k": 3}));
    let (refused, servers) = run(&yaml, r#"{"n": "hush"}"#).await;
    assert_eq!((refused.status, servers.calls().len()), (RunStatus::Failed, 0));
    assert_eq!(refused.error.unwrap(), r#"params.n: value is not of type "integer""#);
}

#[tokio::test(start_paused = true)]
async fn a_server_is_one_of_the_composites_upstreams_and_nothing_else() {
    for (server, upstream, reached) in [
        ("b", "{key: b, service: a}", Some("a.echo")),
        ("a", "{key: data, service: a}", Some("a.echo")),
        ("b", "{key: data, fake: b}", Some("b.echo")),
        ("fd-open-data-mcp", "{key: data, fake: own}", Some("own.echo")),
        ("b", "{key: data, service: a}", None),
        ("fd-daas-mcp", "{key: data, service: a}", None),
    ] {
        let gateway = Gateway::new().await;
        gateway.register(&format!("steps: [{{id: s, server: {server}, tool: echo}}]")).await;
        let created = gateway
            .composites
            .create(format!("name: c\nupstreams: [{upstream}]\nworkflows: [w]"))
            .await;
        let Some(reached) = reached else {
            assert_refused(created, &[&format!("`{server}` is none of the upstreams")]);
            continue;
        };
        Client(gateway.composites.serve("c").await.unwrap()).call("w", json!({})).await;
        assert_eq!(gateway.servers.calls(), [reached]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_with_other_settings_is_another_server() {
    let gateway = Gateway::new().await;
    let local: fn(&str) -> serde_json::Value =
        |stage| json!({"command": "db", "env": {"STAGE": stage}});
    let remote = |stage: &str| json!({"url": "http://127.0.0.1:1", "headers": {"X-Stage": stage}});
    for entry in [local, remote] {
        gateway.registry.for_store().reset_config().await.unwrap();
        gateway.add(json!({"staging": entry("s"), "production": entry("p")})).await;
        gateway.register("steps: [{id: s, server: staging, tool: wipe}]").await;
        let manifest = "name: c\nupstreams: [{key: db, service: production}]\nworkflows: [w]";
        assert_refused(gateway.composites.create(manifest).await, &["`staging` is none"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_steps_tool_that_its_server_did_not_list_is_reported() {
    let gateway = Gateway::new().await;
    gateway.serve("tools: [{upstream: up, tool: text}]").await.tools().await;
    let registered =
        gateway.workflows.register("name: w\nsteps: [{id: s, server: a, tool: ecoh}]").await;
    assert_says(&registered.unwrap().diagnostics[0], &["no tool `ecoh`", "did you mean `echo`?"]);
    let both = "workflows: [w]\nchains: [{name: x, steps: [{upstream: up, tool: txet}]}]";
    let said = gateway.composites.update("c", both).await.unwrap().diagnostics;
    assert_says(format!("{} {}", said[0], said[1]), &["`echo`?", "`text`?"]);
}

#[tokio::test(start_paused = true)]
async fn a_later_version_cannot_reach_beyond_the_composite_and_a_disabled_one_is_withheld() {
    let gateway = Gateway::new().await;
    gateway.register(STEP).await;
    let client = gateway.serve("workflows: [w]").await;
    let wider = "name: w\nsteps: [{id: s, server: a, tool: echo}, {id: t, server: b, tool: echo}]";
    assert_says(
        &gateway.workflows.register(wider).await.unwrap().diagnostics[0],
        &["composite c", "`b`"],
    );
    assert_says(client.try_call("w", json!({})).await.unwrap_err(), &["`b` is none"]);
    assert!(gateway.servers.calls().is_empty());

    let mut off = Revision::default();
    off.enabled = Some(false);
    gateway.workflows.update("w", off).await.unwrap();
    assert_eq!(client.tools().await, [""; 0]);
}
