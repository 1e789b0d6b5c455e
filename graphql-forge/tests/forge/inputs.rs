use mcpweave_fixture::{ApiReply, GraphqlApi};
use serde_json::{Value, json};

use super::support::{Folder, SHOP, assert_has, quiet_api};

const ORDERS: &str = "
# Lists orders.
query orders(
  $first: Int = 20
  # Which.
  $states: [State!]
  $filter: Filter
  $above: Money # At least.
  \"In kilos.\"
  $weight: Float
  $gift: Boolean!
) {
  orders(first: $first, states: $states, filter: $filter, above: $above, weight: $weight, gift: $gift) {
    totalCount
  }
}

query customer($key: Key!) { customer(key: $key) { ...Who } }

\"\"\"
Ships it.
\"\"\"
mutation ship($id: ID!) { ship(id: $id) { order { id } } }
";

fn with_tools(folder: Folder) -> Folder {
    folder.with("tools.graphql", ORDERS).with("who.gql", "fragment Who on Customer { name }")
}

fn orders_schema() -> Value {
    let span = json!({
        "type": "object",
        "properties": {
            "from": {"type": "string", "format": "date", "description": "The first day."},
            "days": {"type": "integer", "default": 7},
        },
        "required": ["from"],
        "additionalProperties": false,
    });
    let state = json!({"type": "string", "enum": ["OPEN", "SHIPPED"], "description": "OPEN: Not yet paid."});
    json!({
        "type": "object",
        "properties": {
            "first": {"type": "integer", "description": "How many.", "default": 20},
            "states": {"type": "array", "items": state, "description": "Which.", "default": ["OPEN"]},
            "filter": {"$ref": "#/$defs/Filter"},
            "above": {"description": "At least.\nCents."},
            "weight": {"type": "number", "description": "In kilos."},
            "gift": {"type": "boolean"},
        },
        "required": ["gift"],
        "additionalProperties": false,
        "$defs": {"Filter": {
            "type": "object",
            "properties": {
                "and": {"type": "array", "items": {"$ref": "#/$defs/Filter"}},
                "name": {"type": "string"},
                "span": span,
            },
            "additionalProperties": false,
            "description": "Narrows a list.",
        }},
    })
}

#[tokio::test]
async fn variables_get_exact_schemas_with_descriptions() {
    let api = quiet_api().await;
    let folder = with_tools(Folder::shop(&api, ""));
    assert_eq!(folder.findings().await, [""; 0]);
    let forge = folder.open().await;

    let [orders, customer, ship] = ["orders", "customer", "ship"].map(|name| forge.tool(name));
    assert_eq!(orders["inputSchema"], orders_schema());
    assert_eq!(customer["inputSchema"]["properties"]["key"]["maxProperties"], 1);
    assert_eq!(orders["description"], "Lists orders.");
    assert_eq!(customer["description"], "Finds a customer.\n\nIt takes an id or an email.");
    assert_eq!(ship["description"], "Ships it.");
    assert_eq!(orders["annotations"], json!({"readOnlyHint": true}));
    assert_eq!(ship["annotations"], Value::Null);
}

#[tokio::test]
async fn an_operation_is_sent_with_its_own_fragments_and_no_descriptions() {
    let api = quiet_api().await;
    let folder = with_tools(Folder::shop(&api, ""));
    let forge = folder.open().await;
    forge.text("customer", r#"{"key": {"id": 7}}"#).await;
    assert_eq!(
        api.last().string("/query").unwrap(),
        "query customer($key: Key!) { customer(key: $key) { ...Who } }\nfragment Who on Customer { name }"
    );
    forge.text("orders", r#"{"gift": true}"#).await;
    assert!(!api.last().raw().contains("kilos"));
}

/// The schema's own answer to an introspection query, or its errors.
fn introspect(query: &str) -> String {
    use apollo_compiler::{ExecutableDocument, Schema, introspection, request};
    let schema = Schema::parse_and_validate(SHOP, "").unwrap();
    let Ok(document) = ExecutableDocument::parse_and_validate(&schema, query, "") else {
        return r#"{"errors": [{"message": "unknown field"}]}"#.into();
    };
    let operation = document.operations.get(None).unwrap();
    let variables =
        request::coerce_variable_values(&schema, operation, &Default::default()).unwrap();
    let implementers = schema.implementers_map();
    let reply =
        introspection::partial_execute(&schema, &implementers, &document, operation, &variables);
    serde_json::to_string(&reply.unwrap()).unwrap()
}

#[tokio::test]
async fn introspection_live_or_saved_gives_what_the_sdl_gives() {
    let api =
        GraphqlApi::start(|it, _| ApiReply::ok(introspect(&it.string("/query").unwrap()))).await;
    let live = with_tools(Folder::new(&api, "schema: introspect\nheaders: {X-Key: k}"));
    assert_eq!(live.open().await.tool("orders")["inputSchema"], orders_schema());
    assert_eq!(api.last().header("x-key"), Some("k"));

    let reply: Value = introspect(&api.last().string("/query").unwrap()).parse().unwrap();
    for saved in [&reply, &reply["data"]] {
        let folder =
            Folder::new(&api, "schema: s.json").with("s.json", format!("\u{feff}{saved:#}"));
        assert_eq!(with_tools(folder).open().await.tool("orders")["inputSchema"], orders_schema());
    }
}

#[tokio::test]
async fn wrong_arguments_are_all_named_and_nothing_is_sent() {
    let api = quiet_api().await;
    let folder = with_tools(Folder::shop(&api, "scalars: {Money: integer}"));
    let forge = folder.open().await;

    let arguments = r#"{"first": 1.5, "states": ["OPEN", "SHIPED", null], "above": "1", "gift": null,
        "filter": {"and": [{"nmae": "x", "span": {"days": 2147483648}}]}}"#;
    let problems = [
        "invalid argument: first must be a whole number, not a fraction",
        r#"invalid argument: states[1] cannot be "SHIPED"; did you mean `SHIPPED`?"#,
        "invalid argument: states[2] must not be null",
        "invalid argument: filter.and[0] has no field `nmae`; did you mean `name`?",
        "invalid argument: filter.and[0].span.days must be from -2147483648 to 2147483647",
        "missing required argument: filter.and[0].span.from",
        "invalid argument: above must be a whole number, not a string",
        "invalid argument: gift must not be null",
    ];
    assert_eq!(forge.error("orders", arguments).await, problems.join("\n"));
    for (key, words) in [
        (r#"{"id": 1, "email": "a"}"#, "exactly one"),
        (r#"{"id": null}"#, "exactly one"),
        (r#"{"id": 1, "\u0069d": true}"#, "twice"),
        ("[]", "must be an object, not an array"),
    ] {
        assert_has(&forge.error("customer", &format!(r#"{{"key": {key}}}"#)).await, &[words]);
    }
    assert_has(&forge.error("customer", "[]").await, &["must be an object"]);
    assert!(api.requests().is_empty());
}

#[tokio::test]
async fn a_recursive_input_arrives_intact_up_to_the_limit() {
    let api = quiet_api().await;
    let folder = with_tools(Folder::shop(&api, ""));
    let forge = folder.open().await;
    let nested = |levels: usize| {
        let (open, close) = (r#"{"and":["#.repeat(levels), "]}".repeat(levels));
        format!(r#"{{"filter":{open}{{"name":"\ud800"}}{close},"above":1e400,"gift":true}}"#)
    };
    forge.text("orders", &nested(5)).await;
    assert_eq!(api.last().at("/variables"), Some(&*nested(5)));
    assert_has(&forge.error("orders", &nested(5_000)).await, &["limit of 64"]);
}

#[tokio::test]
async fn types_that_double_at_each_level_give_a_small_schema() {
    let api = quiet_api().await;
    let level = |n: u32| format!("input L{n} {{ a: L{0}, b: L{0} }}\n", n + 1);
    let levels: String = (0..40).map(level).collect();
    let folder = Folder::new(&api, "schema: s.graphql")
        .with("s.graphql", levels + "input L40 { x: AWSJSON } type Query { q(l: L0): Int }")
        .with("q.graphql", "query ($l: L0) { q(l: $l) }");
    let schema = folder.open().await.tool("q")["inputSchema"].take();
    assert_eq!(schema["$defs"].as_object().unwrap().len(), 41);
    assert_eq!(schema["$defs"]["L40"]["properties"]["x"]["description"], "A GraphQL `AWSJSON`.");
}

#[tokio::test]
async fn without_a_schema_the_operation_still_gives_types() {
    let api = quiet_api().await;
    let query = "query ($n: Int!, $on: Boolean = true, $ids: [ID!], $f: F) { a(n: $n, i: $ids, f: $f) @include(if: $on) }";
    let folder = Folder::new(&api, "").with("a.yaml", format!("name: a\nquery: '{query}'")).with(
        "b.yaml",
        format!(
            "name: b\nquery: '{query}'\ninputs: [{{name: f, type: object}}, {{name: n, type: Int}}]"
        ),
    );
    assert_eq!(folder.findings().await, [""; 0]);
    let forge = folder.open().await;

    let mut properties = json!({
        "n": {"type": "integer"},
        "on": {"type": "boolean", "default": true},
        "ids": {"type": "array", "items": {"type": "string"}},
        "f": {"description": "A GraphQL `F`."},
    });
    assert_eq!(forge.tool("a")["inputSchema"]["properties"], properties);
    assert_eq!(forge.tool("a")["annotations"]["readOnlyHint"], true);
    properties["f"] = json!({"type": "object", "properties": {}, "additionalProperties": true});
    assert_eq!(forge.tool("b")["inputSchema"]["properties"], properties);
    forge.text("a", r#"{"n": 1, "f": "anything"}"#).await;
    assert_has(&forge.error("b", r#"{"n": 1, "f": "anything"}"#).await, &["f must be an object"]);
}

#[tokio::test]
async fn a_schema_makes_classic_inputs_exact() {
    let api = quiet_api().await;
    let tool = "name: t
query: 'query ($n: Int, $s: State!) { orders(first: $n, states: [$s]) { totalCount } }'
inputs: [{name: n, type: number}, {name: s, type: string}]";
    let tool = Folder::shop(&api, "").with("t.yaml", tool).open().await.tool("t");
    assert_eq!(tool["inputSchema"]["properties"]["n"]["type"], "integer");
    assert_eq!(tool["inputSchema"]["properties"]["s"]["enum"], json!(["OPEN", "SHIPPED"]));
    assert_eq!(tool["annotations"], Value::Null);
}

#[tokio::test]
async fn a_served_default_is_exact_and_fits_its_schema() {
    let api = quiet_api().await;
    let operation = "query t($big: Big = 123456789012345678901234567890, $ids: [[ID]] = [1, 2]) { a(b: $big, i: $ids) }";
    let tool = Folder::new(&api, "").with("t.graphql", operation).open().await.tool("t");
    assert_eq!(tool["inputSchema"]["properties"]["big"].get("default"), None);
    assert_eq!(tool["inputSchema"]["properties"]["ids"]["default"], json!([["1"], ["2"]]));
}

#[tokio::test]
async fn an_introspected_default_that_is_not_graphql_only_makes_its_input_optional() {
    let api = quiet_api().await;
    for default in [r#"{"a": 1}"#, "", "two words"] {
        let ty = json!({"kind": "NON_NULL", "ofType": {"kind": "SCALAR", "name": "JSON"}});
        let field = json!({"name": "a", "type": ty, "args": [{"name": "j", "type": ty, "defaultValue": default}]});
        let query = json!({"kind": "OBJECT", "name": "Query", "fields": [field]});
        let saved = json!({"__schema": {"queryType": query, "types": [query]}});
        let folder = Folder::new(&api, "schema: s.json").with("s.json", saved.to_string());
        assert_eq!(folder.with("t.graphql", "{ a }").findings().await, [""; 0], "{default}");
    }
}
