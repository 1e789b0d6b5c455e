//! Where each client keeps its files.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use mcpweave_config::{Client, Diagnostic, Environment, base_of};

/// A user's folders, from which the clients' files are found.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Machine {
    /// The home folder.
    pub home: PathBuf,
    /// The folder that the user works in. The project files at and above it are also used.
    pub project: PathBuf,
    /// The folder that holds an administrator's settings for the clients, such as `/etc`.
    pub system: PathBuf,
    /// Further user-wide files, which are in places that their client does not use by default.
    pub extra_files: Vec<PathBuf>,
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
        let home = env::home_dir().ok_or_else(no_home)?;
        let project = env::current_dir().map_err(|error| not_found("the current folder", error))?;
        Ok(Self {
            environment: Environment::current(),
            program: env::current_exe().map_err(|error| not_found("this program", error))?,
            ..Self::new(home, project)
        })
    }

    /// Returns a machine with these folders, no variables, and the program `mcpweave`.
    pub fn new(home: impl Into<PathBuf>, project: impl AsRef<Path>) -> Self {
        let system = match env::consts::OS {
            "macos" => "/Library/Application Support",
            "windows" => r"C:\ProgramData",
            _ => "/etc",
        };
        Self {
            home: home.into(),
            project: real_path(project.as_ref()),
            system: system.into(),
            extra_files: Vec::new(),
            environment: Environment::default(),
            program: "mcpweave".into(),
        }
    }

    /// Returns the file in which `client` keeps the servers that apply to every project.
    pub fn user_file(&self, client: Client) -> PathBuf {
        in_use(
            self.user_files(client)
                .into_iter()
                .filter(|it| !is_general_settings(client, it))
                .collect(),
        )
        .unwrap_or_default()
    }

    /// Returns the file in which `client` keeps this project's servers, if it supports one.
    pub fn project_file(&self, client: Client) -> Option<PathBuf> {
        let files = |it| {
            project_files(client, it).into_iter().filter(|it| !is_general_settings(client, it))
        };
        let mut nearest = self.enclosing_folders().flat_map(files);
        nearest.find(|file| file.exists()).or_else(|| in_use(files(&self.project).collect()))
    }

    /// Returns whether `folder` is the home folder, or one in which a client keeps its settings.
    pub fn is_settings_folder(&self, folder: &Path) -> bool {
        let files = Client::ALL.iter().flat_map(|&client| self.user_files(client));
        let mut folders = files.filter_map(|file| Some(real_path(base_of(&file)?)));
        !self.can_be_project(folder) || folders.any(|it| it == real_path(folder))
    }

    pub(crate) fn can_be_project(&self, folder: &Path) -> bool {
        folder.parent().is_some() && real_path(folder) != real_path(&self.home)
    }

    /// Returns the current folder and those above it that could be projects, nearest first.
    pub(crate) fn enclosing_folders(&self) -> impl Iterator<Item = &Path> {
        self.project.ancestors().take_while(|folder| self.can_be_project(folder))
    }

    /// Returns the folder that holds `client`'s user-wide rules and sign-ins.
    pub(crate) fn settings_folder(&self, client: Client) -> PathBuf {
        match client {
            Client::ClaudeCode => {
                self.path_from_env("CLAUDE_CONFIG_DIR").unwrap_or(self.home.join(".claude"))
            }
            _ => self.user_file(client).parent().map(Into::into).unwrap_or_default(),
        }
    }

    /// Returns the user-level files that any release of `client` may use, the usual one first.
    pub(crate) fn user_files(&self, client: Client) -> Vec<PathBuf> {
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
            // Older versions keep their servers in `settings.json`.
            Client::VsCode => {
                vec![apps.join("Code/User/mcp.json"), apps.join("Code/User/settings.json")]
            }
            Client::Zed if cfg!(windows) => vec![apps.join("Zed/settings.json")],
            Client::Zed if cfg!(target_os = "macos") => {
                vec![home.join(".config/zed/settings.json")]
            }
            Client::Zed => vec![xdg.join("zed/settings.json")],
            Client::Gemini => vec![
                self.path_from_env("GEMINI_CLI_HOME")
                    .unwrap_or(home.clone())
                    .join(".gemini/settings.json"),
            ],
            Client::Windsurf => {
                let devin = if cfg!(windows) { apps } else { xdg }.join("devin/mcp_config.json");
                vec![home.join(".codeium/windsurf/mcp_config.json"), devin]
            }
            Client::Opencode => {
                let usual = ["opencode.json", "opencode.jsonc", "config.json"];
                let usual = usual.map(|file| xdg.join("opencode").join(file));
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
                self.path_from_env("CLINE_MCP_SETTINGS_PATH").unwrap_or_else(|| {
                    let folder = self.path_from_env("CLINE_DIR").unwrap_or(home.join(".cline"));
                    let data = self.path_from_env("CLINE_DATA_DIR").unwrap_or(folder.join("data"));
                    data.join("settings/cline_mcp_settings.json")
                }),
                self.extension("saoudrizwan.claude-dev").join("cline_mcp_settings.json"),
            ],
            Client::Roo => {
                vec![self.extension("rooveterinaryinc.roo-cline").join("mcp_settings.json")]
            }
            Client::Goose if let Some(root) = self.path_from_env("GOOSE_PATH_ROOT") => {
                vec![root.join("config/config.yaml")]
            }
            Client::Goose if cfg!(windows) => vec![apps.join("Block/goose/config/config.yaml")],
            Client::Goose => vec![xdg.join("goose/config.yaml")],
            Client::Continue => {
                let folder =
                    self.path_from_env("CONTINUE_GLOBAL_DIR").unwrap_or(home.join(".continue"));
                [vec![folder.join("config.yaml")], configs_in(&folder.join("mcpServers"))].concat()
            }
            _ => Vec::new(),
        }
    }

    pub(crate) fn path_from_env(&self, variable: &str) -> Option<PathBuf> {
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
    pub(crate) fn data_folder(&self) -> PathBuf {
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

/// Returns the files in which `client` may keep the servers of the project in `folder`.
pub(crate) fn project_files(client: Client, folder: &Path) -> Vec<PathBuf> {
    let files: &[&str] = match client {
        Client::ClaudeCode => &[".mcp.json"],
        Client::Cursor => &[".cursor/mcp.json"],
        Client::VsCode => &[".vscode/mcp.json", ".vscode/settings.json"],
        Client::Zed => &[".zed/settings.json"],
        Client::Gemini => &[".gemini/settings.json"],
        Client::Opencode => &[
            "opencode.json",
            "opencode.jsonc",
            ".opencode/opencode.json",
            ".opencode/opencode.jsonc",
        ],
        Client::Codex => &[".codex/config.toml"],
        Client::Roo => &[".roo/mcp.json"],
        Client::Continue => return configs_in(&folder.join(".continue/mcpServers")),
        _ => &[],
    };
    files.iter().map(|file| folder.join(file)).collect()
}

fn is_general_settings(client: Client, file: &Path) -> bool {
    client == Client::VsCode && file.ends_with("settings.json")
}

fn configs_in(folder: &Path) -> Vec<PathBuf> {
    let mut files = list_folder(folder);
    files.retain(|file| {
        ["json", "yaml", "yml"].iter().any(|it| file.extension() == Some(it.as_ref()))
    });
    files
}

/// Returns `path` with its links followed, if it exists.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

/// Returns the first file that exists, or else the first whose folder exists, or else the first.
fn in_use(files: Vec<PathBuf>) -> Option<PathBuf> {
    files.into_iter().min_by_key(|file| (!file.exists(), !file.parent().is_some_and(Path::exists)))
}

/// Returns the sorted paths in `folder`, or none if the folder does not exist.
pub(crate) fn list_folder(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
