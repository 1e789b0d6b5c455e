//! Parses a document into a workflow.

use std::{collections::HashSet, time::Duration};

use mcpweave_registry_core::config::{Diagnostic, Findings, Parsed, Secret, check_name};
use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value, json};

use super::{
    Action, Condition, ForEach, Keep, MAX_STEPS, MAX_WIDTH, OnFailure, Params, Step, Template,
    Workflow, names::Names, secrets,
};

const MAX_RETRIES: u32 = 100;

#[derive(Deserialize, JsonSchema)]
pub struct Outline {
    /// The workflow's name.
    name: Option<String>,
    /// By default the highest that is stored, plus 1.
    version: Option<u32>,
    /// What it is for.
    description: Option<String>,
    /// The default values of its parameters.
    #[serde(default)]
    params: Map<String, Value>,
    /// A JSON Schema of its parameters.
    inputs: Option<Map<String, Value>>,
    /// What the caller gets, made after the last step.
    #[serde(default)]
    outputs: Map<String, Value>,
    /// The steps, in their order.
    #[schemars(with = "Vec<WrittenStep>", length(min = 1, max = MAX_STEPS))]
    steps: Vec<IgnoredAny>,
}

#[derive(Deserialize, JsonSchema)]
struct WrittenStep {
    /// What `$steps.ID` calls it.
    id: String,
    /// A service, or in a composite an upstream.
    server: Option<String>,
    /// The server's own name for the tool.
    tool: Option<String>,
    /// Another workflow to run, in place of a tool.
    workflow: Option<String>,
    /// An object, or a reference to one.
    args: Option<Value>,
    /// What it is for.
    #[serde(rename = "description")]
    _description: Option<String>,
    /// What a failure does to the run.
    #[serde(default)]
    on_failure: OnFailure,
    /// `checkpoint` pauses the run after this step.
    #[serde(rename = "type")]
    kind: Option<StepKind>,
    /// A reference, or `equals`, `greater`, `less`, `not`, `all` or `any`.
    when: Option<Value>,
    /// A list, or a reference to one. The step runs for each `$item`.
    for_each: Option<Value>,
    /// How many items run at once.
    concurrency: Option<u32>,
    /// Start together with the neighbouring steps that have this.
    #[serde(default)]
    parallel: bool,
    /// For each attempt: seconds, or text such as `500ms`.
    timeout: Option<Seconds>,
    /// Further attempts after a failure.
    #[serde(default)]
    #[schemars(range(max = MAX_RETRIES))]
    retry: u32,
    /// The first wait between attempts, which then doubles.
    retry_delay: Option<Seconds>,
    /// It is safe to repeat, so `retry` holds even after the call may have had its effect.
    #[serde(default)]
    idempotent: bool,
    /// Later steps may use its result even if that was cut, as by a limit on pages.
    #[serde(default)]
    partial: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum StepKind {
    Checkpoint,
}

/// A number of seconds, or text with a unit.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("type" = ["number", "string"]))]
struct Seconds(Duration);

impl TryFrom<String> for Seconds {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let number = text.parse().ok().and_then(|number| Duration::try_from_secs_f64(number).ok());
        let duration = number.or_else(|| humantime::parse_duration(&text).ok());
        duration.map(Self).ok_or("must be a number of seconds, or text such as `500ms` or `2m`")
    }
}

impl Workflow {
    /// Parses a workflow and returns it with its warnings. `name` overrides the manifest's own.
    pub fn read(
        document: &Parsed,
        name: Option<&str>,
    ) -> Result<(Self, Vec<Diagnostic>), Vec<Diagnostic>> {
        let mut findings = Findings::new(document);
        let workflow = read(document, name, &mut findings);
        findings.finish(workflow)
    }
}

fn read(document: &Parsed, name: Option<&str>, findings: &mut Findings<'_>) -> Option<Workflow> {
    let outline: Outline = findings.decode("")?;
    let Some(name) = name.map(str::to_owned).or(outline.name) else {
        findings.error("", "the workflow has no `name`");
        return None;
    };
    if let Err(problem) = check_name(&name) {
        findings.add("name", problem);
    }
    if outline.version == Some(0) {
        findings.error("version", "`version` must be 1 or more");
    }
    let source = document.to_value();
    if secrets::has_mask(&source) {
        let problem =
            Diagnostic::error(format!("it holds the mask `{}`, not a value", Secret::MASK));
        findings.add("", problem.with_fix("put the value back, or print it with `--show-secrets`"));
    }
    if !(1..=MAX_STEPS).contains(&outline.steps.len()) {
        findings.error("steps", format!("a workflow has from 1 to {MAX_STEPS} steps"));
        return None;
    }
    let written = (0..outline.steps.len()).map(|index| findings.decode(&format!("steps/{index}")));
    let written: Vec<WrittenStep> =
        written.collect::<Vec<_>>().into_iter().collect::<Option<_>>()?;

    let mut names = Names::new(written.iter().map(|step| step.id.clone()).collect());
    let (mut steps, mut ids, mut after_parallel) = (Vec::new(), HashSet::new(), false);
    for (index, step) in written.into_iter().enumerate() {
        let joins_previous = std::mem::replace(&mut after_parallel, step.parallel) && step.parallel;
        if !joins_previous {
            names.ended = index;
        }
        let mut reader = StepReader { path: format!("steps/{index}"), names: &mut names, findings };
        if step.id.is_empty() || !ids.insert(step.id.clone()) {
            reader.refuse("id", format!("each step needs an `id` of its own, not `{}`", step.id));
        }
        steps.push(Step { joins_previous, ..reader.step(step) });
    }
    (names.ended, names.has_item, names.is_optional) = (steps.len(), false, false);
    let outputs = Template::read(&outline.outputs.into(), &mut names);
    names.problems.into_iter().for_each(|problem| findings.add("outputs", problem));
    for index in names.used_steps {
        steps[index].keeps = Keep::Value;
    }
    let mut report = |path: &str, problem| findings.add(path, problem);
    let params = Params::new(&outline.params, outline.inputs, names.used_params, &mut report);
    let (version, description) = (outline.version, outline.description);
    Some(Workflow {
        name,
        version,
        description,
        params,
        steps,
        outputs,
        env: names.used_env,
        source,
    })
}

struct StepReader<'a, 'd> {
    path: String,
    names: &'a mut Names,
    findings: &'a mut Findings<'d>,
}

impl StepReader<'_, '_> {
    fn step(&mut self, written: WrittenStep) -> Step {
        let action = self.action(&written);
        let can_be_skipped = written.when.is_some() || written.on_failure != OnFailure::Abort;

        (self.names.has_item, self.names.is_optional) = (false, can_be_skipped);
        let items = written.for_each.map(|items| self.template("for_each", &items, "a list"));
        self.names.has_item = items.is_some();
        let args = self.template("args", &written.args.unwrap_or(json!({})), "an object");

        self.names.is_optional = true;
        let item_uses = self.names.item_uses;
        let mut when = written.when.map(|when| Condition::read(&when, self.names));
        self.report("when");
        let filter = when.take_if(|_| self.names.item_uses > item_uses);

        let concurrency = written.concurrency.map_or(1, |number| number as usize);
        if written.concurrency.is_some() && items.is_none() {
            self.refuse("concurrency", "`concurrency` goes with `for_each`");
        } else if !(1..=MAX_WIDTH).contains(&concurrency) {
            self.refuse("concurrency", format!("`concurrency` must be from 1 to {MAX_WIDTH}"));
        }
        if written.retry > MAX_RETRIES {
            self.refuse("retry", format!("`retry` must be {MAX_RETRIES} at most"));
        }
        let timeout = written.timeout.map(|Seconds(timeout)| timeout);
        if timeout == Some(Duration::ZERO) {
            self.refuse("timeout", "`timeout` must be more than 0");
        }
        let plain = Step::new(written.id, action, args);
        Step {
            when,
            each: items.map(|items| ForEach { items, concurrency, filter }),
            timeout,
            retries: written.retry,
            retry_delay: written.retry_delay.map_or(plain.retry_delay, |Seconds(delay)| delay),
            is_idempotent: written.idempotent,
            accepts_partial: written.partial,
            on_failure: written.on_failure,
            is_checkpoint: written.kind.is_some(),
            ..plain
        }
    }

    fn action(&mut self, written: &WrittenStep) -> Action {
        let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        match (given(&written.server), given(&written.tool), given(&written.workflow)) {
            (Some(server), Some(tool), None) => return Action::Tool { server, tool },
            (None, None, Some(workflow)) => return Action::Workflow(workflow),
            (None, None, None) if written.kind.is_some() => {}
            _ => self.refuse("id", "a step needs a `server` and a `tool`, or else a `workflow`"),
        }
        Action::Nothing
    }

    /// Parses the template under `key`, which must be a reference or have the given `shape`.
    fn template(&mut self, key: &str, value: &Value, shape: &str) -> Template {
        let template = Template::read(value, self.names);
        let found = match template {
            Template::List(_) => "a list",
            Template::Map(_) => "an object",
            Template::Reference(_) => shape,
            _ => "",
        };
        if found != shape && self.names.problems.is_empty() {
            self.refuse(key, format!("`{key}` must be {shape}, or a reference to one"));
        }
        self.report(key);
        template
    }

    fn refuse(&mut self, key: &str, message: impl Into<String>) {
        self.findings.error(&format!("{}/{key}", self.path), message);
    }

    fn report(&mut self, key: &str) {
        for problem in self.names.problems.drain(..) {
            self.findings.add(&format!("{}/{key}", self.path), problem);
        }
    }
}
