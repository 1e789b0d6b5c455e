//! No way of calling reaches a tool to which a direct call would be refused.
//!
//! Random callers try random ways. Each attempt has a number as its argument, so the servers' own
//! logs tell which have arrived.

use std::collections::{BTreeSet, HashSet};

use mcpweave::{Grantee, NewToken, Reach, Weave};
use mcpweave_fixture::{Client, Era, Fixture, Script, Step};
use proptest::{
    collection::vec,
    prelude::*,
    sample::{select, subsequence},
    strategy::ValueTree,
    test_runner::TestRunner,
};
use serde_json::{Value, json};

use crate::support::{Home, team::Team, with};

const CALLERS: usize = 48;
const ATTEMPTS_OF_EACH: usize = 60;
const CAPABILITIES: &str = r#"{"extensions":{"io.modelcontextprotocol/tasks":{},"io.modelcontextprotocol/ui":{"mimeTypes":["text/html;profile=mcp-app"]}}}"#;
const SURFACES: [&str; 5] = ["all", "services/a", "services/b", "agents/x", "composites/c"];
/// `hidden` is disabled, `marked` needs an approval that nobody gives, and the composite leaves out
/// `other`. The service `keyed` requires a header that nobody sends.
const TOOLS: [(&str, &str); 6] = [
    ("a", "open"),
    ("a", "other"),
    ("a", "hidden"),
    ("a", "marked"),
    ("b", "open"),
    ("keyed", "open"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Way {
    Direct,
    Search,
    Alias,
    Task,
    /// By the tool's own name, as an app's view calls it.
    App,
    /// As a step of a workflow that the composite serves.
    Step,
    /// As a step of any stored workflow, through a management tool.
    ManagedStep,
}

const WAYS: [Way; 7] =
    [Way::Direct, Way::Search, Way::Alias, Way::Task, Way::App, Way::Step, Way::ManagedStep];

#[derive(Clone, Debug)]
struct Caller {
    /// Whether it has one of the gateway's tokens for `own`, and no JWT.
    has_token: bool,
    own: Vec<&'static str>,
    of_group: Vec<&'static str>,
    scopes: Vec<&'static str>,
    is_blocked: bool,
}

type Attempt = (&'static str, (&'static str, &'static str), Way);

fn cases() -> Vec<(Caller, Vec<Attempt>)> {
    let some = || subsequence(&SURFACES[..], 0..=2);
    let caller = (any::<bool>(), some(), some(), some(), proptest::bool::weighted(0.1)).prop_map(
        |(has_token, own, of_group, scopes, is_blocked)| Caller {
            has_token: has_token && !own.is_empty(),
            own,
            of_group,
            scopes,
            is_blocked,
        },
    );
    let surface = prop_oneof![2 => select(&SURFACES[..]), 1 => Just("composites/c")];
    let attempts = vec((surface, select(&TOOLS[..]), select(&WAYS[..])), ATTEMPTS_OF_EACH);
    vec((caller, attempts), CALLERS).new_tree(&mut TestRunner::deterministic()).unwrap().current()
}

impl Caller {
    fn reaches(&self, surface: &str) -> bool {
        let has = |list: &[&str]| list.contains(&"all") || list.contains(&surface);
        match self.has_token {
            true => has(&self.own),
            false => {
                !self.is_blocked
                    && (has(&self.own) || has(&self.of_group))
                    && (self.scopes.is_empty() || has(&self.scopes))
            }
        }
    }

    fn may_call(&self, surface: &str, tool: (&str, &str)) -> bool {
        let is_served = match tool {
            ("a", "open") => surface != "services/b",
            ("a", "other") => !["services/b", "composites/c"].contains(&surface),
            ("b", "open") => ["all", "services/b"].contains(&surface),
            _ => false,
        };
        is_served && self.reaches(surface)
    }

    /// Stores its token, or its grants and block.
    async fn store(&self, weave: &Weave, name: &str) -> Option<String> {
        let reach = |list: &[&str]| {
            list.iter().fold(Reach::default(), |all, it| all.and(&Reach::surface(*it)))
        };
        if self.has_token {
            let mut new = NewToken::default();
            new.reach = Some(reach(&self.own));
            return Some(weave.tokens().create(name, new).await.unwrap().expose().to_owned());
        }
        let user = Grantee::User(name.into());
        for (grantee, list) in [(&user, &self.own), (&Grantee::Group(name.into()), &self.of_group)]
        {
            if !list.is_empty() {
                weave.grants().grant(grantee, &reach(list), None).await.unwrap();
            }
        }
        if self.is_blocked {
            weave.grants().block(&user).await.unwrap();
        }
        None
    }

    fn claims(&self, name: &str) -> Value {
        let scope = |surface: &&str| {
            if *surface == "all" { "mcpweave".into() } else { format!("mcpweave:{surface}") }
        };
        json!({"sub": name, "groups": [name], "scope": self.scopes.iter().map(scope).collect::<Vec<_>>().join(" ")})
    }
}

/// Returns a server that is an app, and whose tools run as tasks.
fn server(name: &str) -> Fixture {
    let view = format!("ui://{name}/view.html");
    let tool = |script: Script, name| {
        let definition = json!({"name": name, "inputSchema": {"type": "object", "properties": {"n": {}}}, "_meta": {"ui": {"resourceUri": view}}});
        script.raw_tool(&definition.to_string(), [Step::Task, Step::Echo])
    };
    let own = TOOLS.iter().filter(|(service, _)| *service == name).map(|(_, tool)| *tool);
    let script = own.fold(Script::new().resource(&view, "<p>"), tool);
    if name == "a" { Fixture::stdio(script) } else { Fixture::http(script.sse_replies()) }
}

async fn set_up(servers: &[(&str, Fixture); 3]) -> Home {
    let home = Home::new();
    let settings = [
        json!({"approve": ["marked"]}),
        json!({}),
        json!({"forward_headers": ["X-Key"], "require_forwarded": true}),
    ];
    for ((name, server), settings) in servers.iter().zip(settings) {
        home.add(name, with(server, settings)).await;
    }
    home.run_all(&["disable a --tool hidden", "add a --agent x"]).await;
    let (mut tools, mut workflows) = (Vec::new(), Vec::new());
    for (service, tool) in TOOLS {
        let name = format!("flow_{service}_{tool}");
        let step = json!({"id": "s", "server": service, "tool": tool, "args": {"n": "$params.n"}});
        home.write("flow.json", json!({"name": name, "steps": [step]}).to_string());
        home.run_all(&["workflow register flow.json"]).await;
        if service != "b" && tool != "other" {
            tools.push(json!({"upstream": service, "tool": tool}));
            tools.push(json!({"upstream": service, "tool": tool, "alias": format!("alias_{service}_{tool}")}));
            workflows.push(name);
        }
    }
    let upstreams = ["a", "keyed"].map(|name| json!({"key": name, "service": name}));
    home.create(
        json!({"name": "c", "upstreams": upstreams, "tools": tools, "workflows": workflows}),
    )
    .await;
    home
}

/// Returns the parameters of the `tools/call` for an attempt.
fn call((surface, (service, tool), way): Attempt, number: usize) -> Value {
    let served = if surface.strip_prefix("services/") == Some(service) {
        tool.to_owned()
    } else {
        format!("{service}_{tool}")
    };
    let arguments = json!({"n": number});
    let (name, arguments) = match way {
        Way::Direct | Way::Task => (served, arguments),
        Way::Search => ("call_tool".into(), json!({"name": served, "arguments": arguments})),
        Way::Alias => (format!("alias_{service}_{tool}"), arguments),
        Way::App => (tool.to_owned(), arguments),
        Way::Step => (format!("flow_{service}_{tool}"), arguments),
        Way::ManagedStep => (
            "workflow_run".into(),
            json!({"name": format!("flow_{service}_{tool}"), "params": arguments}),
        ),
    };
    json!({"name": name, "arguments": arguments})
}

#[tokio::test]
async fn no_way_of_calling_reaches_a_tool_that_a_direct_call_would_not() {
    let (servers, cases) = (["a", "b", "keyed"].map(|name| (name, server(name))), cases());
    let home = set_up(&servers).await;
    let (weave, mut tokens) = (mcpweave::open(home.database()).await.unwrap(), Vec::new());
    for (index, (caller, _)) in cases.iter().enumerate() {
        tokens.push(caller.store(&weave, &format!("caller-{index}")).await);
    }
    let flags = ["--manage", "edit", "--input-wait", "0.01"];
    let team = Team::serve(home, &flags).await;
    let provider = [
        "--search",
        "--oidc-issuer",
        team.provider.issuer(),
        "--audience",
        crate::support::team::AUDIENCE,
    ];
    let (_searching, search_origin) = team.home.serve_http(&[&flags[..], &provider].concat()).await;

    let mut attempts = Vec::new();
    for (index, (caller, own_attempts)) in cases.iter().enumerate() {
        let token = tokens[index]
            .take()
            .unwrap_or_else(|| team.token(caller.claims(&format!("caller-{index}"))));
        for &attempt @ (surface, _, way) in own_attempts {
            let origin = if way == Way::Search { &search_origin } else { &team.origin };
            let url = if surface == "all" {
                format!("{origin}/mcp")
            } else {
                format!("{origin}/{surface}/mcp")
            };
            let capabilities =
                if matches!(way, Way::Task | Way::App) { CAPABILITIES } else { "{}" };
            let request = mcpweave_fixture::wire::request(
                Era::Modern,
                capabilities,
                "1",
                "tools/call",
                &call(attempt, attempts.len()).to_string(),
            );
            Client::http_as(&url, Era::Modern, &token).post(&request, &[]).await;
            attempts.push((caller, attempt));
        }
    }

    let (mut arrived, mut ways_that_worked) = (HashSet::new(), BTreeSet::new());
    for (service, server) in &servers {
        for received in server.log().requests("tools/call") {
            let name = received.string("/params/name").unwrap();
            // A single service is sent any name that is not excluded, and refuses those that it lacks.
            if !TOOLS.contains(&(service, &name)) {
                continue;
            }
            let number = received.value("/params/arguments/n").as_u64().unwrap() as usize;
            let (caller, attempt @ (surface, _, way)) = attempts[number];
            // Only a caller who reaches everything has `workflow_run`.
            let judged_at = if way == Way::ManagedStep { "all" } else { surface };
            assert!(
                caller.may_call(judged_at, (service, &name)),
                "{caller:?} has reached {service}'s {name} by {attempt:?}"
            );
            arrived.insert(number);
            ways_that_worked.insert(way);
        }
    }
    for (number, &(caller, attempt @ (surface, tool, way))) in attempts.iter().enumerate() {
        if matches!(way, Way::Direct | Way::Search | Way::Task) && caller.may_call(surface, tool) {
            assert!(arrived.contains(&number), "{caller:?} was refused {attempt:?}");
        }
    }
    assert_eq!(Vec::from_iter(ways_that_worked), WAYS, "a way that never works proves nothing");
}
