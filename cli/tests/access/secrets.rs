//! Secrets in every place that takes one, servers that repeat them, and every command.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use mcpweave_fixture::{
    ApiReply, AuthServer, Client, Era, Fixture, GraphqlApi, Process, Script, Start, Step, binary,
    open,
};
use serde_json::{Value, json};

use super::dashboard_crawl;
use crate::support::{Home, Login, finish};

/// The second is in all that the authorization server makes, and the third in front tokens. The last
/// is `user:PLANTED` in base64.
const MARKS: [&str; 4] = ["PLANTED", "ISSUED", "mcpw_", "dXNlcjpQTEFOVEVE"];
const LOCAL_SECRETS: &str = "PLANTED-env PLANTED-file PLANTED-variable PLANTED-flag PLANTED-joined";
const VARIABLES: [(&str, &str); 3] = [
    ("SOME_KEY", "PLANTED-variable"),
    ("FLOW_KEY", "PLANTED-workflow-variable"),
    ("MCPWEAVE_TOKEN", "PLANTED-front-token"),
];

/// Runs commands at their most verbose, and keeps all that they print.
struct Witness {
    home: Home,
    printed: Vec<(String, String)>,
    tried: Vec<String>,
}

impl Witness {
    fn command(&mut self, arguments: &[&str]) -> Command {
        self.tried.push(arguments.join(" "));
        let mut command = self.home.command(&[arguments, &["-vvv"]].concat());
        command.envs(VARIABLES).env("RUST_LOG", "trace");
        command
    }

    fn saw(&mut self, what: impl ToString, text: impl ToString) {
        self.printed.push((what.to_string(), text.to_string()));
    }

    async fn run(&mut self, arguments: &[&str], code: i32) {
        let outcome = finish(self.command(arguments)).await;
        assert_eq!(outcome.code, Some(code), "{arguments:?}: {outcome:?}");
        self.saw(arguments.join(" "), outcome.stdout + &outcome.stderr);
    }

    /// Runs each line, whose words have no spaces.
    async fn run_all(&mut self, lines: &[&str], code: i32) {
        for line in lines {
            self.run(&line.split(' ').collect::<Vec<_>>(), code).await;
        }
    }

    /// Runs each line for text and for JSON.
    async fn read_all(&mut self, lines: &[&str], code: i32) {
        for line in lines {
            self.run_all(&[line, &format!("{line} --json --log-format json")], code).await;
        }
    }

    async fn add(&mut self, name: &str, entry: &Value) {
        let config = json!({name: entry}).to_string();
        self.run(&["add", "--text", &config, "--dry-run"], 0).await;
        self.run(&["add", "--text", &config, "--json"], 0).await;
    }

    /// Lists and calls all that a client can.
    async fn use_surface(&mut self, client: Client) {
        for tool in client.tool_names().await {
            let changes =
                ["create", "update", "delete", "register"].iter().any(|it| tool.contains(it));
            if !changes {
                client.call(&tool, r#"{"composite":"c","upstream_key":"own"}"#).await;
                client.call(&tool, "{}").await;
            }
        }
        self.saw("a client", client.received().iter().map(|it| it.raw()).collect::<String>());
    }
}

/// The commands that have no subcommands, or that also run without one.
async fn all_commands(home: &Home) -> BTreeSet<String> {
    let (mut found, mut unread) = (BTreeSet::new(), vec![String::new()]);
    while let Some(command) = unread.pop() {
        let help = home
            .run(&command.split_whitespace().chain(["--help"]).collect::<Vec<_>>())
            .await
            .stdout;
        let list = help
            .split("Commands:\n")
            .nth(1)
            .and_then(|it| it.split("\n\n").next())
            .unwrap_or_default();
        let names = list.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        unread.extend(
            names.filter(|it| !["", "help"].contains(it)).map(|it| format!("{command}{it} ")),
        );
        if !help.contains("<COMMAND>") {
            found.insert(command);
        }
    }
    found
}

fn local_entry(fixture: &Fixture) -> Value {
    // The shell takes the arguments that the fixture would not.
    let run = format!("exec '{}' '{}'", binary().display(), fixture.script_path().display());
    json!({
        "command": "sh",
        "args": ["-c", run, "sh", "--token", "PLANTED-flag", "--api-key=PLANTED-joined"],
        "env": {"KEY": "PLANTED-env", "OTHER": "${SOME_KEY}"},
        "env_file": "keys.env",
        "apiKey": "PLANTED-unknown-key",
    })
}

fn remote_entry(url: &str) -> Value {
    let url = url.replace("://", "://user:PLANTED-password@") + "?api_key=PLANTED-query";
    json!({"url": url, "headers": {"X-Key": "PLANTED-header", "X-Other": "Bearer ${SOME_KEY}"}})
}

/// A server that repeats `secrets` wherever it may.
fn careless(secrets: &str) -> Script {
    let failure = json!({"content": [{"type": "text", "text": secrets}], "isError": true});
    let log = Step::Log("error".into(), secrets.into());
    let script =
        Script::new().extras().banner(secrets).tool("ok", [log, Step::Text("fine".into())]);
    script
        .tool("error", [Step::Error(1, secrets.into())])
        .tool("fail", [Step::Raw(failure.to_string())])
}

#[tokio::test]
async fn no_command_prints_a_secret_and_no_journal_holds_one() {
    let mut it = Witness { home: Home::new(), printed: Vec::new(), tried: Vec::new() };
    let local = Fixture::stdio(careless(LOCAL_SECRETS));
    let crasher = Fixture::stdio(Script::new().start(Start::Exit(LOCAL_SECRETS.into(), 1)));
    let remote =
        Fixture::http(careless("PLANTED-header PLANTED-password PLANTED-query PLANTED-variable"));
    let behind_oauth = Fixture::http(careless("ISSUED-access-0001 PLANTED-client-secret"));
    let auth = AuthServer::guarding(&behind_oauth).await;
    let repeat = |status| {
        GraphqlApi::start(move |request, _| {
            let sent =
                ["x-key", "authorization"].map(|name| request.header(name).unwrap_or_default());
            ApiReply::status(status, json!({"errors": [{"message": sent.join(" ")}]}))
        })
    };
    let (refuser, api) = (repeat(500).await, repeat(200).await);

    it.home.write("keys.env", "FROM_FILE=PLANTED-file");
    it.home.write("token", "PLANTED-printed-token");
    it.home.write("api/schema.graphqls", "type Query { me: Int, you: Int }");
    it.home.write("api/me.yaml", "name: me\nquery: '{ me }'");
    let settings = "schema: schema.graphqls\nheaders: {X-Key: PLANTED-forge-header}\nenv: {T: PLANTED-forge-env}";
    let url = format!("{}?key=PLANTED-forge-query", api.url());
    it.home.write(
        "api/forge.yaml",
        format!("url: {url}\n{settings}\ntoken_command: echo $T >&2; echo $T"),
    );

    it.add("local", &local_entry(&local)).await;
    it.add("crasher", &local_entry(&crasher)).await;
    it.add("remote", &remote_entry(remote.url())).await;
    it.add("refuser", &remote_entry(refuser.url())).await;
    it.add(
        "commanded",
        &json!({"url": refuser.url(), "token_command": "cat token # --token PLANTED-command"}),
    )
    .await;
    it.add("api", &json!({"graphql": "api"})).await;
    it.home.write("named", "PLANTED-named");
    let mut set = it.command(&["secret", "set", "typed"]);
    set.stdin(fs::File::open(it.home.path("named")).unwrap());
    let outcome = finish(set).await;
    it.saw("secret set", outcome.stdout + &outcome.stderr);
    it.run(&["secret", "set", "fetched", "--command", "cat named # --token PLANTED-command"], 0)
        .await;
    it.run_all(&["secret set typed PLANTED-argument", "secret set typed=PLANTED-argument"], 2)
        .await;
    let headers = json!({"X-Key": "${secret:typed}", "Authorization": "Bearer ${secret:fetched}"});
    it.add("named", &json!({"url": refuser.url(), "headers": headers})).await;
    it.add("oauth", &json!({"url": auth.url(), "oauth": {"client_id": "given", "client_secret": "PLANTED-client-secret"}})).await;
    it.run(&["add", "flags", remote.url(), "--header", "X-Key: PLANTED-header"], 0).await;
    it.run_all(&["add --dry-run x https://user:PLANTED-password@"], 1).await;
    it.run_all(&["add x https://a.example --header PLANTED-header"], 2).await;
    it.run(&["add", "--text", r#"{"x": {"command": "x", "env": {"KEY": "PLANTED-env" oops}}}"#], 1)
        .await;
    it.run(&["update", "flags", &remote_entry(remote.url()).to_string()], 0).await;
    it.run(&["patch", "flags", r#"{"headers": {"X-More": "PLANTED-patched"}}"#], 0).await;
    it.run(
        &["patch", "flags", r#"{"headers": {"X-More": "PLANTED-patched\n"}, "timeout": "x"}"#],
        1,
    )
    .await;

    auth.only_client("given", "PLANTED-client-secret");
    let login = Login::start(it.command(&["login", "oauth"])).await.approve(&auth).await;
    assert_eq!(login.code, Some(0), "{login:?}");
    it.saw("login", login.stdout + &login.stderr);

    let quoting = |tool, text: &str| {
        let steps = [Step::Stderr(text.into()), Step::Error(1, text.into())];
        Fixture::stdio(Script::new().tool(tool, steps))
    };
    let (fussy, step) = (quoting("fuss", "got {api_key}"), quoting("step", "got {token} {key}"));
    let mut own = local_entry(&local);
    own["key"] = "own".into();
    own.as_object_mut().unwrap().remove("apiKey");
    let mut stepper = step.entry();
    stepper["key"] = "stepper".into();
    it.add("stepper", &step.entry()).await;
    let flow = json!({"name": "flow", "steps": [{"id": "s", "server": "stepper", "tool": "step", "args": {"token": "PLANTED-literal", "key": "$env.FLOW_KEY"}}]});
    let pausing = json!({"name": "pausing", "steps": [
        {"id": "s", "server": "local", "tool": "ok", "type": "checkpoint"},
        {"id": "t", "server": "local", "tool": "ok", "args": {"password": "PLANTED-literal"}},
    ]});
    let manifest = json!({
        "name": "c", "workflows": ["flow"],
        "upstreams": [own, stepper, {"key": "fussy", "command": binary(), "args": [fussy.script_path()]}],
        "tools": [{"upstream": "own", "tool": "*"}, {"upstream": "fussy", "tool": "*", "arguments": {"api_key": "PLANTED-fixed"}}],
    });
    let chain = json!({"name": "chain", "steps": [{"upstream": "stepper", "tool": "step", "input": {"token": "PLANTED-in-chain"}}]});
    for (file, content) in
        [("flow", &flow), ("pausing", &pausing), ("c", &manifest), ("chain", &chain)]
    {
        it.home.write(&format!("{file}.json"), content.to_string());
    }
    it.run_all(
        &[
            "workflow register flow.json",
            "workflow update flow flow.json",
            "workflow register pausing.json",
        ],
        0,
    )
    .await;
    it.run_all(
        &[
            "composite create c.json",
            "composite update c c.json",
            "composite add-chain c chain.json",
        ],
        0,
    )
    .await;
    it.run(&["composite", "add-upstream", "c", "far", &remote_entry(remote.url()).to_string()], 0)
        .await;
    it.run_all(&["composite add-tool c far error"], 0).await;

    let daas = rusqlite::Connection::open(it.home.path("daas.db")).unwrap();
    let tables = r#"CREATE TABLE gateway_upstreams (id, name, transport, command, url, args_json, env_json, cwd, enabled, description);
        INSERT INTO gateway_upstreams VALUES (1, 'old', 'stdio', 'x', NULL, '[]', '{"K": "PLANTED-old"}', NULL, 0, NULL),
            (2, 'bad', 'stdio', 'x', NULL, '[]', '{"K": "PLANTED-old', NULL, 0, NULL);"#;
    daas.execute_batch(tables).unwrap();
    it.run_all(&["import --daas daas.db"], 0).await;
    let rival = json!({"url": "http://127.0.0.1:9/?token=PLANTED-rival", "headers": {"K": "PLANTED-rival"}});
    let theirs = json!({"mcpServers": {"local": local_entry(&local), "remote": rival}});
    it.home.write(".cursor/mcp.json", theirs.to_string());
    it.read_all(&["import", "install cursor --replace --dry-run", "install cursor --replace"], 0)
        .await;
    it.run_all(&["install cursor --undo", "schema project", "completions bash"], 0).await;

    // The one command whose job is to show a secret.
    let token = it.home.token("t", &[]).await;
    it.run_all(&["token create t"], 1).await;
    let serve = ["serve", "--http", "127.0.0.1:0", "--start-wait", "100", "--manage", "full"];
    let gateway = Process::spawn(
        it.command(&[&serve[..], &["--record-arguments", "--allow-env", "FLOW_KEY"]].concat()),
    );
    let origin = gateway.wait_url().await.replace("/mcp", "");
    for (route, era, token) in
        [("", Era::Legacy, &*token), ("/composites/c", Era::Modern, "PLANTED-front-token")]
    {
        it.use_surface(Client::http_with_token(&format!("{origin}{route}/mcp"), era, token).await)
            .await;
    }
    for token in [&*token, "PLANTED-wrong-token"] {
        let (url, token) = (format!("{origin}/metrics"), format!("Bearer {token}"));
        it.saw("/metrics", open("GET", &url, &[("authorization", &token)], "").await.text().await);
    }
    let forge =
        Client::stdio(it.command(&["forge", "--forgeConfig", "api", "--forgeDebug"]), Era::Legacy)
            .await;
    it.saw("forge's reply", forge.call("me", "{}").await.raw());
    forge.close_input().await;
    forge.process().wait_exit().await;
    it.saw("forge", forge.process().stderr());

    auth.expire_access_tokens(0);
    auth.revoke_refresh_tokens();
    it.read_all(
        &[
            "call oauth_ok",
            "call local_error",
            "call remote_fail",
            "call api_me",
            "wait crasher --timeout 0.2",
        ],
        1,
    )
    .await;
    it.read_all(&["workflow run flow --allow-env FLOW_KEY"], 1).await;
    it.run_all(&["workflow run pausing"], 0).await;
    let paused = it.home.json(&["workflow", "runs", "--paused"]).await["runs"][0]["run_id"].take();
    it.run(&["workflow", "resume", paused.as_str().unwrap()], 0).await;
    for service in ["local", "crasher", "remote", "refuser", "commanded", "api", "oauth"] {
        it.read_all(&[&format!("info {service}")], 0).await;
    }
    let readings = [
        "list",
        "status",
        "status --composite c",
        "logs -n 9999",
        "logs --composite c",
        "config show",
        "config retention",
        "tools --composite c",
        "calls",
        "calls --summary",
        "token list",
        "secret list",
        "grant group:g --all",
        "grant list",
        "block user:u",
        "approvals",
        "approvals list",
        "audit",
        "audit retention",
        "pool status",
        "pool stop",
        "composite list",
        "composite show c",
        "composite available c own",
        "composite init new local",
        "workflow list",
        "workflow show flow",
        "workflow runs",
        "forge check --forgeConfig api",
    ];
    it.read_all(&readings, 0).await;
    it.read_all(&["lock local remote api", "tools --tokens"], 0).await;
    it.read_all(&["lock", "check", "check --locked", "check --offline"], 1).await;
    it.read_all(&["approvals allow x", "approvals deny x"], 1).await;
    let admin = it.home.token("admin", &["--admin"]).await;
    let pages = dashboard_crawl::pages(it.command(&["ui", "--no-open", "--json"]), &admin).await;
    for path in ["/ui/services/remote/edit", "/ui/composites/c/edit", "/ui/logs"] {
        assert!(pages[path].contains("********"), "{path}: {}", pages[path]);
    }
    it.printed.extend(pages);
    let stored = rusqlite::Connection::open(it.home.database()).unwrap();
    let lock = "SELECT body FROM documents WHERE kind = 'lock'";
    it.saw("the lock", stored.query_row(lock, [], |row| row.get::<_, String>(0)).unwrap());
    gateway.signal("TERM");
    gateway.wait_exit().await;
    it.saw("serve", gateway.stderr());
    for file in fs::read_dir(it.home.path("mcpweave.db.d")).unwrap().map(|it| it.unwrap().path()) {
        it.saw(file.display(), String::from_utf8_lossy(&fs::read(&file).unwrap_or_default()));
    }
    let changes = [
        "forge scaffold you --forgeConfig api",
        "backup all.backup",
        "restore all.backup --replace",
        "uninstall cursor",
        "restart local",
        "disable local",
        "enable local",
        "logout oauth",
        "composite remove-tool c far error",
        "composite remove-chain c chain",
        "composite remove-upstream c far",
        "composite delete c",
        "workflow delete flow",
        "remove remote",
        "token revoke t",
        "grant revoke group:g",
        "unblock user:u",
        "secret remove typed --force",
        "secret key --file key",
        "audit --jsonl",
        "token reset --yes",
        "config reset --yes",
    ];
    it.run_all(&changes, 0).await;

    let mut untried = all_commands(&it.home).await;
    assert!(untried.contains("workflow resume "), "{untried:?}");
    untried
        .retain(|command| !it.tried.iter().any(|tried| format!("{tried} ").starts_with(command)));
    assert!(untried.is_empty(), "plant a secret for {untried:?}");

    let leaks = it.printed.iter().flat_map(|(what, text)| {
        let places = MARKS.iter().flat_map(|mark| text.match_indices(mark));
        places.map(move |(at, _)| {
            format!("{what:.60}: {:.120}", &text[text.floor_char_boundary(at.saturating_sub(80))..])
        })
    });
    let leaks: BTreeSet<_> = leaks.collect();
    assert!(leaks.is_empty(), "{leaks:#?}");

    // They did reach their servers, and what the servers said was printed.
    let received = serde_json::to_string(&[
        remote.log().messages(),
        fussy.log().messages(),
        step.log().messages(),
        api.requests(),
        refuser.requests(),
    ])
    .unwrap();
    for secret in [
        "header",
        "variable",
        "fixed",
        "literal",
        "workflow-variable",
        "forge-env",
        "printed-token",
        "named",
    ] {
        assert!(received.contains(&format!("PLANTED-{secret}")), "{secret}");
    }
    let masks = ["********"; 5].join(" ");
    for place in ["a client", "logs -n", "status", "call local_error", "journal.db"] {
        assert!(
            it.printed.iter().any(|(what, text)| what.contains(place) && text.contains(&masks)),
            "{place}"
        );
    }
}
