//! `check` finds each kind of fault, at its place and with a fix.

use mcpweave_fixture::{Fixture, Script, Start, Step};
use serde_json::{Value, json};

use crate::support::{Home, Outcome};

fn server() -> Fixture {
    let schema = json!({
        "type": "object", "required": ["owner", "count"], "additionalProperties": false,
        "properties": {"owner": {"type": "string"}, "count": {"type": "integer"}, "mode": {"enum": ["a", "b"]}},
    });
    let script =
        Script::new().raw_tool(&json!({"name": "report", "inputSchema": schema}).to_string(), []);
    Fixture::stdio(script.tool("b_c", [Step::Echo]).tool("c", [Step::Echo]))
}

/// The findings that are no notes, each on one line as `LINE SERVICE: MESSAGE; FIX`.
fn problems(outcome: &Outcome) -> Vec<String> {
    let report: Value = outcome.stdout.parse().unwrap_or_else(|_| panic!("{outcome:?}"));
    let findings = report["findings"].as_array().unwrap().iter();
    let problem = |it: &Value| {
        assert!(it["file"].is_string() || it["service"].is_string(), "{it} has no place");
        let [service, message] =
            ["service", "message"].map(|key| it[key].as_str().unwrap_or_default());
        format!("{} {service}: {message}; {}", it["line"], it["fix"].as_str().expect("a fix"))
    };
    let problems: Vec<_> = findings.filter(|it| it["severity"] != "note").map(problem).collect();
    assert_eq!(outcome.code, Some(i32::from(!problems.is_empty())), "{outcome:?}");
    problems
}

#[track_caller]
fn assert_found(problems: &[String], expected: &[&[&str]]) {
    for words in expected {
        let is_it =
            |it: &&String| it.starts_with(words[0]) && words.iter().all(|word| it.contains(word));
        assert_eq!(problems.iter().filter(is_it).count(), 1, "{words:?} in {problems:#?}");
    }
    assert_eq!(problems.len(), expected.len(), "{problems:#?}");
}

async fn check(home: &Home, flags: &[&str]) -> Vec<String> {
    problems(&home.run(&[&["check", "--json"], flags].concat()).await)
}

const PROJECT: [&str; 2] = ["--config", "project.yaml"];

#[tokio::test]
async fn every_fault_of_a_project_is_found_in_one_run() {
    let (home, good) = (Home::new(), server());
    let crasher = Fixture::stdio(Script::new().start(Start::Exit("no licence".into(), 3)));
    let odd = json!({"name": "odd", "inputSchema": {"type": "object", "anyOf": [{}], "properties": {"tags": {"type": "array"}, "a b": {"required": true}}}});
    let odd = Fixture::stdio(Script::new().raw_tool(&odd.to_string(), []));
    home.write("api/forge.yaml", "url: http://127.0.0.1:9/graphql\nschema: schema.graphqls");
    home.write("api/schema.graphqls", "type Query { name: String }");
    home.write("api/me.graphql", "\n{ nmae }");
    let mut filtered = good.entry();
    filtered["exclude_tools"] = json!(["reprot"]);
    let [good, crasher, odd] = [&good, &crasher, &odd].map(Fixture::entry);
    home.write(
        "project.yaml",
        format!(
            r#"mcpServers:
  a: {good}
  a_b: {filtered}
  absent: {{command: no-such-program-anywhere}}
  unset: {{url: "https://${{NEVER_SET_HOST}}/mcp"}}
  crasher: {crasher}
  odd: {odd}
  api: {{graphql: api}}
  torn: {{command: x, url: "http://127.0.0.1:9"}}
composites:
  - name: c
    upstreams: [{{key: up, service: a}}]
    budget: 10
    tools:
      - {{upstream: up, tool: report, arguments: {{owner: acme}}}}
      - {{upstream: up, tool: raport}}
    workflows: [fine]
    chains: [{{name: chain, steps: [{{upstream: up, tool: report}}]}}]
workflows:
  - name: fine
    steps: [{{id: s, server: up, tool: report, args: {{count: $params.n, mode: "${{params.m}}!"}}}}]
  - name: faulty
    steps:
      - {{id: s, server: a, tool: report, args: {{onwer: x, count: "${{params.n}} of", mode: z}}}}
      - {{id: t, server: a, tool: repor}}
      - {{id: u, server: nowhere, tool: x}}
"#
        ),
    );

    assert_found(
        &check(&home, &PROJECT).await,
        &[
            &["3 a_b", "`a_b_c` would name both"],
            &["3 a_b", "in its tool filter", "did you mean `report`?"],
            &["4 absent", "no-such-program-anywhere"],
            &["5 unset", "NEVER_SET_HOST", "; set it where"],
            &["6 crasher", "does not start", "no licence"],
            &["7 odd", "not valid JSON Schema"],
            &["7 odd", "`anyOf` at the top"],
            &["7 odd", "a parameter named `a b`"],
            &["7 odd", "array without `items` at `/properties/tags`"],
            &["2 api", "nmae"],
            &["9 torn", "`url`"],
            &["13 composite c", "over the budget of 10"],
            &["16 composite c", "`raport`", "did you mean `report`?"],
            &["18 composite c", r#""count" is a required property"#],
            &["24 workflow faulty", "no argument `onwer`", "did you mean `owner`?"],
            &["24 workflow faulty", "args.count", "integer"],
            &["24 workflow faulty", "args.mode"],
            &["25 workflow faulty", "no tool `repor`"],
            &["26 workflow faulty", "no service `nowhere`"],
        ],
    );
    assert_found(&check(&home, &[&PROJECT[..], &["a"]].concat()).await, &[]);
}

#[tokio::test]
async fn offline_it_goes_by_the_lock_and_starts_nothing() {
    let (home, server) = (Home::new(), server());
    let project = |rules: &str| {
        let mut inline = server.entry();
        inline["key"] = "own".into();
        let upstreams = json!([inline, {"key": "up", "service": "a"}]);
        let all = "{upstream: own, tool: '*', exclude: [report]}";
        format!(
            "mcpServers: {{a: {}}}\ncomposites:\n- name: c\n  upstreams: {upstreams}\n  tools: [{all}, {rules}",
            server.entry()
        )
    };
    let offline = [&PROJECT[..], &["--offline"]].concat();
    home.write("project.yaml", project("{upstream: up, tool: c}]"));
    assert_found(&check(&home, &offline).await, &[&["null", "there is no lock"]]);
    assert!(server.log().pids().is_empty());
    home.json(&[&["lock"], &PROJECT[..]].concat()).await;
    let starts = server.log().pids().len();
    assert_found(&check(&home, &offline).await, &[]);

    let edited = project("{upstream: up, tool: gone}]\n  budget: 5");
    home.write("project.yaml", edited.replacen("{a: ", "{b: {command: sh}, a: ", 1));

    assert_found(
        &check(&home, &offline).await,
        &[
            &["1 b", "not in the lock"],
            &["5 composite c", "`gone`"],
            &["6 composite c", "over the budget"],
        ],
    );
    assert_eq!(server.log().pids().len(), starts);
}

#[tokio::test]
async fn in_a_registry_the_place_is_a_name() {
    let (home, server) = (Home::new(), server());
    home.add("a", server.entry()).await;
    assert_found(&check(&home, &[]).await, &[]);
    let upstreams = json!([{"key": "up", "service": "a"}, {"key": "own", "command": "no-such-program-anywhere"}]);
    home.create(json!({"name": "c", "upstreams": upstreams, "tools": [{"upstream": "up", "tool": "nothing"}], "listed": []})).await;
    home.json(&["add", "mine", "--agent", "me", "--", "no-such-program-anywhere"]).await;

    let of_composite: [&[&str]; 2] =
        [&["null own (composite c)"], &["null composite c, tools.0", "`nothing`"]];
    assert_found(
        &check(&home, &[]).await,
        &[of_composite[0], of_composite[1], &["null mine (agent me)"]],
    );
    assert_found(&check(&home, &["--composite", "c"]).await, &of_composite);
    assert_found(&check(&home, &["--agent", "me"]).await, &[&["null mine (agent me)"]]);
    home.run(&["check", "--composite", "d"]).await.assert_failed(1, &["there is no composite `d`"]);
}

#[tokio::test]
async fn what_is_disabled_or_cannot_be_compiled_is_not_taken_for_sound() {
    let dangling = json!({"type": "object", "properties": {"a": {"$ref": "#/$defs/none"}}});
    let open = json!({"type": "object", "properties": {"name": {}}, "additionalProperties": true});
    let tools = [
        json!({"name": "in", "inputSchema": dangling}),
        json!({"name": "out", "outputSchema": dangling}),
        json!({"name": "typed", "description": 5, "annotations": {"readOnlyHint": "yes"}}),
        json!({"name": "open", "inputSchema": open}),
    ];
    let script = tools.iter().fold(Script::new(), |all, it| all.raw_tool(&it.to_string(), []));
    let (home, server) = (Home::new(), Fixture::stdio(script));
    let project = format!(
        "mcpServers:
  a: {}
  b: {{command: x, disabled: true}}
composites: [{{name: c, upstreams: [{{key: up, service: b}}], tools: [{{upstream: up, tool: t}}]}}]
workflows:
  - {{name: near, steps: [{{id: s, server: a, tool: open, args: {{names: 1}}}}]}}
  - {{name: stuck, steps: [{{id: s, server: b, tool: t}}]}}",
        server.entry()
    );
    home.write("project.yaml", project);

    assert_found(
        &check(&home, &PROJECT).await,
        &[
            &["2 a", "mended the tool `in`", "`$ref`"],
            &["2 a", "mended the tool `out`", "dropped its `outputSchema`"],
            &["2 a", "mended the tool `typed`", "`description`", "`readOnlyHint`"],
            &["4 composite c", "`b` is disabled"],
            &["7 workflow stuck", "`b` is disabled"],
        ],
    );
}
