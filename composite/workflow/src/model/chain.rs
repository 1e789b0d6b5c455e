//! A chain: a fixed series of calls in a composite, which runs as a small workflow.

use mcpweave_registry_core::{Json, config::Diagnostic};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Action, Keep, MAX_STEPS, Params, Reference, Root, Step, Template, Workflow};

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Chain {
    /// The name of its tool.
    pub name: String,
    /// What it is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The calls, in their order.
    pub steps: Vec<ChainStep>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChainStep {
    /// The key of an upstream.
    pub upstream: String,
    /// The upstream's own name for it.
    pub tool: String,
    /// The arguments. A value may be `$prev.PATH` or `$step[N].PATH`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub input: Map<String, Value>,
}

impl Workflow {
    pub fn of_chain(chain: &Chain) -> Result<Self, Diagnostic> {
        if !(1..=MAX_STEPS).contains(&chain.steps.len()) {
            return Err(Diagnostic::error(format!("a chain has from 1 to {MAX_STEPS} steps")));
        }
        let mut steps: Vec<Step> = Vec::new();
        for written in &chain.steps {
            if written.tool.is_empty() {
                return Err(Diagnostic::error("a step's `tool` is empty"));
            }
            let input = written.input.iter();
            let args =
                input.map(|(key, value)| Ok((Json::string(key), argument(value, &mut steps)?)));
            let args = Template::Map(args.collect::<Result<_, Diagnostic>>()?);
            let action =
                Action::Tool { server: written.upstream.clone(), tool: written.tool.clone() };
            steps.push(Step::new(steps.len().to_string(), action, args));
        }
        let last = steps.len() - 1;
        steps[last].keeps = Keep::Whole;
        Ok(Self {
            name: chain.name.clone(),
            version: None,
            description: chain.description.clone(),
            params: Params::none(),
            steps,
            outputs: Template::Reference(Reference::new(String::new(), Root::Step(last), &[])),
            env: Default::default(),
            source: json!(chain),
        })
    }
}

/// Only a whole `$prev.PATH` or `$step[N].PATH` is a reference; any other value stays as it is.
fn argument(value: &Value, earlier: &mut [Step]) -> Result<Template, Diagnostic> {
    let text = value.as_str().unwrap_or_default();
    let numbered = text.strip_prefix("$step[").and_then(|rest| rest.split_once(']'));
    let (index, path) = match (text.strip_prefix("$prev."), numbered) {
        (Some(path), _) => (earlier.len().checked_sub(1), path),
        (_, Some((index, path))) => (index.parse().ok(), path),
        _ => return Ok(Template::Literal(value.clone().into())),
    };
    let Some(index) = index.filter(|&index| index < earlier.len()) else {
        let problem = Diagnostic::error(format!("`{text}` refers to no earlier step"));
        return Err(problem.with_fix("steps count from 0"));
    };
    earlier[index].keeps = Keep::Value;
    let path: Vec<_> = path.split('.').filter(|word| !word.is_empty()).collect();
    Reference::check_depth(text, path.len())?;
    Ok(Template::Reference(Reference::new(text.to_owned(), Root::Step(index), &path)))
}
