//! Evaluates a step's `when`.

use std::cmp::Ordering;

use mcpweave_registry_core::Json;
use serde_json::Value;

use super::{evaluate::Scope, node::Node};
use crate::model::{Condition, Root, Template};

/// The result of a condition, with missing data treated as null.
struct Verdict {
    holds: bool,
    /// Describes the missing data that could have changed the result, if any.
    doubt: Option<String>,
}

struct Operand {
    value: Node,
    /// The value, or the JSON in it if it is a step's text result.
    content: Node,
    /// The reason why the value is unknown, if it comes from a failed call.
    unknown: Option<String>,
    /// The reason why the value is missing, if it is missing and the reference is not optional.
    absent: Option<String>,
}

impl Scope<'_> {
    /// Decides whether a step runs. Missing data may cause a step to be skipped, but it is an error
    /// if a step would run because of it.
    pub(super) fn decide(&self, condition: &Condition) -> Result<bool, String> {
        match self.verdict(condition)? {
            Verdict { holds: true, doubt: Some(doubt) } => {
                Err(format!("{doubt}; end the reference with `?` if the step is to run without it"))
            }
            Verdict { holds, .. } => Ok(holds),
        }
    }

    fn verdict(&self, condition: &Condition) -> Result<Verdict, String> {
        match condition {
            Condition::Truthy(template) => {
                let Operand { content, unknown, .. } = self.operand(template)?;
                Ok(Verdict { holds: is_truthy(content.json()), doubt: unknown })
            }
            Condition::Not(inner) => {
                self.verdict(inner).map(|it| Verdict { holds: !it.holds, ..it })
            }
            Condition::All(conditions) => self.first_that_is(false, conditions),
            Condition::Any(conditions) => self.first_that_is(true, conditions),
            Condition::Compare(wanted, operands) => {
                let (a, b) = (self.operand(&operands[0])?, self.operand(&operands[1])?);
                if wanted.is_eq() {
                    let holds = are_equal(a.value.json(), b.value.json())
                        || are_equal(a.content.json(), b.content.json());
                    return Ok(Verdict { holds, doubt: a.unknown.or(b.unknown) });
                }
                let holds = order(&a.content, &b.content)? == Some(*wanted);
                Ok(Verdict { holds, doubt: a.absent.or(b.absent) })
            }
        }
    }

    /// Evaluates to `decisive` if any of `conditions` does, and otherwise to its opposite.
    fn first_that_is(&self, decisive: bool, conditions: &[Condition]) -> Result<Verdict, String> {
        let mut whole = Verdict { holds: !decisive, doubt: None };
        for condition in conditions {
            let Verdict { holds, doubt } = self.verdict(condition)?;
            if holds == decisive && doubt.is_none() {
                return Ok(Verdict { holds, doubt });
            } else if holds == decisive {
                whole.holds = decisive;
            }
            whole.doubt = whole.doubt.or(doubt);
        }
        Ok(whole)
    }

    fn operand(&self, template: &Template) -> Result<Operand, String> {
        let null = || Node::new(Value::Null.into());
        let plain =
            |value: Node| Operand { content: value.clone(), value, unknown: None, absent: None };
        let Template::Reference(reference) = template else {
            return Ok(plain(self.value(template)?.unwrap_or_else(null)));
        };
        let is_step = matches!(reference.root, Root::Step(_));
        match self.follow(reference) {
            Ok(value) if value.json().is_null() && self.refers_to_failed_call(reference) => {
                let unknown = format!("`{}` is null, since its call failed", reference.text);
                let unknown = Some(unknown).filter(|_| !reference.optional);
                Ok(Operand { absent: unknown.clone(), unknown, ..plain(value) })
            }
            Ok(value) if is_step && reference.path.is_empty() => {
                Ok(Operand { content: value.content().clone(), ..plain(value) })
            }
            Ok(value) => Ok(plain(value)),
            Err(error) if !error.is_absence() => Err(error.of(reference)),
            Err(error) => {
                let absent = (!reference.optional).then(|| error.of(reference));
                let is_unknown = self.refers_to_failed_call(reference);
                Ok(Operand {
                    unknown: absent.clone().filter(|_| is_unknown),
                    absent,
                    ..plain(null())
                })
            }
        }
    }
}

fn is_truthy(json: &Json) -> bool {
    let text = json.text();
    match text.strip_prefix(['[', '{']) {
        Some(inside) => !inside.trim_start().starts_with([']', '}']),
        None => !matches!(text, "null" | "false" | "\"\"") && text.parse() != Ok(0.0),
    }
}

fn are_equal(a: &Json, b: &Json) -> bool {
    let is_alike = || a.text().get(..1) == b.text().get(..1);
    a == b
        || order_of_numbers(a, b).is_some_and(Ordering::is_eq)
        || is_alike()
            && a.text().starts_with(['"', '[', '{'])
            && a.to::<Value>().is_ok_and(|a| b.to::<Value>().is_ok_and(|b| a == b))
}

/// Compares two numbers or two strings. Returns `None` if either value is null.
fn order(a: &Node, b: &Node) -> Result<Option<Ordering>, String> {
    let of_texts = || Some(a.json().as_str()?.cmp(&b.json().as_str()?));
    match order_of_numbers(a.content().json(), b.content().json()).or_else(of_texts) {
        None if !a.json().is_null() && !b.json().is_null() => {
            Err(format!("{} and {} have no order", a.describe(), b.describe()))
        }
        order => Ok(order),
    }
}

fn order_of_numbers(a: &Json, b: &Json) -> Option<Ordering> {
    // Compare as integers first, since floats cannot distinguish long ids.
    match (a.text().parse::<i128>(), b.text().parse::<i128>()) {
        (Ok(a), Ok(b)) => Some(a.cmp(&b)),
        _ => a.text().parse::<f64>().ok()?.partial_cmp(&b.text().parse().ok()?),
    }
}
