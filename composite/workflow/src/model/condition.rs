//! A step's `when`.

use std::cmp::Ordering;

use mcpweave_registry_core::config::Diagnostic;
use serde_json::Value;

use super::{Template, names::Names};

const OPERATORS: [&str; 6] = ["equals", "greater", "less", "not", "all", "any"];
const FIX: &str = "write a reference, or one of `equals`, `greater` and `less` with two values, \
                   `not` with a condition, `all` and `any` with a list of them";

pub enum Condition {
    Truthy(Template),
    /// Holds if comparing the first value with the second gives this ordering.
    Compare(Ordering, Box<[Template; 2]>),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl Condition {
    pub(super) fn read(value: &Value, names: &mut Names) -> Self {
        Self::try_read(value, names).unwrap_or_else(|problem| {
            names.report(problem);
            Self::Any(Vec::new())
        })
    }

    fn try_read(value: &Value, names: &mut Names) -> Result<Self, Diagnostic> {
        let invalid = |message: &str| Diagnostic::error(message).with_fix(FIX);
        let (operator, operand) = match value {
            Value::Bool(_) => return Ok(Self::Truthy(Template::read(value, names))),
            // Reject operators: `$params.n > 1` would parse as a path that never exists.
            Value::String(text) if !text.contains([' ', '=', '<', '>', '!', '&', '|']) => {
                return match Template::read(value, names) {
                    Template::Literal(_) | Template::Text(_) => {
                        Err(invalid("plain text is not a condition"))
                    }
                    reference => Ok(Self::Truthy(reference)),
                };
            }
            Value::String(_) => {
                return Err(invalid("a condition cannot have operators such as `>` in its text"));
            }
            Value::Object(map) if map.len() == 1 => map.iter().next().unzip(),
            _ => (None, None),
        };
        let (operator, operand) =
            operator.zip(operand).ok_or(invalid("this is not a valid condition"))?;
        let mut compare = |ordering| match operand.as_array().map(Vec::as_slice) {
            Some([a, b]) => {
                Ok(Self::Compare(ordering, [a, b].map(|it| Template::read(it, names)).into()))
            }
            _ => Err(Diagnostic::error(format!("`{operator}` takes a list of two values"))),
        };
        match (operator.as_str(), operand) {
            ("equals", _) => compare(Ordering::Equal),
            ("greater", _) => compare(Ordering::Greater),
            ("less", _) => compare(Ordering::Less),
            ("not", _) => Ok(Self::Not(Self::read(operand, names).into())),
            ("all" | "any", Value::Array(parts)) => {
                let parts = parts.iter().map(|part| Self::read(part, names)).collect();
                Ok(if operator == "all" { Self::All(parts) } else { Self::Any(parts) })
            }
            ("all" | "any", _) => Err(Diagnostic::error(format!("`{operator}` takes a list"))),
            _ => {
                Err(invalid(&format!("`{operator}` is not known")).suggesting(operator, OPERATORS))
            }
        }
    }
}
