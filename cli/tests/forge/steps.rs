//! GraphQL tools as the steps of a workflow: a mutation runs once, and only when it is meant to.

use mcpweave_fixture::{ApiReply, Fixture, GraphqlApi, Script, Step};
use serde_json::{Value, json};

use crate::support::Home;

const HOLDS: &str = "query holds { holds { id reason } }";
const PAGES: &str = "query pages($after: String) { holds(after: $after) { nodes { id } pageInfo { hasNextPage endCursor } } }";

struct Shop {
    home: Home,
    api: GraphqlApi,
}

impl Shop {
    /// `broken` and `refund(order: 0)` fail after they have reached the API.
    async fn new() -> Self {
        let api = GraphqlApi::start(|request, number| {
            let query = request.string("/query").unwrap();
            let holds = json!([{"id": 1, "reason": "fraud"}, {"id": 2, "reason": "audit"}]);
            let page = json!({"nodes": [], "pageInfo": {"hasNextPage": true, "endCursor": number}});
            match query.split([' ', '(']).nth(1).unwrap() {
                "holds" => ApiReply::ok(json!({"data": {"holds": holds}})),
                "pages" => ApiReply::ok(json!({"data": {"holds": page}})),
                "refund" if request.value("/variables")["order"] != 0 => {
                    ApiReply::ok(r#"{"data":{}}"#)
                }
                _ => ApiReply::status(502, "bad gateway"),
            }
        });
        let (home, api) = (Home::new(), api.await);
        home.write("api/forge.yaml", format!("url: {}", api.url()));
        home.write(
            "api/holds.yaml",
            json!({"name": "holds", "output": "auto", "query": HOLDS}).to_string(),
        );
        let pages = json!({"name": "pages", "paginate": 2, "query": PAGES});
        home.write("api/pages.yaml", pages.to_string());
        home.write("api/broken.yaml", "name: broken\ninputs: []\nquery: 'query broken { a }'");
        let refund = "mutation refund($order: Int, $dryRun: Boolean) { refund(order: $order, dryRun: $dryRun) }";
        home.write("api/refund.graphql", refund);
        home.add("api", json!({"graphql": "api"})).await;
        Self { home, api }
    }

    async fn run(&self, steps: Value) -> Value {
        self.register("w", steps).await;
        self.home.run(&["workflow", "run", "w", "--json"]).await.stdout.parse().unwrap()
    }

    async fn register(&self, name: &str, steps: Value) {
        self.home.write("w.json", json!({"name": name, "steps": steps}).to_string());
        self.home.json(&["workflow", "register", "w.json"]).await;
    }

    fn count(&self, operation: &str) -> usize {
        self.api.requests().iter().filter(|request| request.raw().contains(operation)).count()
    }
}

fn step(tool: &str, more: Value) -> Value {
    let mut step = json!({"id": tool, "server": "api", "tool": tool});
    step.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    step
}

fn refund_unless(reference: &str) -> Value {
    step("refund", json!({"when": {"not": reference}}))
}

#[tokio::test]
async fn a_guard_reads_the_data_however_a_model_would_be_shown_it() {
    let shop = Shop::new().await;
    let direct = shop.home.serve(&[]).await.call("api_holds", "{}").await;
    assert!(direct.text().contains("holds[2]{id,reason}"), "{direct:?}");

    let run = shop
        .run(json!([step("holds", json!({})), refund_unless("$steps.holds.result.data.holds")]))
        .await;

    assert_eq!((&run["steps"][1]["status"], shop.count("refund")), (&json!("skipped"), 0));
}

#[tokio::test]
async fn a_guard_that_cannot_see_all_the_data_fails_the_run() {
    let shop = Shop::new().await;
    let text = Fixture::stdio(Script::new().tool("say", [Step::Text("2 holds".into())]));
    shop.home.add("text", text.entry()).await;
    let (nodes, pages) = ("$steps.pages.result.data.holds.nodes", step("pages", json!({})));
    let said = json!({"id": "said", "server": "text", "tool": "say"});
    let failed = step("broken", json!({"on_failure": "continue"}));
    let each_failed = step("broken", json!({"for_each": [1], "on_failure": "continue"}));
    let for_each_without_holds =
        step("refund", json!({"for_each": "$steps.broken", "when": {"not": "$item.holds"}}));
    let small =
        step("refund", json!({"when": {"not": {"greater": ["$steps.holds.data.total", 5]}}}));
    for (steps, cause) in [
        (json!([pages, refund_unless(nodes)]), "the result was cut"),
        (json!([pages, step("refund", json!({"for_each": "$steps.pages"}))]), "the result was cut"),
        (json!([said, refund_unless("$steps.said.holds?")]), "text that is not JSON"),
        (
            json!([step("holds", json!({})), refund_unless("$steps.holds.data.holds.id")]),
            "a list of 2",
        ),
        (json!([failed, refund_unless("$steps.broken.data.holds")]), "status is `failed`"),
        (json!([failed, refund_unless("$steps.broken")]), "status is `failed`"),
        (json!([each_failed, for_each_without_holds]), "no `holds` in null"),
        (json!([step("holds", json!({})), small]), "no `total`"),
    ] {
        let run = shop.run(steps).await;
        assert!(run["error"].as_str().is_some_and(|it| it.contains(cause)), "{cause}: {run}");
    }
    let paused =
        shop.run(json!([pages, {"id": "wait", "type": "checkpoint"}, refund_unless(nodes)])).await;
    let resume = ["workflow", "resume", paused["run_id"].as_str().unwrap()];
    shop.home.run(&resume).await.assert_failed(1, &["the result was cut"]);
    assert_eq!(shop.count("refund"), 0);

    shop.run(json!([step("pages", json!({"partial": true})), refund_unless(nodes)])).await;
    assert_eq!(shop.count("refund"), 1);
}

#[tokio::test]
async fn an_argument_that_would_be_dropped_stops_the_call() {
    let shop = Shop::new().await;
    shop.register("w", json!([step("refund", json!({}))])).await;
    let upstreams = json!([{"key": "api", "service": "api"}]);
    let fixed = json!([{"upstream": "api", "tool": "refund", "arguments": {"preview": true}}]);
    shop.home
        .create(json!({"name": "c", "upstreams": upstreams, "tools": fixed, "workflows": ["w"]}))
        .await;

    let direct = shop.home.serve(&[]).await.call("api_refund", r#"{"dry_run": true}"#).await;
    assert!(direct.is_tool_error() && direct.text().contains("`dryRun`"), "{direct:?}");
    let composite = shop.home.serve(&["--composite", "c"]).await;
    assert!(
        composite.call("w", r#"{"dry_run": true}"#).await.text().contains("no parameter `dry_run`")
    );
    assert_eq!(composite.call("api_refund", "{}").await.error_code(), Some(-32602));
    assert_eq!(shop.count("refund"), 0);
}

#[tokio::test]
async fn only_what_is_safe_to_repeat_is_retried_once_it_may_have_run() {
    let shop = Shop::new().await;
    let failing = |more: Value| {
        let mut step = step("refund", more);
        step["args"] = json!({"order": 0});
        step
    };
    shop.register("inner", json!([step("refund", json!({})), step("broken", json!({}))])).await;
    for (step, operation, runs) in [
        (step("broken", json!({"retry": 2})), "broken", 3),
        (failing(json!({"retry": 2, "idempotent": true})), "refund", 3),
        (json!({"id": "n", "workflow": "inner", "retry": 2}), "refund", 1),
        (failing(json!({"retry": 2})), "refund", 1),
    ] {
        let before = shop.count(operation);
        let run = shop.run(json!([step])).await;
        assert_eq!(shop.count(operation) - before, runs, "{step}: {run}");
        assert_eq!(run["error"].as_str().unwrap().contains("not retried"), runs == 1, "{run}");
    }
    let check = shop.home.run(&["check"]).await;
    assert!(check.code == Some(1) && check.stdout.contains("`retry` does nothing"), "{check:?}");

    shop.home.write("api/forge.yaml", "url: http://127.0.0.1:9/graphql");
    let unsent = shop.run(json!([failing(json!({"retry": 2}))])).await;
    assert!(unsent["error"].as_str().unwrap().ends_with("(3 attempts)"), "{unsent}");
}
