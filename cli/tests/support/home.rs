use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use mcpweave_fixture::{Client, DEADLINE, Era, Process, eventually};
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

/// A folder with a database of its own, in which commands run.
pub(crate) struct Home {
    folder: TempDir,
    /// These replace the variables that each command would get.
    pub(crate) variables: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub(crate) struct Outcome {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Outcome {
    /// Fails unless the command exited with `code` and its complaint holds all of `words`.
    #[track_caller]
    pub(crate) fn assert_failed(&self, code: i32, words: &[&str]) {
        assert_eq!(self.code, Some(code), "{self:?}");
        assert!(words.iter().all(|word| self.stderr.contains(word)), "{words:?}: {self:?}");
    }
}

impl Home {
    pub(crate) fn new() -> Home {
        Home { folder: TempDir::new().unwrap(), variables: Vec::new() }
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file in one step, with the folders above it.
    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let (path, draft) = (self.path(name), self.path("draft"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, content).unwrap();
        fs::rename(draft, &path).unwrap();
        path
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn database(&self) -> PathBuf {
        self.path("mcpweave.db")
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mcpweave"));
        command.args(arguments).current_dir(&self.folder).stdin(Stdio::null());
        command.env("MCPWEAVE_DB", self.database());
        // `import` and `install` must never see the clients of whoever runs the tests.
        for variable in ["HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"] {
            command.env(variable, self.folder.path());
        }
        for inherited in [
            "XDG_CONFIG_HOME",
            "XDG_DATA_HOME",
            "CLAUDE_CONFIG_DIR",
            "CODEX_HOME",
            "GEMINI_CLI_HOME",
            "OPENCODE_CONFIG",
            "NO_COLOR",
            "CLICOLOR_FORCE",
            "MCPWEAVE_TOKEN",
            "MCPWEAVE_KEY",
            "MCPWEAVE_POOL",
            "COMPOSITE",
            "RUST_LOG",
            "FORGE_CONFIG",
            "FORGE_DEBUG",
            "MCPWEAVE_LOG_FORMAT",
        ] {
            command.env_remove(inherited);
        }
        command.envs(self.variables.iter().cloned());
        command
    }

    /// Runs a command to its end.
    pub(crate) async fn run(&self, arguments: &[&str]) -> Outcome {
        finish(self.command(arguments)).await
    }

    /// Runs a command that has to succeed, with `--json`.
    pub(crate) async fn json(&self, arguments: &[&str]) -> Value {
        let outcome = self.run(&[&["--json"], arguments].concat()).await;
        assert_eq!(outcome.code, Some(0), "{arguments:?}: {outcome:?}");
        serde_json::from_str(&outcome.stdout).unwrap()
    }

    /// Like `json`, in a folder of this home, which is created if need be.
    pub(crate) async fn json_in(&self, folder: &str, arguments: &[&str]) -> Value {
        fs::create_dir_all(self.path(folder)).unwrap();
        self.json(&[&["-C", folder], arguments].concat()).await
    }

    /// Runs a command to its end, with `input` as its standard input.
    pub(crate) async fn run_with_input(
        &self,
        arguments: &[&str],
        input: impl AsRef<[u8]>,
    ) -> Outcome {
        let mut command = self.command(arguments);
        command.stdin(File::open(self.write("input", input)).unwrap());
        finish(command).await
    }

    /// Runs each line, whose words have no spaces. All have to succeed.
    pub(crate) async fn run_all(&self, lines: &[&str]) {
        for line in lines {
            self.json(&line.split(' ').collect::<Vec<_>>()).await;
        }
    }

    pub(crate) async fn add(&self, name: &str, entry: Value) {
        self.json(&["add", "--text", &serde_json::json!({name: entry}).to_string()]).await;
    }

    /// Stores a composite.
    pub(crate) async fn create(&self, manifest: Value) {
        self.write("manifest.json", manifest.to_string());
        self.json(&["composite", "create", "manifest.json"]).await;
    }

    /// Creates a front token.
    pub(crate) async fn token(&self, name: &str, flags: &[&str]) -> String {
        let created = self.json(&[&["token", "create", name], flags].concat()).await;
        created["token"].as_str().unwrap().to_owned()
    }

    /// The names of the tools of the composite `c`, without the management tools.
    pub(crate) async fn composite_tools(&self, flags: &[&str]) -> Vec<Value> {
        let tools = ["tools", "--composite", "c", "--manage", "off", "--start-wait", "100"];
        column(&self.json(&[&tools, flags].concat()).await["tools"], "name")
    }

    /// The statuses of the workflow runs, newest first.
    pub(crate) async fn run_statuses(&self) -> Vec<Value> {
        column(&self.json(&["workflow", "runs"]).await["runs"], "status")
    }

    pub(crate) async fn status(&self, name: &str) -> Value {
        self.json(&["status", name]).await["services"][name].take()
    }

    /// Waits for `status` to say so. Unlike `wait`, this never starts the service itself.
    pub(crate) async fn until_status(&self, name: &str, wanted: &str) -> Value {
        eventually(async || match self.status(name).await {
            status if status["status"] == wanted => Ok(status),
            status => Err(status.to_string()),
        })
        .await
    }

    /// Starts `serve` on stdio, with a client that hears of list changes.
    pub(crate) async fn serve(&self, flags: &[&str]) -> Client {
        let command = self.command(&[&["serve", "--start-wait", "100"], flags].concat());
        Client::stdio(command, Era::Legacy).await
    }

    /// Starts `serve --http`, and returns it with its origin.
    pub(crate) async fn serve_http(&self, flags: &[&str]) -> (Process, String) {
        let serve = ["serve", "--start-wait", "100", "--http", "127.0.0.1:0"];
        let process = Process::spawn(self.command(&[&serve, flags].concat()));
        let origin = process.wait_url().await.trim_end_matches("/mcp").to_owned();
        (process, origin)
    }
}

fn column(rows: &Value, key: &str) -> Vec<Value> {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

/// Output goes to files, since a pipe would stay open for as long as any grandchild lives.
pub(crate) async fn finish(command: Command) -> Outcome {
    let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
    let mut command = tokio::process::Command::from(command);
    command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
    let status = tokio::time::timeout(DEADLINE, command.kill_on_drop(true).status()).await;
    let [stdout, stderr] = [stdout, stderr].map(|path| fs::read_to_string(path).unwrap());
    Outcome { code: status.expect("the command ends").unwrap().code(), stdout, stderr }
}
