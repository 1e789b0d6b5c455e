use mcpweave_fixture::Step;

/// The capabilities of a client that takes every kind of question.
pub(crate) const ASKABLE: &str = r#"{"elicitation":{},"sampling":{},"roots":{"listChanged":true}}"#;
pub(crate) const ELICIT: &str = "elicitation/create";
pub(crate) const ACCEPT: &str =
    r#"{"action":"accept","content":{"n":123456789012345678901234567890}}"#;

pub(crate) fn ask(method: &str) -> Step {
    Step::Ask(method.into(), r#"{"message":"Which?","unknown":1e400}"#.into())
}
