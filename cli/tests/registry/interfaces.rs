//! The three ways into a registry, behind one trait, so that one test holds for all.

use std::{path::Path, time::Duration};

use mcpweave::{NewServices, Status, Wait};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::Home;

/// The arguments of `add_service`.
#[derive(Default)]
pub(super) struct Add<'a> {
    /// A string is the config's text.
    pub(super) config: Value,
    pub(super) file: Option<&'a Path>,
    pub(super) headers: &'a [(&'a str, &'a str)],
}

pub(super) enum Verb<'a> {
    Add(Add<'a>),
    Attach(&'a str),
    Wait(&'a str),
    WaitFor(&'a str, &'a [Status], Duration),
    Update(&'a str, Value),
    Patch(&'a str, Value),
    Delete(&'a str),
    Restart(&'a str),
    Reset,
    /// Gives the masked config.
    Show,
    /// Gives the transport.
    Info(&'a str),
    /// Gives the status's name.
    Status(&'a str),
    /// Gives the services' names.
    List,
    /// Gives the tools' names.
    Tools,
    /// Gives the result.
    Call(&'a str),
}

pub(super) trait Interface {
    fn try_as(&self, agent: Option<&str>, verb: Verb<'_>) -> Result<Value, String>;

    #[track_caller]
    fn store(&self, verb: Verb<'_>) -> Value {
        self.try_as(None, verb).unwrap()
    }

    #[track_caller]
    fn agent(&self, id: &str, verb: Verb<'_>) -> Value {
        self.try_as(Some(id), verb).unwrap()
    }
}

/// Runs `check` on an empty registry through each interface.
pub(super) fn every_door(check: impl Fn(&dyn Interface)) {
    let runtime = Runtime::new().unwrap();
    let homes = [Home::new(), Home::new(), Home::new()];

    println!("async");
    let registry = runtime.block_on(mcpweave::open(homes[0].database())).unwrap();
    check(&Async(&runtime, &registry));
    runtime.block_on(registry.shutdown());

    println!("blocking");
    check(&mcpweave::blocking::open(homes[1].database()).unwrap());

    println!("command line");
    check(&CommandLine(&runtime, &homes[2]));
}

macro_rules! perform {
    ($registry:expr, $agent:expr, $verb:expr $(, .$wait:tt)?) => {{
        let scope = $agent.map_or_else(|| $registry.for_store(), |id| $registry.for_agent(id));
        match $verb {
            Verb::Add(add) => scope.add_service(add.services())$(.$wait)?.map(nothing),
            Verb::Attach(name) => scope.add_service(name)$(.$wait)?.map(nothing),
            Verb::Wait(name) => scope.wait_service(name)$(.$wait)?.map(|it| json!(it.status)),
            Verb::WaitFor(name, statuses, timeout) => {
                let wait = Wait::new(name).statuses(statuses.iter().copied()).timeout(timeout);
                scope.wait_service(wait)$(.$wait)?.map(|it| json!(it.status))
            }
            Verb::Update(name, entry) => scope.update_service(name, entry)$(.$wait)?.map(nothing),
            Verb::Patch(name, patch) => scope.patch_service(name, patch)$(.$wait)?.map(nothing),
            Verb::Delete(name) => scope.delete_service(name)$(.$wait)?.map(nothing),
            Verb::Restart(name) => scope.restart_service(name)$(.$wait)?.map(nothing),
            Verb::Reset => scope.reset_config()$(.$wait)?.map(nothing),
            Verb::Show => scope.show_config()$(.$wait)?,
            Verb::Info(name) => {
                scope.get_service_info(name)$(.$wait)?.map(|it| json!(it.info.transport()))
            }
            Verb::Status(name) => scope.get_service_status(name)$(.$wait)?.map(|it| json!(it.status)),
            Verb::List => {
                scope.list_services()$(.$wait)?.map(|all| all.iter().map(|it| it.name()).collect())
            }
            Verb::Tools => {
                scope.list_tools()$(.$wait)?.map(|all| all.iter().map(|it| it.key()).collect())
            }
            Verb::Call(tool) => {
                scope.call_tool(tool, json!({}))$(.$wait)?.map(|it| it.to_string().parse().unwrap())
            }
        }
        .map_err(|error| error.to_string())
    }};
}

fn nothing<T>(_: T) -> Value {
    Value::Null
}

impl Add<'_> {
    fn services(self) -> NewServices {
        let services = match self.config {
            Value::String(text) => NewServices::new(text),
            value => NewServices::new(value),
        };
        let services = services.headers(self.headers.iter().copied());
        if let Some(file) = self.file { services.file(file) } else { services }
    }
}

struct Async<'a>(&'a Runtime, &'a mcpweave::Weave);

impl Interface for Async<'_> {
    fn try_as(&self, agent: Option<&str>, verb: Verb<'_>) -> Result<Value, String> {
        self.0.block_on(async { perform!(self.1, agent, verb, .await) })
    }
}

impl Interface for mcpweave::blocking::Registry {
    fn try_as(&self, agent: Option<&str>, verb: Verb<'_>) -> Result<Value, String> {
        perform!(self, agent, verb)
    }
}

struct CommandLine<'a>(&'a Runtime, &'a Home);

impl Interface for CommandLine<'_> {
    fn try_as(&self, agent: Option<&str>, verb: Verb<'_>) -> Result<Value, String> {
        let run = |arguments: &[&str]| {
            let scope = agent.map_or(Vec::new(), |id| vec!["--agent", id]);
            let outcome = self.0.block_on(self.1.run(&[arguments, &scope, &["--json"]].concat()));
            match outcome.code {
                Some(0) => Ok(outcome.stdout.parse::<Value>().unwrap()),
                _ => Err(outcome.stderr),
            }
        };
        let status = |name: &str, printed: Value| printed["services"][name]["status"].clone();
        Ok(match verb {
            Verb::Add(Add { config, file, headers }) => {
                let text = config.as_str().map_or_else(|| config.to_string(), str::to_owned);
                let mut flags = vec![format!("--text={text}")];
                flags.extend(file.map(|file| format!("--file={}", file.display())));
                flags.extend(headers.iter().map(|(name, value)| format!("-H{name}: {value}")));
                let flags = flags.iter().map(String::as_str);
                nothing(run(&["add"].into_iter().chain(flags).collect::<Vec<_>>())?)
            }
            Verb::Attach(name) => nothing(run(&["add", name])?),
            Verb::Wait(name) => status(name, run(&["wait", name])?),
            Verb::WaitFor(name, statuses, timeout) => {
                let statuses = statuses.iter().map(Status::to_string).collect::<Vec<_>>().join(",");
                let timeout = timeout.as_secs_f64().to_string();
                status(name, run(&["wait", name, "--status", &statuses, "--timeout", &timeout])?)
            }
            Verb::Update(name, entry) => nothing(run(&["update", name, &entry.to_string()])?),
            Verb::Patch(name, patch) => nothing(run(&["patch", name, &patch.to_string()])?),
            Verb::Delete(name) => nothing(run(&["remove", name])?),
            Verb::Restart(name) => nothing(run(&["restart", name])?),
            Verb::Reset => nothing(run(&["config", "reset", "--yes"])?),
            Verb::Show => run(&["config", "show"])?,
            Verb::Info(name) => run(&["info", name])?["transport"].take(),
            Verb::Status(name) => status(name, run(&["status", name])?),
            Verb::List => {
                run(&["list"])?["services"].as_object().unwrap().keys().cloned().collect()
            }
            Verb::Tools => {
                let tools = run(&["tools", "--start-wait", "100"])?["tools"].take();
                tools.as_array().unwrap().iter().map(|tool| tool["name"].clone()).collect()
            }
            Verb::Call(tool) => run(&["call", tool])?,
        })
    }
}
