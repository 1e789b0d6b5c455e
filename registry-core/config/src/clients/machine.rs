//! Where each client keeps its files.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use super::Client;
use crate::{Diagnostic, Environment};

/// A user's folders, from which the clients' files are found.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Machine {
    /// The home folder.
    pub home: PathBuf,
    /// The project folder, whose config files, such as `.mcp.json`, are also used.
    pub project: PathBuf,
    /// Supplies the variables that relocate a client's files, such as `XDG_CONFIG_HOME` and
    /// `CODEX_HOME`.
    pub environment: Environment,
    /// The gateway's program.
    pub program: PathBuf,
}

impl Machine {
    /// Returns the folders, variables and program of the current process.
    pub fn current() -> Result<Self, Diagnostic> {
        let not_found = |what, error| Diagnostic::error(format!("{what} cannot be found: {error}"));
        let no_home = || Diagnostic::error("there is no home folder").with_fix("set `HOME`");
        Ok(Self {
            home: env::home_dir().ok_or_else(no_home)?,
            project: env::current_dir().map_err(|error| not_found("the current folder", error))?,
            environment: Environment::current(),
            program: env::current_exe().map_err(|error| not_found("this program", error))?,
        })
    }

    /// Returns the file in which `client` keeps the servers that apply to every project.
    pub fn user_file(&self, client: Client) -> PathBuf {
        in_use(self.user_files(client)).unwrap_or_default()
    }

    /// Returns the file in which `client` keeps this project's servers, if it supports one.
    pub fn project_file(&self, client: Client) -> Option<PathBuf> {
        in_use(self.project_files(client))
    }

    /// Returns the user-level files that any release of `client` may use, the usual one first.
    pub(super) fn user_files(&self, client: Client) -> Vec<PathBuf> {
        let (home, apps, xdg) = (&self.home, self.app_settings(), self.xdg());
        match client {
            Client::ClaudeDesktop => {
                let folders = self.store_packages().into_iter().chain([apps]);
                folders.map(|it| it.join("Claude/claude_desktop_config.json")).collect()
            }
            Client::ClaudeCode => {
                vec![
                    self.path_from_env("CLAUDE_CONFIG_DIR")
                        .unwrap_or(home.clone())
                        .join(".claude.json"),
                ]
            }
            Client::Cursor => vec![home.join(".cursor/mcp.json")],
            Client::VsCode => vec![apps.join("Code/User/mcp.json")],
            Client::Zed if cfg!(windows) => vec![apps.join("Zed/settings.json")],
            Client::Zed if cfg!(target_os = "macos") => {
                vec![home.join(".config/zed/settings.json")]
            }
            Client::Zed => vec![xdg.join("zed/settings.json")],
            Client::Gemini => vec![home.join(".gemini/settings.json")],
            Client::Windsurf => {
                let devin = if cfg!(windows) { apps } else { xdg }.join("devin/mcp_config.json");
                vec![home.join(".codeium/windsurf/mcp_config.json"), devin]
            }
            Client::Opencode => {
                let usual = ["opencode/opencode.json", "opencode/opencode.jsonc"];
                let usual = usual.map(|file| xdg.join(file));
                self.path_from_env("OPENCODE_CONFIG").into_iter().chain(usual).collect()
            }
            Client::Codex => {
                vec![
                    self.path_from_env("CODEX_HOME")
                        .unwrap_or(home.join(".codex"))
                        .join("config.toml"),
                ]
            }
            Client::Cline => vec![
                home.join(".cline/data/settings/cline_mcp_settings.json"),
                self.extension("saoudrizwan.claude-dev").join("cline_mcp_settings.json"),
            ],
            Client::Roo => {
                vec![self.extension("rooveterinaryinc.roo-cline").join("mcp_settings.json")]
            }
            Client::Goose if cfg!(windows) => vec![apps.join("Block/goose/config/config.yaml")],
            Client::Goose => vec![xdg.join("goose/config.yaml")],
            Client::Continue => vec![home.join(".continue/config.yaml")],
        }
    }

    pub(super) fn project_files(&self, client: Client) -> Vec<PathBuf> {
        let files: &[&str] = match client {
            Client::ClaudeCode => &[".mcp.json"],
            Client::Cursor => &[".cursor/mcp.json"],
            Client::VsCode => &[".vscode/mcp.json"],
            Client::Zed => &[".zed/settings.json"],
            Client::Gemini => &[".gemini/settings.json"],
            Client::Opencode => &["opencode.json", "opencode.jsonc"],
            Client::Codex => &[".codex/config.toml"],
            Client::Roo => &[".roo/mcp.json"],
            Client::Continue => {
                let is_config = |it: &str| ["json", "yaml", "yml"].contains(&it);
                let mut files = list_folder(&self.project.join(".continue/mcpServers"));
                files.retain(|file| {
                    file.extension().and_then(|it| it.to_str()).is_some_and(is_config)
                });
                return files;
            }
            Client::ClaudeDesktop | Client::Windsurf | Client::Cline | Client::Goose => &[],
        };
        files.iter().map(|file| self.project.join(file)).collect()
    }

    fn path_from_env(&self, variable: &str) -> Option<PathBuf> {
        self.environment.get(variable).filter(|it| !it.is_empty()).map(|it| self.project.join(it))
    }

    fn xdg(&self) -> PathBuf {
        self.path_from_env("XDG_CONFIG_HOME").unwrap_or_else(|| self.home.join(".config"))
    }

    /// Returns the platform's folder for application settings.
    fn app_settings(&self) -> PathBuf {
        if cfg!(windows) {
            self.path_from_env("APPDATA").unwrap_or_else(|| self.home.join("AppData/Roaming"))
        } else if cfg!(target_os = "macos") {
            self.home.join("Library/Application Support")
        } else {
            self.xdg()
        }
    }

    /// Returns the platform's folder for application data.
    pub(super) fn data_folder(&self) -> PathBuf {
        let (variable, usual) = if cfg!(windows) {
            ("LOCALAPPDATA", "AppData/Local")
        } else if cfg!(target_os = "macos") {
            ("XDG_DATA_HOME", "Library/Application Support")
        } else {
            ("XDG_DATA_HOME", ".local/share")
        };
        // A relative path would point into the project.
        let given = self.environment.get(variable).map(PathBuf::from).filter(|it| it.is_absolute());
        given.unwrap_or_else(|| self.home.join(usual))
    }

    fn extension(&self, id: &str) -> PathBuf {
        self.app_settings().join("Code/User/globalStorage").join(id).join("settings")
    }

    /// Returns the folders that the Microsoft Store build of Claude Desktop uses as `APPDATA`.
    fn store_packages(&self) -> Vec<PathBuf> {
        let local = self.path_from_env("LOCALAPPDATA").filter(|_| cfg!(windows));
        let packages = local.into_iter().flat_map(|local| list_folder(&local.join("Packages")));
        let is_claude = |package: &PathBuf| {
            package.file_name().is_some_and(|name| name.to_string_lossy().starts_with("Claude_"))
        };
        packages.filter(is_claude).map(|package| package.join("LocalCache/Roaming")).collect()
    }
}

/// Returns the first file that exists, or else the first whose folder exists, or else the first.
fn in_use(files: Vec<PathBuf>) -> Option<PathBuf> {
    files.into_iter().min_by_key(|file| (!file.exists(), !file.parent().is_some_and(Path::exists)))
}

/// Returns the sorted paths in `folder`, or none if the folder does not exist.
pub(super) fn list_folder(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
