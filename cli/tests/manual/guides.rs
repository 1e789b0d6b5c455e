//! The manual's examples, run as they are written, with stand-ins for the servers that they name.
//!
//! A block with a `title` is written to that file. Each `mcpweave` line of an `sh` block has to
//! succeed, and a `console` block has to be just what its commands print.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use mcpweave_fixture::{Fixture, GraphqlApi, Process, Script, Step, binary};
use serde_json::json;

use crate::support::{Home, finish};

/// Lines that need a browser, an issuer or a collector, or never end. Only their flags are checked.
const NOT_RUN: [&str; 5] = [" login ", " logout ", "--oidc-issuer", "OTEL_", " -f "];
const SCHEMA: &str = "
    type Query { user(login: String!): User }
    type Mutation { addStar(id: ID!): Repository }
    type User { name: String, repositories(first: Int, after: String): Repositories }
    type Repositories { edges: [Edge], pageInfo: PageInfo }
    type Edge { node: Repository }
    type Repository { name: String, stargazerCount: Int }
    type PageInfo { hasNextPage: Boolean, endCursor: String }";
const SERVICES: &str = "
    mcpweave add weather https://weather.example.com/mcp
    mcpweave add github -- npx github";
const ANALYST: &str = "mcpweave composite init analyst weather | mcpweave composite create -";
/// The services that the first page of the guide leaves in the registry.
const GUIDE_SERVICES: &str = "
    mcpweave add greeter -- mcpweave-fixture greeter.json
    mcpweave add chat -- mcpweave-fixture chat.json";

/// Each page with examples, what has to be there before them, and what uses its files afterwards.
const PAGES: [(&str, &[&str], &[&str]); 27] = [
    ("README.md", &[], &[]),
    ("docs/guide/getting-started.md", &[], &[]),
    ("docs/guide/editors.md", &[GUIDE_SERVICES], &[]),
    ("docs/guide/choosing-tools.md", &[GUIDE_SERVICES, "mcpweave import"], &[]),
    ("docs/guide/graphql.md", &[GUIDE_SERVICES], &[]),
    ("docs/guide/workflows.md", &[GUIDE_SERVICES, "mcpweave add tracker --graphql tracker"], &[]),
    (
        "docs/guide/sharing.md",
        &[
            GUIDE_SERVICES,
            "mcpweave composite init desk greeter | mcpweave composite create -",
            "mcpweave lock",
        ],
        &[],
    ),
    ("docs/access.md", &[SERVICES, ANALYST], &[]),
    ("docs/approvals.md", &[SERVICES, "mcpweave add billing -- npx billing"], &[]),
    ("docs/audit.md", &[], &[]),
    ("docs/checking.md", &[], &[]),
    (
        "docs/pool.md",
        &["mcpweave add search -- npx search", "mcpweave add memory -- npx memory"],
        &[],
    ),
    ("docs/clients.md", &[SERVICES, ANALYST], &[]),
    (
        "docs/composites.md",
        &[
            SERVICES,
            "echo '{name: data-fetch, steps: [{id: a, type: checkpoint}]}' > w.yaml",
            "mcpweave workflow register w.yaml",
        ],
        &[
            "mcpweave composite update analyst analyst.yaml",
            "mcpweave composite update analyst chains.yaml",
        ],
    ),
    ("docs/configuration.md", &[], &["mcpweave add --file mcp.json"]),
    ("docs/context.md", &[SERVICES, ANALYST], &[]),
    ("docs/dashboard.md", &[], &[]),
    ("docs/forge.md", &[], &[]),
    ("docs/login.md", &[], &[]),
    ("docs/monitoring.md", &[], &[]),
    ("docs/moving.md", &["mkdir .mcpstore && cp *.json .mcpstore", SERVICES, ANALYST], &[]),
    ("docs/openapi.md", &[], &["mcpweave add --file mcpweave.yaml --replace"]),
    ("docs/registry.md", &[], &[]),
    ("docs/secrets.md", &[], &[]),
    ("docs/team.md", &[], &[]),
    ("docs/terminal.md", &[SERVICES], &[]),
    ("docs/workflows.md", &["mcpweave add --file mcpweave.yaml"], &[]),
];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// The info string and the text of each code block.
fn blocks(page: &str) -> Vec<(String, String)> {
    let text = fs::read_to_string(root().join(page)).unwrap();
    let block =
        |text: &str| text.split_once('\n').map(|(info, text)| (info.into(), format!("{text}\n")));
    text.split("\n```").skip(1).step_by(2).filter_map(block).collect()
}

/// A home folder with the samples of `examples`, and servers in place of the outside world's.
struct Stage {
    home: Home,
    remote: Fixture,
    api: GraphqlApi,
    _local: Fixture,
}

impl Stage {
    async fn new() -> Self {
        let properties = json!({"city": {"type": "string"}, "days": {"type": "integer"}});
        let tool = json!({"name": "forecast", "inputSchema": {"type": "object", "properties": properties}});
        let script = || Script::new().raw_tool(&tool.to_string(), [Step::Echo]);
        let (home, local) = (Home::new(), Fixture::stdio(script()));
        let issues = fs::read_to_string(root().join("examples/triage/tracker-reply.json")).unwrap();
        let api = GraphqlApi::answering(issues).await;
        let run = format!("#!/bin/sh\nexec mcpweave-fixture '{}'", local.script_path().display());
        for program in ["bin/npx", "bin/python"] {
            fs::set_permissions(home.write(program, &run), fs::Permissions::from_mode(0o755))
                .unwrap();
        }
        home.write("github/schema.graphql.txt", SCHEMA);
        home.write("github/profile.graphql", "fragment Profile on User { name }");
        let daas = rusqlite::Connection::open(home.path("daas.db")).unwrap();
        daas.execute_batch("CREATE TABLE gateway_upstreams (id, name, transport, command, url, args_json, env_json, cwd, enabled, description)").unwrap();
        let stage = Self { home, remote: Fixture::http(script()), api, _local: local };
        let examples = root().join("examples");
        stage
            .run(&format!(
                "cp -R '{0}/demo/.' '{0}/triage/.' '{0}/orders/shop.yaml' .",
                examples.display()
            ))
            .await;
        stage
    }

    /// `text` with our servers' addresses.
    fn localized(&self, text: &str) -> String {
        let remotes = [
            "https://weather.example.com/mcp",
            "https://mcp.linear.app/mcp",
            "https://api.githubcopilot.com/mcp/",
            "http://127.0.0.1:8300",
        ];
        let text =
            remotes.iter().fold(text.to_owned(), |text, url| text.replace(url, self.remote.url()));
        text.replace("https://api.github.com/graphql", self.api.url())
            .replace("https://pets.example.com/openapi.json", "shop.yaml")
            .replace("schema: introspect", "schema: schema.graphql.txt")
    }

    fn shell(&self, line: &str) -> Command {
        let model = self.home.command(&[]);
        let programs =
            [Path::new(model.get_program()), binary()].map(|it| it.parent().unwrap().into());
        let inherited = env::var_os("PATH").unwrap();
        let path =
            [self.home.path("bin")].into_iter().chain(programs).chain(env::split_paths(&inherited));
        let mut shell = Command::new("sh");
        for (name, value) in model.get_envs() {
            match value {
                Some(value) => shell.env(name, value),
                None => shell.env_remove(name),
            };
        }
        shell.env("PATH", env::join_paths(path).unwrap());
        shell.env("TRACKER_URL", self.api.url()).env("TOKEN", "a-token").env("SHOP_KEY", "a-key");
        shell.args(["-ec", &self.localized(line)]).current_dir(self.home.path(""));
        shell.stdin(std::process::Stdio::null());
        shell
    }

    async fn run(&self, line: &str) {
        let outcome = finish(self.shell(line)).await;
        assert_eq!(outcome.code, Some(0), "{line}: {outcome:?}");
    }

    async fn try_example(&self, line: &str) {
        let line = line.split(" # ").next().unwrap();
        if NOT_RUN.iter().any(|it| line.contains(it)) {
            self.run(&format!("{line} --help")).await;
        } else if let Some((before, port)) = line.split_once("--http ") {
            let rest = port.trim_start_matches(|c: char| c.is_ascii_digit());
            Process::spawn(self.shell(&format!("exec env {before}--http 0{rest}")))
                .wait_url()
                .await;
        } else if line.contains(" secret set ") {
            self.run(&format!("echo typed | {line}")).await;
        } else {
            self.run(line).await;
        }
    }

    async fn replay(&self, transcript: &str) {
        let mut printed = String::new();
        for line in transcript.lines().filter_map(|line| line.strip_prefix("$ ")) {
            let outcome = finish(self.shell(&format!("exec 2>&1; {line}"))).await;
            printed += &format!("$ {line}\n{}", outcome.stdout);
        }
        assert!(printed == transcript, "it now reads:\n{printed}");
    }
}

#[tokio::test]
async fn every_example_works() {
    for (page, before, afterwards) in PAGES {
        let (stage, blocks) = (Stage::new().await, blocks(page));
        for (info, text) in &blocks {
            if let Some((_, title)) = info.split_once(" title=") {
                stage.home.write(title.trim_matches('"'), stage.localized(text));
            }
        }
        for line in before {
            stage.run(line).await;
        }
        for (info, text) in &blocks {
            match info.as_str() {
                "console" => stage.replay(text).await,
                "sh" => {
                    for line in text.replace("\\\n", "").lines().filter(|line| is_ours(line)) {
                        stage.try_example(line).await;
                    }
                }
                _ => {}
            }
        }
        for line in afterwards {
            stage.run(line).await;
        }
    }
}

fn is_ours(line: &str) -> bool {
    line.split(' ').find(|word| !word.contains('=')) == Some("mcpweave")
}

#[test]
fn no_page_with_examples_is_left_out() {
    let is_example = |(info, text): &(String, String)| {
        info == "console" || (info == "sh" && text.lines().any(is_ours))
    };
    for folder in ["docs", "docs/guide"] {
        for file in fs::read_dir(root().join(folder)).unwrap().map(|it| it.unwrap().file_name()) {
            let page = format!("{folder}/{}", file.display());
            if page.ends_with(".md") && PAGES.iter().all(|(known, ..)| *known != page) {
                assert!(!blocks(&page).iter().any(is_example), "{page}");
            }
        }
    }
}
