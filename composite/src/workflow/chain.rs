//! A chain as a workflow.

use mcpweave_registry_core::{Json, config::Diagnostic};
use serde_json::{Value, json};

use super::{Action, Keep, MAX_STEPS, Params, Reference, Root, Step, Template, Workflow};
use crate::manifest::Chain;

impl Workflow {
    pub(crate) fn of_chain(chain: &Chain) -> Result<Self, Diagnostic> {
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
