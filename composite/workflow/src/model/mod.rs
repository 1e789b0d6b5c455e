//! A workflow's manifest, checked and ready to run.

mod chain;
mod condition;
mod names;
mod params;
mod read;
mod reference;
pub mod secrets;
mod template;
mod workflow_set;

use std::{collections::BTreeSet, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub use self::{
    chain::{Chain, ChainStep},
    condition::Condition,
    params::Params,
    read::Outline,
    reference::{ROOTS, Reference, Root, Segment},
    template::{Piece, Template},
    workflow_set::WorkflowSet,
};

const MAX_STEPS: usize = 200;
/// The most calls that a run may have in flight, which is no more than one service accepts.
const MAX_WIDTH: usize = 1_024;

pub struct Workflow {
    pub name: String,
    /// The version, or `None` for a chain or a manifest that gets one when it is registered.
    pub version: Option<u32>,
    pub description: Option<String>,
    pub params: Params,
    pub steps: Vec<Step>,
    pub outputs: Template,
    /// The environment variables that it reads.
    pub env: BTreeSet<String>,
    /// The manifest as it was written.
    pub source: Value,
}

pub struct Step {
    pub id: String,
    pub action: Action,
    pub args: Template,
    pub when: Option<Condition>,
    pub each: Option<ForEach>,
    /// Whether it starts together with the step before it.
    pub joins_previous: bool,
    pub timeout: Option<Duration>,
    pub retries: u32,
    pub retry_delay: Duration,
    /// Whether the step is marked safe to retry even if it may already have taken effect.
    pub is_idempotent: bool,
    /// Whether later steps may use a truncated result.
    pub accepts_partial: bool,
    pub on_failure: OnFailure,
    pub is_checkpoint: bool,
    pub keeps: Keep,
}

pub enum Action {
    Tool {
        server: String,
        tool: String,
    },
    Workflow(String),
    /// A checkpoint that calls nothing.
    Nothing,
}

pub struct ForEach {
    pub items: Template,
    pub concurrency: usize,
    /// The step's `when`, if it refers to the item.
    pub filter: Option<Condition>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnFailure {
    #[default]
    Abort,
    Continue,
    Checkpoint,
}

/// How much of a step's result is needed afterwards.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Nothing,
    Value,
    /// The unmodified MCP result, which a chain returns from its last step.
    Whole,
}

impl Workflow {
    pub fn is_chain(&self) -> bool {
        self.steps.last().is_some_and(|step| step.keeps == Keep::Whole)
    }

    /// Checks whether the workflow reads the environment or contains a credential.
    pub fn has_secrets(&self) -> bool {
        !self.env.is_empty() || crate::model::secrets::has_secret(&self.source)
    }

    /// Returns the server and tool of each step that calls a tool.
    pub fn calls(&self) -> impl Iterator<Item = (&str, &str)> {
        self.steps.iter().filter_map(|step| match &step.action {
            Action::Tool { server, tool } => Some((server.as_str(), tool.as_str())),
            _ => None,
        })
    }

    /// Returns the names of the workflows that its steps run.
    pub fn nested(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter_map(|step| match &step.action {
            Action::Workflow(name) => Some(name.as_str()),
            _ => None,
        })
    }
}

impl Step {
    /// Creates a step that runs once, after the previous step.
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

/// Splits `steps` into the groups that run in parallel.
pub fn stages(steps: &[Step]) -> impl Iterator<Item = &[Step]> {
    steps.chunk_by(|_, next| next.joins_previous)
}
