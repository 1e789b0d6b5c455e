//! Evaluates references and templates against the current state of a run.

use std::fmt;

use mcpweave_registry_core::Json;
use serde_json::Value;

use super::{RunContext, State, node::Node};
use crate::{
    StepStatus,
    model::{Piece, Reference, Root, Segment, Template},
};

/// Limits a rendered value to the size of a server's message, since a template can repeat a large
/// result any number of times.
const MAX_RENDERED_BYTES: usize = 64 << 20;

#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    state: &'a State,
    shared: &'a RunContext,
    item: Option<(usize, &'a Node)>,
    /// The list that the item is from.
    items: Option<&'a Template>,
    /// Whether a skipped step evaluates to null. It is off for arguments, so that no tool gets an
    /// unexpected null.
    skipped_is_null: bool,
    /// Whether an incomplete result may be passed on unchanged, including its truncation note.
    allows_incomplete: bool,
}

/// Why a reference has no value. The message is built lazily, since most of these are not errors.
pub(super) enum LookupError<'r> {
    Unset,
    Gap(String),
    Step(StepStatus),
    Part(&'r Segment, Node),
}

impl LookupError<'_> {
    /// Checks whether the value is known to be absent, as opposed to unreadable.
    pub(super) fn is_absence(&self) -> bool {
        match self {
            Self::Unset | Self::Step(_) => true,
            Self::Gap(_) => false,
            Self::Part(segment, node) => node.could_have(segment),
        }
    }

    pub(super) fn of(&self, reference: &Reference) -> String {
        format!("`{}` has no value: {self}", reference.text)
    }
}

impl fmt::Display for LookupError<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unset => f.write_str("it is not set"),
            Self::Gap(reason) => f.write_str(reason),
            Self::Step(status) => write!(f, "the step's status is `{status}`"),
            Self::Part(segment, node) => {
                write!(f, "there is no `{}` in {}", segment.key, node.describe())
            }
        }
    }
}

impl<'a> Scope<'a> {
    pub(super) fn new(state: &'a State, shared: &'a RunContext) -> Self {
        Self {
            state,
            shared,
            item: None,
            items: None,
            skipped_is_null: false,
            allows_incomplete: false,
        }
    }

    pub(super) fn with_item(self, items: &'a Template, index: usize, item: &'a Node) -> Self {
        Self { item: Some((index, item)), items: Some(items), ..self }
    }

    pub(super) fn for_outputs(self) -> Self {
        Self { skipped_is_null: true, ..self }
    }

    pub(super) fn allowing_incomplete(self, allows_incomplete: bool) -> Self {
        Self { allows_incomplete, ..self }
    }

    /// Checks whether the value of `reference` may be missing only because a call failed.
    pub(super) fn refers_to_failed_call(&self, reference: &Reference) -> bool {
        match (&reference.root, self.item) {
            (Root::Step(step), _) => self.state.reports[*step].status == StepStatus::Failed,
            // A failed item of a `for_each` is null in its step's result.
            (Root::Item, Some((_, item))) => {
                item.json().is_null()
                    && matches!(self.items, Some(Template::Reference(list))
                        if matches!(list.root, Root::Step(_)) && self.refers_to_failed_call(list))
            }
            _ => false,
        }
    }

    pub(super) fn render(&self, template: &Template) -> Result<Json, String> {
        Ok(self.value(template)?.map_or_else(|| Value::Null.into(), |node| node.json().clone()))
    }

    /// Evaluates `template`. Returns `None` for an optional reference that has no value.
    pub(super) fn value(&self, template: &Template) -> Result<Option<Node>, String> {
        if let Template::Reference(reference) = template {
            return self.find(reference);
        }
        let mut text = String::new();
        self.write(template, &mut text)?;
        Json::parse(text).map(|json| Some(Node::new(json))).map_err(|error| error.to_string())
    }

    /// Appends the template's JSON to `out`, and returns whether it had a value.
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
                    append(&mut text, &node.json().as_text())?;
                }
            }
        }
        Ok(text)
    }

    fn find(&self, reference: &Reference) -> Result<Option<Node>, String> {
        let is_skipped = |index: usize| self.state.reports[index].status == StepStatus::Skipped;
        match (self.follow(reference), &reference.root) {
            (Ok(node), _) => Ok(Some(node)),
            (Err(error), _) if reference.optional && error.is_absence() => Ok(None),
            (Err(_), &Root::Step(index)) if self.skipped_is_null && is_skipped(index) => {
                Ok(Some(Node::new(Value::Null.into())))
            }
            (Err(error), _) => Err(error.of(reference)),
        }
    }

    pub(super) fn follow<'r>(&self, reference: &'r Reference) -> Result<Node, LookupError<'r>> {
        let mut path = reference.path.as_slice();
        let root = match &reference.root {
            Root::Params => &self.state.params,
            Root::Item => self.item.ok_or(LookupError::Unset)?.1,
            Root::Index => {
                return Ok(Node::new((self.item.ok_or(LookupError::Unset)?.0 as u64).into()));
            }
            Root::Status(index) => {
                return Ok(Node::new(Json::string(&self.state.reports[*index].status.to_string())));
            }
            Root::Env(name) => {
                let value = self.shared.env.get(name).ok_or(LookupError::Unset)?;
                return Ok(Node::new(Json::string(value)));
            }
            Root::Step(index) => {
                let report = &self.state.reports[*index];
                let result =
                    self.state.results[*index].as_ref().ok_or(LookupError::Step(report.status))?;
                if let Some(gap) = self.state.gaps.get(&report.id)
                    && !(path.is_empty() && self.allows_incomplete)
                {
                    return Err(LookupError::Gap(gap.clone()));
                }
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
        path.iter().try_fold(root.clone(), |node, segment| {
            node.child(segment).ok_or(LookupError::Part(segment, node))
        })
    }
}

fn append(out: &mut String, text: &str) -> Result<(), String> {
    if out.len() + text.len() > MAX_RENDERED_BYTES {
        return Err(format!("the value is over {} MiB", MAX_RENDERED_BYTES >> 20));
    }
    *out += text;
    Ok(())
}
