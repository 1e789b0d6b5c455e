use serde_json::{Value, json};

use super::support::{Scene, one};

/// Returns the input schema of a tool whose body has the schema `body`.
async fn converted(body: &str, components: &str) -> Value {
    let spec = one(
        "post /",
        &format!("requestBody: {{content: {{application/json: {{schema: {body}}}}}}}"),
    );
    let spec = format!("{spec}components: {{schemas: {{{components}}}}}")
        .replace("@", "$ref: '#/components/schemas/");
    let schema = Scene::quiet(&spec).await.schema();
    jsonschema::draft202012::meta::validate(&schema).unwrap();
    schema
}

fn accepts(schema: &Value, body: Value) -> bool {
    jsonschema::draft202012::new(schema).unwrap().is_valid(&json!({"body": body}))
}

#[tokio::test]
async fn a_cycle_stays_finite_and_only_what_is_reached_is_defined() {
    let components = "Node: {type: object, properties: {next: {@Link'}, size: {@Size'}}},
      Link: {type: object, properties: {to: {@Node'}}}, Size: {type: integer}, Unused: {@Node'}";
    let schema = converted("{@Node'}", components).await;
    assert_eq!(schema["properties"]["body"]["type"], "object");
    assert_eq!(schema["$defs"].as_object().unwrap().keys().collect::<Vec<_>>(), ["Link", "Node"]);
    assert!(accepts(&schema, json!({"next": {"to": {"size": 1}}})));
    assert!(!accepts(&schema, json!({"next": {"to": {"size": "one"}}})));
}

#[tokio::test]
async fn definitions_past_the_budget_accept_anything() {
    let link = |n: usize| {
        format!(
            "T{n}: {{description: {}, properties: {{next: {{@T{}'}}}}}}",
            "x".repeat(1_000),
            (n + 1) % 5_000
        )
    };
    let schema = converted("{@T0'}", &(0..5_000).map(link).collect::<Vec<_>>().join(", ")).await;
    assert!((30_000..36_000).contains(&schema.to_string().len()));
    assert!(accepts(&schema, (0..60).fold(json!({}), |inner, _| json!({"next": inner}))));
}

#[tokio::test]
async fn openapis_own_keywords_keep_their_meaning() {
    let body = "{type: object, required: [id, name], properties: {
      id: {@Id'}, name: {type: string, nullable: true, enum: [a, 1.10]}, owner: {@Owner', nullable: true},
      age: {type: number, minimum: 0, exclusiveMinimum: true},
      either: {oneOf: [{type: number}, {type: integer}]}}}";
    let components = "Id: {type: integer, readOnly: true},
      Owner: {allOf: [{@Named'}, {required: [since]}]}, Named: {type: object, required: [name]}";
    let schema = converted(body, components).await;
    assert_eq!(schema["properties"]["body"]["properties"].get("id"), None);
    assert!(accepts(&schema, json!({"name": null, "owner": null, "age": 0.5, "either": 1})));
    assert!(accepts(&schema, json!({"name": "1.10", "owner": {"name": 1, "since": 2}})));
    for wrong in
        [json!({}), json!({"name": "a", "age": 0}), json!({"name": "a", "owner": {"since": 2}})]
    {
        assert!(!accepts(&schema, wrong.clone()), "{wrong}");
    }
}

#[tokio::test]
async fn keywords_with_invalid_values_are_left_out() {
    let body = r"{type: Object, required: true, xml: {name: a}, properties: {
      a: {type: text, pattern: '(?i)\A[', maxLength: '9', multipleOf: 0, enum: [], required: true},
      b: {type: array}, c: 7, d: {allOf: [], description: {}, minimum: low}}}";
    let properties = json!({"a": {}, "b": {"type": "array", "items": {}}, "c": {}, "d": {}});
    let expected = json!({"type": "object", "properties": properties, "required": ["a"]});
    assert_eq!(converted(body, "").await["properties"]["body"], expected);
}

#[tokio::test]
async fn a_schema_of_any_depth_overflows_no_stack() {
    let deep = format!("{}{{}}{}", r#"{"items":"#.repeat(20_000), "}".repeat(20_000));
    let operation = format!(
        r#"{{"operationId": "op", "parameters": [{{"name": "a", "in": "query", "schema": {deep}}}]}}"#
    );
    let scene = Scene::quiet(&format!(
        r#"{{"openapi": "3.1.0", "paths": {{"/": {{"get": {operation}}}}}}}"#
    ))
    .await;
    assert!(scene.schema().to_string().len() < 1_000);
}

#[tokio::test]
async fn a_discriminator_is_explained() {
    for (mapping, values) in
        [("", "`Cat`, `Dog`"), (", mapping: {c: '#/components/schemas/Cat'}", "`c` for Cat")]
    {
        let body = format!(
            "{{oneOf: [{{@Cat'}}, {{@Dog'}}], discriminator: {{propertyName: kind{mapping}}}}}"
        );
        let schema = converted(&body, "Cat: {}, Dog: {}").await;
        assert_eq!(
            schema["properties"]["body"]["description"],
            format!("`kind` says which kind it is: {values}.")
        );
    }
}

#[tokio::test]
async fn a_reference_that_is_spelled_with_escapes_is_still_one() {
    let spec = r##"{"openapi": "3.1.0", "N": {"items": {"\u0024ref": "#/N"}},
      "paths": {"/": {"get": {"parameters": [{"name": "a", "in": "query", "schema": {"$ref": "#/N"}}]}}}}"##;
    assert_eq!(
        Scene::quiet(spec).await.schema()["$defs"],
        json!({"N": {"items": {"$ref": "#/$defs/N"}}})
    );
}
