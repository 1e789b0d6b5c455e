use mcpweave_workflow::RunStatus;
use serde_json::json;

use crate::support::{ALLOWED, assert_says, engine, outputs, run, steps};

#[tokio::test(start_paused = true)]
async fn references_keep_their_types_at_any_depth() {
    let yaml = r#"
params: {ids: [1, 2, 3], name: default, 名字: 宏观}
steps:
- {id: one, server: a, tool: echo, args: {deep: [{ids: $params.ids}], name: $params.name}}
- {id: json, server: a, tool: text, args: {text: ' {"rows": [{"id": 7}]}'}}
- {id: list, server: a, tool: wrapped}
outputs:
  long: $steps.one.result.deep.0.ids.1
  short: $steps.one.name
  last: $params.ids.-1
  chinese: $params.名字
  text: $steps.json.result
  into_text: $steps.json.result.rows.0.id
  unwrapped: [$steps.list.result, $steps.list.result.0, $steps.list.result.result.1]
  status: $status.one
  absent: $params.ids.9?
"#;
    let expected = json!({
        "long": 2, "short": "given", "last": 3, "chinese": "宏观", "text": r#" {"rows": [{"id": 7}]}"#,
        "into_text": 7, "unwrapped": [[7, 8], 7, 8], "status": "completed",
    });
    assert_eq!(outputs(&run(yaml, r#"{"name": "given"}"#).await.0), expected);
}

#[tokio::test(start_paused = true)]
async fn templates_make_text_and_other_dollars_stay() {
    for (written, meant) in [
        ("${params.n}", "5"),
        ("${params.s} has ${ params.list }", r#"x"y has [1]"#),
        ("a${params.nothing?}b", "ab"),
        ("$$5", "$5"),
        ("$$params.n", "$params.n"),
        ("$${params.n}", "${params.n}"),
        ("pay $${params.n} or $$${params.n}", "pay ${params.n} or $5"),
        ("echo ${HOME} $1 $$ $params.n", "echo ${HOME} $1 $$ $params.n"),
    ] {
        let yaml = format!(
            "steps: [{{id: s, server: a, tool: echo}}]\noutputs: {}",
            json!({"it": written, "all": "$params"})
        );
        let (run, _) = run(&yaml, r#"{"n": 5, "s": "x\"y", "list": [1]}"#).await;
        assert_eq!(outputs(&run)["it"], meant, "{written}");
    }
}

#[tokio::test(start_paused = true)]
async fn values_pass_as_they_are_and_are_never_read_as_references() {
    let yaml =
        "steps: [{id: s, server: a, tool: echo, args: {v: $params.v}}]\noutputs: {v: $steps.s.v}";
    let params = format!(r#"{{"v":[123456789012345678901234567890,"\ud83d","$env.{ALLOWED}"]}}"#);
    assert_eq!(run(yaml, &params).await.0.outputs.unwrap().text(), params);
}

#[tokio::test(start_paused = true)]
async fn a_reference_to_nothing_fails_its_step_as_any_failure_does() {
    let yaml = "steps:
- {id: one, server: a, tool: echo, args: {rows: []}}
- {id: two, server: a, tool: echo, args: {x: $steps.one.row}, on_failure: continue}
- {id: three, server: a, tool: echo, args: {x: $steps.two}}";
    let (run, servers) = run(yaml, "{}").await;
    assert_eq!((run.status, servers.calls().len()), (RunStatus::Failed, 1));
    assert_eq!(steps(&run), ["one completed", "two failed", "three failed"]);
    assert_says(run.steps[1].error.as_ref().unwrap(), &["`$steps.one.row`", "with `rows`"]);
}

#[tokio::test(start_paused = true)]
async fn only_allowed_variables_are_read_and_errors_do_not_show_them() {
    let with = |name: &str| {
        format!("steps: [{{id: s, server: a, tool: echo}}]\noutputs: {{v: $env.{name}}}")
    };
    assert_eq!(outputs(&run(&with(ALLOWED), "{}").await.0)["v"], env!("CARGO_PKG_NAME"));
    assert_says(run(&with("NEVER_SET"), "{}").await.0.error.unwrap(), &["not set"]);

    let (refused, servers) = run(&with("PATH"), "{}").await;
    assert_says(refused.error.unwrap(), &["--allow-env PATH"]);
    assert!(servers.calls().is_empty());

    let telling = format!("steps: [{{id: s, server: a, tool: fail, args: {{v: $env.{ALLOWED}}}}}]");
    assert_says(run(&telling, "{}").await.0.error.unwrap(), &[r#"{"v":"********"}"#]);
    let telling = "steps: [{id: s, server: a, tool: fail, args: {password: $params.p}}]";
    assert_says(run(telling, r#"{"p": "hush"}"#).await.0.error.unwrap(), &[r#""********""#]);
}

#[test]
fn bad_references_are_refused_when_the_workflow_is_added() {
    let (mut engine, _) = engine();
    for (value, words) in [
        ("$steps.frist.result", &["line 4", "did you mean `first`?"][..]),
        ("$steps.second", &["has not ended"]),
        ("$steps.third", &["has not ended"]),
        ("$parms.x", &["did you mean `params`?"]),
        ("$5", &["`$$`"]),
        ("$item", &["`for_each`"]),
        ("$steps.first.rows[0]", &["rows.0"]),
        ("$params.a and $params.b", &["${params.name}"]),
        ("x ${params.a", &["no `}`"]),
    ] {
        let yaml = format!(
            "name: w\nsteps:\n- {{id: first, server: a, tool: t}}
- {{id: second, server: a, tool: t, args: {{x: ['{value}']}}}}\n- {{id: third, server: a, tool: t}}"
        );
        assert_says(engine.add_workflow(yaml).unwrap_err(), words);
    }
}

#[tokio::test]
async fn an_unknown_parameter_is_refused_unless_the_schema_declares_others() {
    for (inputs, params, is_refused) in [
        ("anyOf: [{required: [dry_run]}]", r#"{"dry_run": true, "other": 1}"#, true),
        ("additionalProperties: true", r#"{"dry_run": true, "other": 1}"#, false),
        ("additionalProperties: true", r#"{"dryrun": true}"#, true),
    ] {
        let steps = "steps: [{id: s, server: a, tool: echo, args: {dry: $params.dry_run}}]";
        let yaml = format!("params: {{dry_run: false}}\ninputs: {{{inputs}}}\n{steps}");
        assert_eq!(run(&yaml, params).await.1.calls().is_empty(), is_refused, "{inputs}: {params}");
    }
}
