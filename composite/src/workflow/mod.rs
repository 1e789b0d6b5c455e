//! A workflow's manifest, checked and ready to run.

mod chain;
mod condition;
mod library;
mod names;
mod params;
mod read;
mod reference;
mod template;

use std::{collections::BTreeSet, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub(crate) use self::{
    condition::Condition,
    library::Library,
    params::Params,
    read::Outline,
    reference::{ROOTS, Reference, Root, Segment},
    template::{Piece, Template},
};

const MAX_STEPS: usize = 200;
/// How many calls a run may have in flight: no more than one service takes.
const MAX_WIDTH: usize = 1_024;

pub(crate) struct Workflow {
    pub(crate) name: String,
    /// A chain has none, and neither has a manifest that leaves it to the registration.
    pub(crate) version: Option<u32>,
    pub(crate) description: Option<String>,
    pub(crate) params: Params,
    pub(crate) steps: Vec<Step>,
    pub(crate) outputs: Template,
    /// The environment variables that it reads.
    pub(crate) env: BTreeSet<String>,
    /// The manifest as it was written.
    pub(crate) source: Value,
}

pub(crate) struct Step {
    pub(crate) id: String,
    pub(crate) action: Action,
    pub(crate) args: Template,
    pub(crate) when: Option<Condition>,
    pub(crate) each: Option<Each>,
    /// Whether it starts together with the step before it.
    pub(crate) joins_previous: bool,
    pub(crate) timeout: Option<Duration>,
    pub(crate) retries: u32,
    pub(crate) retry_delay: Duration,
    /// Whether its author says that it may run again after it may have had its effect.
    pub(crate) is_idempotent: bool,
    /// Whether a result that was cut is used as far as it goes.
    pub(crate) accepts_partial: bool,
    pub(crate) on_failure: OnFailure,
    pub(crate) is_checkpoint: bool,
    pub(crate) keeps: Keep,
}

pub(crate) enum Action {
    Tool {
        server: String,
        tool: String,
    },
    Workflow(String),
    /// A checkpoint that calls nothing.
    Nothing,
}

pub(crate) struct Each {
    pub(crate) items: Template,
    pub(crate) concurrency: usize,
    /// The step's `when`, if that is about the item.
    pub(crate) filter: Option<Condition>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OnFailure {
    #[default]
    Abort,
    Continue,
    Checkpoint,
}

/// How much of a step's result is needed afterwards.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Keep {
    Nothing,
    Value,
    /// The MCP result as it came, which is what a chain ends with.
    Whole,
}

impl Workflow {
    pub(crate) fn is_chain(&self) -> bool {
        self.steps.last().is_some_and(|step| step.keeps == Keep::Whole)
    }

    /// Whether it reads the environment, or has a credential written into it.
    pub(crate) fn has_secrets(&self) -> bool {
        !self.env.is_empty() || crate::secrets::has_secret(&self.source)
    }

    /// The server and tool of each step that calls one.
    pub(crate) fn calls(&self) -> impl Iterator<Item = (&str, &str)> {
        self.steps.iter().filter_map(|step| match &step.action {
            Action::Tool { server, tool } => Some((server.as_str(), tool.as_str())),
            _ => None,
        })
    }

    /// The workflows that its steps run.
    pub(crate) fn nested(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter_map(|step| match &step.action {
            Action::Workflow(name) => Some(name.as_str()),
            _ => None,
        })
    }
}

impl Step {
    /// A step that runs once, after the one before it.
    fn new(id: String, action: Action, args: Template) -> Self {
        Self {
            id,
            action,
            args,
            when: None,
            each: None,
            joins_previous: false,
            timeout: None,
            retries: 0,
            retry_delay: Duration::from_millis(200),
            is_idempotent: false,
            accepts_partial: false,
            on_failure: OnFailure::Abort,
            is_checkpoint: false,
            keeps: Keep::Nothing,
        }
    }
}

/// The groups of steps that run together.
pub(crate) fn stages(steps: &[Step]) -> impl Iterator<Item = &[Step]> {
    steps.chunk_by(|_, next| next.joins_previous)
}
