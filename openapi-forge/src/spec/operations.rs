//! Finds the operations of a spec.

use std::sync::Arc;

use mcpweave_registry_core::config::Diagnostic;
use reqwest::Method;

use super::{Documents, Node, members};

/// `trace` is missing because its reply repeats the request, credentials included.
const METHODS: [(&str, Method); 7] = [
    ("get", Method::GET),
    ("head", Method::HEAD),
    ("post", Method::POST),
    ("put", Method::PUT),
    ("patch", Method::PATCH),
    ("delete", Method::DELETE),
    ("options", Method::OPTIONS),
];

/// A spec's main document.
pub(crate) struct Spec {
    pub(crate) root: Node,
    pub(crate) is_swagger: bool,
}

pub(crate) struct Operation {
    pub(crate) method: Method,
    pub(crate) path: String,
    pub(crate) node: Node,
    /// What all the operations of the path share.
    pub(crate) path_item: Arc<Node>,
}

impl Operation {
    /// Returns the method and the path, as in `GET /pets/{id}`.
    pub(crate) fn route(&self) -> String {
        format!("{} {:.300}", self.method, self.path)
    }

    pub(crate) fn only_reads(&self) -> bool {
        matches!(self.method, Method::GET | Method::HEAD)
    }
}

impl Spec {
    pub(crate) fn of(root: Node) -> Result<Self, Diagnostic> {
        let is_swagger = match root.text("openapi").or(root.text("swagger")).as_deref() {
            Some(version) if version.starts_with('3') => false,
            Some(version) if version.starts_with('2') => true,
            Some(version) => {
                let message = format!("the spec is of version {version:.20}");
                return Err(Diagnostic::error(message).with_fix("convert it to 2.0, 3.0 or 3.1"));
            }
            None => {
                let message = "this is not an OpenAPI spec: it has no `openapi` or `swagger` key";
                return Err(Diagnostic::error(message));
            }
        };
        Ok(Self { root, is_swagger })
    }

    /// Returns Swagger's `consumes` or `produces`. An operation's own list replaces the spec's.
    pub(crate) fn media_types(&self, operation: &Operation, key: &str) -> Vec<String> {
        let holder = if operation.node.get(key).is_some() { &operation.node } else { &self.root };
        holder.texts(key)
    }

    /// Returns every operation, in the spec's order. Those that cannot be read go to `findings`.
    pub(crate) fn operations(
        &self,
        documents: &mut Documents,
        findings: &mut Vec<Diagnostic>,
    ) -> Result<Vec<Operation>, Diagnostic> {
        let Some(paths) = self.root.get("paths") else { return Ok(Vec::new()) };
        let paths = documents
            .follow(self.root.document, paths)
            .map_err(|cause| Diagnostic::error(format!("its `paths` cannot be read: {cause}")))?;
        let mut left_out = |what: String, cause: String| {
            findings.push(Diagnostic::warning(format!("left out {what}: {cause}")));
        };
        let mut operations = Vec::new();
        for (path, item) in members(&paths.members) {
            if path.starts_with("x-") || item.is_null() {
                continue;
            }
            let path_item = match documents.follow(paths.document, item) {
                Ok(found) => Arc::new(found),
                Err(cause) => {
                    left_out(format!("the path {path:.300}"), cause);
                    continue;
                }
            };
            for (key, method) in METHODS {
                match path_item.get(key).map(|it| documents.follow(path_item.document, it)) {
                    Some(Ok(node)) => {
                        let (path, path_item) = (path.to_string(), path_item.clone());
                        operations.push(Operation { method, path, node, path_item });
                    }
                    Some(Err(cause)) => left_out(format!("{method} {path:.300}"), cause),
                    None => {}
                }
            }
        }
        Ok(operations)
    }
}
