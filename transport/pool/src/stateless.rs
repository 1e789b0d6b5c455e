//! The well-known servers that keep no state for a client, and so are shared by default.
//!
//! Add a server only after reading its source. It must not take roots, remember earlier calls in
//! memory, or behave differently for different clients. Tool annotations say nothing about that.

use std::path::Path;

use mcpweave_config::Local;

pub(crate) struct Server {
    package: &'static str,
    /// The names of its program and, for Python, of its module.
    programs: &'static [&'static str],
    runtime: &'static Runtime,
    /// The variables that it reads. A `*` at the end stands for any text.
    variables: &'static [&'static str],
    /// Whether it reads from the folder that it runs in, such as a `.env` file.
    reads_folder: bool,
}

struct Runtime {
    /// The commands that fetch and run a package.
    runners: &'static [&'static str],
    /// The variables with which users configure the runtime, its version and its package registry.
    variables: &'static [&'static str],
    /// The files with which a project does the same.
    project_files: &'static [&'static str],
}

const NODE: Runtime = Runtime {
    runners: &["npx", "bunx", "pnpx"],
    variables: &[
        "NODE_*",
        "NPM_*",
        "npm_config_*",
        "BUN_*",
        "VOLTA_HOME",
        "ASDF_*",
        "XDG_CACHE_HOME",
    ],
    project_files: &[".npmrc", ".tool-versions", ".node-version", "bunfig.toml"],
};
const PYTHON: Runtime = Runtime {
    runners: &["uvx"],
    variables: &["PYTHON*", "UV_*", "PYENV_*", "ASDF_*", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"],
    project_files: &[".python-version", ".tool-versions"],
};

const fn node(
    package: &'static str,
    programs: &'static [&'static str],
    variables: &'static [&'static str],
) -> Server {
    Server { package, programs, runtime: &NODE, variables, reads_folder: false }
}

const fn python(package: &'static str, programs: &'static [&'static str]) -> Server {
    Server { package, programs, runtime: &PYTHON, variables: &[], reads_folder: false }
}

const SERVERS: &[Server] = &[
    python("mcp-server-fetch", &["mcp-server-fetch", "mcp_server_fetch"]),
    python("mcp-server-time", &["mcp-server-time", "mcp_server_time"]),
    // Its graph is in a file, which it reads again for each call.
    node("@modelcontextprotocol/server-memory", &["mcp-server-memory"], &["MEMORY_FILE_PATH"]),
    node(
        "@modelcontextprotocol/server-github",
        &["mcp-server-github"],
        &["GITHUB_PERSONAL_ACCESS_TOKEN"],
    ),
    node(
        "@modelcontextprotocol/server-gitlab",
        &["mcp-server-gitlab"],
        &["GITLAB_API_URL", "GITLAB_PERSONAL_ACCESS_TOKEN"],
    ),
    node(
        "@modelcontextprotocol/server-slack",
        &["mcp-server-slack"],
        &["SLACK_BOT_TOKEN", "SLACK_CHANNEL_IDS", "SLACK_TEAM_ID"],
    ),
    node(
        "@modelcontextprotocol/server-google-maps",
        &["mcp-server-google-maps"],
        &["GOOGLE_MAPS_API_KEY"],
    ),
    Server {
        reads_folder: true,
        ..node("@brave/brave-search-mcp-server", &["brave-search-mcp-server"], &["BRAVE_*"])
    },
];

impl Server {
    /// Returns the server that `local` starts, if it is a known one that is started in a usual way.
    pub(crate) fn started_by(local: &Local) -> Option<&'static Self> {
        let program = Path::new(&local.command).file_name()?.to_str()?;
        // With any other option, such as `--from`, the name could stand for different code.
        let is_harmless = |word: &&str| matches!(*word, "-y" | "--yes" | "-q" | "--quiet");
        let words: Vec<_> = local.args.iter().map(String::as_str).skip_while(is_harmless).collect();
        SERVERS.iter().find(|server| match (program, &words[..]) {
            (runner, [package, ..]) if server.runtime.runners.contains(&runner) => {
                server.is_named_by(package)
            }
            ("node", [script, ..]) => {
                script.ends_with(&format!("node_modules/{}/dist/index.js", server.package))
            }
            (python, ["-m", module, ..]) if python.starts_with("python") => {
                server.programs.contains(module)
            }
            // A program of that name in a project could be anyone's.
            (program, _) => {
                let folder = Path::new(&local.command).parent().and_then(Path::file_name);
                server.programs.contains(&program)
                    && folder.is_none_or(|folder| folder == "bin" || folder == ".bin")
            }
        })
    }

    fn is_named_by(&self, word: &str) -> bool {
        let is_version = |text: &str| !text.contains([':', '/']);
        word.strip_prefix(self.package).is_some_and(|rest| {
            rest.is_empty()
                || rest.strip_prefix('@').or(rest.strip_prefix("==")).is_some_and(is_version)
        })
    }

    pub(crate) fn reads_variable(&self, name: &str) -> bool {
        self.variables.iter().chain(self.runtime.variables).any(|known| {
            known.strip_suffix('*').map_or(name == *known, |prefix| name.starts_with(prefix))
        })
    }

    /// Returns whether running in `folder` could differ from running anywhere else.
    pub(crate) fn depends_on(&self, folder: &Path) -> bool {
        // `npx` prefers a copy that the project has installed.
        let installed = Path::new("node_modules").join(self.package);
        self.reads_folder
            || self.runtime.project_files.iter().any(|file| folder.join(file).exists())
            || folder.ancestors().any(|folder| folder.join(&installed).exists())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn package(line: &str) -> Option<&'static str> {
        let mut words = line.split(' ').map(String::from);
        let mut local = Local::new(words.next().unwrap());
        local.args = words.collect();
        Server::started_by(&local).map(|server| server.package)
    }

    #[test]
    fn the_usual_ways_to_start_a_known_server_are_recognized() {
        for line in [
            "npx -y @modelcontextprotocol/server-memory",
            "/opt/node/bin/npx @modelcontextprotocol/server-memory@2026.8.31",
            "node /lib/node_modules/@modelcontextprotocol/server-memory/dist/index.js",
            "/app/node_modules/.bin/mcp-server-memory",
            "mcp-server-memory",
        ] {
            assert_eq!(package(line), Some("@modelcontextprotocol/server-memory"), "{line}");
        }
        for line in ["uvx mcp-server-time==1.2 --local-timezone=UTC", "python3 -m mcp_server_time"]
        {
            assert_eq!(package(line), Some("mcp-server-time"), "{line}");
        }
    }

    #[test]
    fn servers_with_state_or_roots_and_lookalikes_are_not() {
        for line in [
            "npx -y @modelcontextprotocol/server-sequential-thinking",
            "npx -y @modelcontextprotocol/server-filesystem /tmp",
            "npx -y @modelcontextprotocol/server-memory-plus",
            "npx -y @modelcontextprotocol/server-memory@github:someone/fork",
            "npx -y wrapper @modelcontextprotocol/server-memory",
            "uvx mcp-server-git",
            "uvx --from ./fork mcp-server-time",
            "/project/mcp-server-memory",
        ] {
            assert_eq!(package(line), None, "{line}");
        }
    }
}
