//! The values of references, templates and conditions at one point of a run.

use std::{cmp::Ordering, fmt};

use mcpweave_registry_core::Json;
use serde_json::Value;

use super::{Shared, State, node::Node};
use crate::{
    StepStatus,
    results::as_text,
    workflow::{Condition, Piece, Reference, Root, Segment, Template},
};

/// As large as a server's message may be. A template can repeat a large result any number of times.
const MAX_RENDERED_BYTES: usize = 64 << 20;

#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    state: &'a State,
    shared: &'a Shared,
    item: Option<(usize, &'a Node)>,
    /// Whether a step that was skipped stands for null. No tool should be sent that unasked.
    skipped_is_null: bool,
}

/// Why a reference leads to nothing. Saying so is left for later, since most misses are no errors.
enum Miss<'r> {
    Unset,
    Step(StepStatus),
    Part(&'r Segment, Node),
}

impl fmt::Display for Miss<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unset => f.write_str("it is not set"),
            Self::Step(status) => write!(f, "the step's status is `{status}`"),
            Self::Part(segment, node) => {
                write!(f, "there is no `{}` in {}", segment.key, node.describe())
            }
        }
    }
}

impl<'a> Scope<'a> {
    pub(super) fn new(state: &'a State, shared: &'a Shared) -> Self {
        Self { state, shared, item: None, skipped_is_null: false }
    }

    pub(super) fn with_item(self, index: usize, item: &'a Node) -> Self {
        Self { item: Some((index, item)), ..self }
    }

    pub(super) fn for_outputs(self) -> Self {
        Self { skipped_is_null: true, ..self }
    }

    pub(super) fn render(&self, template: &Template) -> Result<Json, String> {
        Ok(self.value(template)?.map_or_else(|| Value::Null.into(), |node| node.json().clone()))
    }

    /// `None` for an optional reference that leads to nothing.
    pub(super) fn value(&self, template: &Template) -> Result<Option<Node>, String> {
        if let Template::Reference(reference) = template {
            return self.find(reference);
        }
        let mut text = String::new();
        self.write(template, &mut text)?;
        Json::parse(text).map(|json| Some(Node::new(json))).map_err(|error| error.to_string())
    }

    /// Appends the JSON, and says whether there was any.
    fn write(&self, template: &Template, out: &mut String) -> Result<bool, String> {
        match template {
            Template::Literal(json) => *out += json.text(),
            Template::Reference(reference) => match self.find(reference)? {
                Some(node) => append(out, node.json().text())?,
                None => return Ok(false),
            },
            Template::Text(pieces) => append(out, Json::string(&self.text(pieces)?).text())?,
            Template::List(items) => {
                out.push('[');
                for (index, item) in items.iter().enumerate() {
                    out.extend((index > 0).then_some(','));
                    if !self.write(item, out)? {
                        *out += "null";
                    }
                }
                out.push(']');
            }
            Template::Map(members) => {
                out.push('{');
                let start = out.len();
                for (key, value) in members {
                    let before = out.len();
                    out.extend([if before > start { "," } else { "" }, key.text(), ":"]);
                    if !self.write(value, out)? {
                        out.truncate(before);
                    }
                }
                out.push('}');
            }
        }
        Ok(true)
    }

    fn text(&self, pieces: &[Piece]) -> Result<String, String> {
        let mut text = String::new();
        for piece in pieces {
            match piece {
                Piece::Literal(literal) => text += literal,
                Piece::Reference(reference) => {
                    let Some(node) = self.find(reference)? else { continue };
                    append(&mut text, &as_text(node.json()))?;
                }
            }
        }
        Ok(text)
    }

    fn find(&self, reference: &Reference) -> Result<Option<Node>, String> {
        let is_skipped = |index: usize| self.state.reports[index].status == StepStatus::Skipped;
        match (self.follow(reference), &reference.root) {
            (Ok(node), _) => Ok(Some(node)),
            (Err(_), _) if reference.optional => Ok(None),
            (Err(_), &Root::Step(index)) if self.skipped_is_null && is_skipped(index) => {
                Ok(Some(Node::new(Value::Null.into())))
            }
            (Err(reason), _) => Err(format!("`{}` leads to nothing: {reason}", reference.text)),
        }
    }

    fn follow<'r>(&self, reference: &'r Reference) -> Result<Node, Miss<'r>> {
        let mut path = reference.path.as_slice();
        let mut node = match &reference.root {
            Root::Params => &self.state.params,
            Root::Item => self.item.ok_or(Miss::Unset)?.1,
            Root::Index => return Ok(Node::new((self.item.ok_or(Miss::Unset)?.0 as u64).into())),
            Root::Status(index) => {
                return Ok(Node::new(Json::string(&self.state.reports[*index].status.to_string())));
            }
            Root::Env(name) => {
                let value = self.shared.env.get(name).ok_or(Miss::Unset)?;
                return Ok(Node::new(Json::string(value)));
            }
            Root::Step(index) => {
                let status = self.state.reports[*index].status;
                let result = self.state.results[*index].as_ref();
                let result = result.ok_or(Miss::Step(status))?;
                // A manifest may name the wrapper that FastMCP puts around a list or a scalar.
                if let [first, rest @ ..] = path
                    && first.key == "result"
                    && !result.content().json().is_object()
                {
                    path = rest;
                }
                result
            }
        };
        for segment in path {
            node = node.child(segment).ok_or_else(|| Miss::Part(segment, node.clone()))?;
        }
        Ok(node.clone())
    }

    pub(super) fn holds(&self, condition: &Condition) -> Result<bool, String> {
        let any_is = |conditions: &[Condition], wanted: bool| {
            let mut outcomes = conditions.iter().map(|condition| self.holds(condition));
            outcomes.find(|outcome| *outcome != Ok(!wanted)).transpose().map(|it| it.is_some())
        };
        match condition {
            Condition::Truthy(template) => Ok(is_truthy(self.operand(template)?.1.json())),
            Condition::Not(inner) => Ok(!self.holds(inner)?),
            Condition::All(conditions) => Ok(!any_is(conditions, false)?),
            Condition::Any(conditions) => any_is(conditions, true),
            Condition::Compare(wanted, operands) => {
                let (a, b) = (self.operand(&operands[0])?, self.operand(&operands[1])?);
                if wanted.is_eq() {
                    return Ok(
                        are_equal(a.0.json(), b.0.json()) || are_equal(a.1.json(), b.1.json())
                    );
                }
                Ok(order(&a.1, &b.1)? == Some(*wanted))
            }
        }
    }

    /// A value as it is, and with a step's text result read as JSON. What is absent is null.
    fn operand(&self, template: &Template) -> Result<(Node, Node), String> {
        let (node, is_whole_result) = match template {
            Template::Reference(reference) => {
                let is_result = matches!(reference.root, Root::Step(_));
                (self.follow(reference).ok(), is_result && reference.path.is_empty())
            }
            other => (self.value(other)?, false),
        };
        let node = node.unwrap_or_else(|| Node::new(Value::Null.into()));
        let content = if is_whole_result { node.content() } else { &node }.clone();
        Ok((node, content))
    }
}

fn append(out: &mut String, text: &str) -> Result<(), String> {
    if out.len() + text.len() > MAX_RENDERED_BYTES {
        return Err(format!("the value is over {} MiB", MAX_RENDERED_BYTES >> 20));
    }
    *out += text;
    Ok(())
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

/// `None` if either is null.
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
    // Long ids are whole numbers that a float cannot tell apart.
    match (a.text().parse::<i128>(), b.text().parse::<i128>()) {
        (Ok(a), Ok(b)) => Some(a.cmp(&b)),
        _ => a.text().parse::<f64>().ok()?.partial_cmp(&b.text().parse().ok()?),
    }
}
