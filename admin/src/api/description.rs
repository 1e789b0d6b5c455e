//! Adds to the generated description what all operations have in common.

use serde_json::{Value, json};
use utoipa::{PartialSchema, openapi::OpenApi};

use crate::failure::Failure;

pub(super) fn complete(generated: OpenApi) -> Value {
    let mut document = json!(generated);
    document["info"] = json!({
        "title": "mcpweave admin API",
        "version": "1",
        "description": "Every request needs an admin credential. A body must be `application/json`. In a path, the names `.` and `..` are written `~.` and `~..`.",
    });
    document["security"] = json!([{"admin": []}]);
    document["components"]["securitySchemes"] =
        json!({"admin": {"type": "http", "scheme": "bearer"}});
    document["components"]["schemas"]["Failure"] = json!(Failure::schema());
    let failure = json!({
        "description": "The request failed. 409 means that it conflicts with what is stored, or with someone else's change.",
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Failure"}}},
    });
    for (path, item) in document["paths"].as_object_mut().into_iter().flatten() {
        for operation in item.as_object_mut().into_iter().flat_map(|it| it.values_mut()) {
            operation["responses"]["200"]["description"] = "The request succeeded.".into();
            operation["responses"]["default"] = failure.clone();
            operation["tags"] = json!([path.split('/').nth(3)]);
        }
        let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        item["parameters"] = names.map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}})).collect();
    }
    document
}
