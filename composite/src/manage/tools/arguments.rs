//! A management tool's arguments, checked against its spec.

use mcpweave_registry_core::{Json, Object, Request, config::Diagnostic};
use serde_json::Value;

use super::specs::{Kind, Spec};
use crate::{Error, results};

/// Checked arguments. A null argument counts as absent.
pub(super) struct Arguments(Object);

impl Arguments {
    pub(super) fn check(spec: &Spec, request: &Request) -> Result<Self, Error> {
        let mut given = results::arguments(request).map_err(Error::invalid)?;
        let names = || spec.arguments().map(|(name, ..)| *name);
        let unknown = given.iter().filter(|(name, _)| !names().any(|known| known == *name));
        let unknown = unknown.take(10).map(|(name, _)| {
            let known = names().collect::<Vec<_>>().join("`, `");
            let fix =
                if known.is_empty() { "it takes none".into() } else { format!("use `{known}`") };
            let problem = Diagnostic::error(format!("the argument `{name}` is not known"));
            problem.with_fix(fix).suggesting(name, names())
        });
        let mut problems: Vec<_> = unknown.collect();
        given.retain(|_, value| !value.is_null());
        for (name, ..) in spec.required.iter().filter(|(name, ..)| given.get(name).is_none()) {
            problems.push(Diagnostic::error(format!("`{name}` is required")));
        }
        for &(name, kind, _) in spec.arguments() {
            if let Some(wanted) = given.get(name).and_then(|value| mismatch(kind, value)) {
                problems.push(Diagnostic::error(format!("`{name}` must be {wanted}")));
            }
        }
        if problems.is_empty() { Ok(Self(given)) } else { Err(Error::Invalid(problems)) }
    }

    pub(super) fn raw(&self, name: &str) -> Option<&Json> {
        self.0.get(name)
    }

    pub(super) fn optional_text(&self, name: &str) -> Option<String> {
        self.raw(name).map(|value| value.as_text().into_owned())
    }

    pub(super) fn text(&self, name: &str) -> String {
        self.optional_text(name).unwrap_or_default()
    }

    pub(super) fn version(&self) -> Option<u32> {
        self.optional_text("version")?.parse().ok()
    }

    pub(super) fn flag(&self, name: &str) -> Option<bool> {
        self.raw(name)?.to().ok()
    }

    /// Returns all arguments except `name`, as a JSON object.
    pub(super) fn without(&self, name: &str) -> Result<Value, Error> {
        let mut rest = self.0.clone();
        rest.remove(name);
        Json::from(&rest).to().map_err(|error| Error::invalid(format!("the arguments: {error}")))
    }
}

/// Returns a description of the expected type if `value` is not of that kind.
fn mismatch(kind: Kind, value: &Json) -> Option<&'static str> {
    let text = value.text();
    let (fits, wanted) = match kind {
        // A name or an id may well be all digits.
        Kind::Text => (value.as_str().is_some() || text.parse::<u64>().is_ok(), "text"),
        Kind::Number => (text.trim_matches('"').parse::<u32>().is_ok(), "a whole number"),
        Kind::Flag => (matches!(text, "true" | "false"), "true or false"),
        Kind::Texts | Kind::Objects => (text.starts_with('['), "an array"),
        Kind::Object => (value.is_object(), "an object"),
        Kind::Document => (value.is_object() || value.as_str().is_some(), "text or an object"),
    };
    (!fits).then_some(wanted)
}
