//! The JSON Schemas take the files that the readers take, and point at slips.

use std::path::Path;

use jsonschema::Validator;
use mcpweave::config::Reader;
use serde_json::{Value, json};

use crate::support::Home;

async fn validator(kind: &str) -> Validator {
    jsonschema::draft7::new(&Home::new().json(&["schema", kind]).await).unwrap()
}

fn example(file: &str) -> Value {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples").join(file);
    Reader::default().parse(&file.into()).unwrap()
}

#[tokio::test]
async fn the_examples_fit_and_a_misspelled_key_or_a_wrong_value_does_not() {
    let project = example("triage/mcpweave.yaml");
    let (manifest, workflow) = (project["composites"][0].clone(), project["workflows"][0].clone());
    for (kind, mut good, mistakes) in [
        (
            "project",
            project,
            vec![("/mcpServers/chat", "args", json!("x")), ("/workflows/0", "step", json!([]))],
        ),
        (
            "composite",
            manifest,
            vec![("/tools/0", "alais", json!("x")), ("", "output", json!("yaml"))],
        ),
        (
            "workflow",
            workflow,
            vec![("/steps/0", "on_failure", json!("go")), ("/steps/0", "retry", json!(101))],
        ),
        (
            "forge",
            example("github/forge.yaml"),
            vec![("", "timeout", json!(true)), ("", "ulr", json!("x"))],
        ),
        (
            "forge-tool",
            example("github/getUser.yaml"),
            vec![("/annotations", "readOnly", json!(true)), ("", "paginate", json!("x"))],
        ),
    ] {
        let validator = validator(kind).await;
        (good["$schema"], good["x-anchors"]) = (json!("schema.json"), json!({}));
        let complaints: Vec<_> = validator.iter_errors(&good).map(|it| it.to_string()).collect();
        assert!(complaints.is_empty(), "{kind}: {complaints:?}");
        for (place, key, value) in mistakes {
            let mut bad = good.clone();
            bad.pointer_mut(place).unwrap()[key] = value;
            assert!(!validator.is_valid(&bad), "{kind}: {place}/{key}");
        }
    }
}

#[tokio::test]
async fn each_form_of_a_value_that_has_several_fits() {
    for (kind, document) in [
        (
            "workflow",
            json!({"steps": [{"id": "a", "timeout": 1.5, "retry_delay": "1s", "type": "checkpoint"}]}),
        ),
        (
            "composite",
            json!({"upstreams": [{"key": "k", "url": "http://x", "id": 1}], "prompt": null}),
        ),
        (
            "forge",
            json!({"url": "x", "timeout": 5, "token_ttl": "5m", "env": {"N": 1}, "output": "auto"}),
        ),
        ("forge-tool", json!({"name": "a", "query": "{a}", "paginate": true, "resource": "a://b"})),
        ("forge-tool", json!({"name": "a", "query": "{a}", "paginate": 3, "resource": true})),
    ] {
        assert!(validator(kind).await.is_valid(&document), "{kind}: {document}");
    }
}
