//! How an entry depends on the folder that it runs in.

use std::path::Path;

use crate::{
    Endpoint, Entry, Local, Remote, Secret,
    variable::{self, Reference},
};

/// Variables that Claude sets for its servers. Where they are unset, they mean the base folder.
pub(crate) const BASE_DIR_VARIABLES: &[&str] =
    &["CLAUDE_PLUGIN_ROOT", "CLAUDE_PROJECT_DIR", "__dirname"];
/// Programs that run something from the current folder, each with the files that they look for.
const PROJECT_RUNNERS: &[(&str, &str)] = &[
    ("bun deno npm pnpm yarn", "package.json deno.json"),
    ("hatch pdm pipenv pixi poetry uv", "pyproject.toml Pipfile pixi.toml .venv"),
    ("cargo", "Cargo.toml"),
    ("go", "go.mod"),
    ("bundle", "Gemfile"),
    ("make just", "Makefile justfile"),
    ("gradle mvn", "build.gradle build.gradle.kts pom.xml"),
    ("compose docker-compose", "compose.yaml compose.yml docker-compose.yaml docker-compose.yml"),
];
/// A word with one of these endings names a file, even one that does not exist yet.
const FILE_ENDINGS: &str =
    "cjs csv db duckdb env js json jsonl log mjs py sh sqlite sqlite3 toml ts txt yaml yml";

/// When an entry that names no `base_dir` gets the base folder as one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pinning {
    /// Whenever the folder could make a difference, so that every program runs there.
    #[default]
    Always,
    /// Only if a relative path needs it.
    WhereNeeded,
    /// Never.
    Never,
}

impl Entry {
    /// Whether another base folder could give the entry another meaning.
    #[doc(hidden)]
    pub fn depends_on_base_dir(&self) -> bool {
        let runs_there = match &self.endpoint {
            Endpoint::Local(local) => local.cwd.as_deref().is_none_or(is_relative),
            _ => false,
        };
        runs_there || self.names_relative_path()
    }

    /// Whether the server is told to work on the open project, as by an argument `.`, `$PWD` or
    /// `${workspaceFolder}`.
    pub fn works_on_open_project(&self) -> bool {
        let has_dot = matches!(&self.endpoint, Endpoint::Local(local)
            if local.cwd.as_deref().is_none_or(is_relative) && local.args.iter().any(|it| names_current_folder(it)));
        has_dot
            || self.references().any(|reference| {
                matches!(
                    reference,
                    Reference::BaseDir
                        | Reference::BaseDirName
                        | Reference::Variable { name: "CLAUDE_PROJECT_DIR" | "PWD", .. }
                )
            })
    }

    /// Whether a relative path in the entry needs `folder` as its base folder.
    pub fn needs_folder(&self, folder: &Path) -> bool {
        self.names_relative_path()
            || matches!(&self.endpoint, Endpoint::Local(local)
                if local.cwd.as_deref().map_or_else(|| local.uses_files_of(folder), is_relative))
    }

    /// Whether a key that is known to hold a path holds a relative one.
    fn names_relative_path(&self) -> bool {
        let in_key = match &self.endpoint {
            Endpoint::Local(local) => {
                local.env_file.as_deref().is_some_and(is_relative)
                    || has_folder(&local.command) && is_relative(&local.command)
            }
            Endpoint::Remote(remote) => remote.needs_folder(),
            Endpoint::OpenApi(api) => {
                api.remote.needs_folder() || !api.spec.contains("://") && is_relative(&api.spec)
            }
            // Its connector may run commands there.
            Endpoint::Other { .. } => true,
        };
        in_key || self.references().any(refers_to_base_dir)
    }
}

impl Remote {
    fn needs_folder(&self) -> bool {
        self.token_command.is_some()
            || self.certificate_files().iter().any(|(_, it)| it.is_some_and(is_relative))
    }
}

impl Local {
    /// Only the program knows which of its arguments are paths, so this judges by their look and by
    /// what `folder` holds.
    fn uses_files_of(&self, folder: &Path) -> bool {
        let texts =
            self.args.iter().map(String::as_str).chain(self.env.values().map(Secret::expose));
        let words = texts.flat_map(|text| text.split([' ', '=', ',', '"', '\'']).chain([text]));
        // SQLAlchemy writes a relative path after three slashes, and Docker a volume before a colon.
        let words = words.map(|word| word.strip_prefix("sqlite:///").unwrap_or(word));
        let words = words.filter(|word| !word.contains("://") && is_relative(word));
        let mut words = words.filter_map(|word| word.split(':').next()).filter(|it| !it.is_empty());
        let is_path = |word: &str| {
            let ending = word.rsplit_once('.').map_or("", |(_, ending)| ending);
            let module = word.split('.').next().filter(|_| self.args.iter().any(|it| it == "-m"));
            let candidates = [
                word.to_owned(),
                format!("node_modules/.bin/{word}"),
                format!("node_modules/{word}"),
            ];
            let modules = module.into_iter().flat_map(|it| [it.to_owned(), format!("{it}.py")]);
            word.starts_with("./")
                || word.starts_with("../")
                || !word.starts_with(['@', '$', '{'])
                    && !word.contains([' ', '='])
                    && FILE_ENDINGS.split(' ').any(|it| it == ending)
                || candidates.into_iter().chain(modules).any(|path| folder.join(path).exists())
        };
        words.any(is_path) || self.runs_project_in(folder)
    }

    fn runs_project_in(&self, folder: &Path) -> bool {
        let program = Path::new(&self.command).file_stem().and_then(|name| name.to_str());
        let names = [program, self.args.first().map(String::as_str)];
        // .NET's project files have no fixed name.
        names == [Some("dotnet"), Some("run")]
            || PROJECT_RUNNERS.iter().any(|(runners, files)| {
                runners.split(' ').any(|runner| names.contains(&Some(runner)))
                    && files.split(' ').any(|file| folder.join(file).exists())
            })
    }
}

/// Whether an argument names the current folder, also as a volume or within a shell's command line.
fn names_current_folder(argument: &str) -> bool {
    // At the start of a command, a dot tells the shell to read a script.
    let commands = argument.split([';', '&', '|']).map(|it| it.trim().trim_start_matches(". "));
    let mut words = commands.flat_map(|command| command.split([' ', '=', ',', ':', '"', '\'']));
    words.any(|word| matches!(word, "." | "./" | ".\\" | "$PWD" | "${PWD}" | "$(pwd)"))
}

pub(crate) fn has_folder(command: &str) -> bool {
    command.contains(std::path::is_separator)
}

/// A path that starts with a variable counts as relative: it may turn out to be.
fn is_relative(path: &str) -> bool {
    !(path.starts_with("~/") || path.starts_with("${userHome}") || Path::new(path).is_absolute())
}

fn refers_to_base_dir(reference: Reference<'_>) -> bool {
    match reference {
        Reference::BaseDir | Reference::BaseDirName => true,
        Reference::File(path) => is_relative(path),
        Reference::Variable { name, default } => {
            BASE_DIR_VARIABLES.contains(&name)
                || default.into_iter().flat_map(variable::references).any(refers_to_base_dir)
        }
        _ => false,
    }
}

/// Whether `folder` can be a project: any folder but the root and the user's home.
pub fn can_be_project(folder: &Path) -> bool {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = real(folder);
    folder.parent().is_some() && std::env::home_dir().is_none_or(|home| real(&home) != folder)
}
