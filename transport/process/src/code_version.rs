//! Notices that a server has been edited, upgraded or set up differently, without running it.

use std::{
    collections::{BTreeMap, HashMap},
    ffi::OsStr,
    fmt, fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
};

use mcpweave_config::Local;
use walkdir::WalkDir;

use crate::{inherited_variables, locate};

const SOURCE_ENDINGS: &str = "cjs cs dll go jar java js kt mjs mts php py rb rs sh ts";
const SETTINGS_ENDINGS: &str = "json toml yaml yml";
/// Programs that run a project from its sources, which the command line need not name.
const PROJECT_RUNNERS: &str =
    "bun cargo deno dotnet go hatch npm pdm pipenv pixi pnpm poetry python python3 uv yarn";
const PROJECT_FILES: &str = "Cargo.toml deno.json go.mod package.json pyproject.toml";
const DEPENDENCY_FOLDERS: &str = "__pycache__ node_modules site-packages target vendor venv";
/// These bound the search, which runs at the start of each session.
const MAX_DEPTH: usize = 4;
const MAX_ENTRIES: usize = 1_000;
const MAX_READ_BYTES: u64 = 1024 * 1024;
/// Variables that many servers read, and that differ between sessions without changing any tool.
const INCIDENTAL_VARIABLES: &str = "LANG MCP_PROCESS_TREE OLDPWD PATH PWD SHELL SHLVL TERM";

/// Digests that change when a server may list other tools than before.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CodeVersion {
    /// Covers the program, and the scripts among its arguments.
    pub program: u64,
    /// Covers the sources around those, the settings files among its arguments, and the inherited
    /// variables that it seems to read.
    pub surroundings: u64,
}

impl fmt::Display for CodeVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}-{:x}", self.program, self.surroundings)
    }
}

/// Returns the version of the server that `local` starts. Files are judged by size and time.
pub fn code_version(local: &Local) -> CodeVersion {
    let program = locate(local).unwrap_or_default();
    let folder = Path::new(local.cwd.as_deref().unwrap_or("."));
    let values = local.args.iter().filter_map(|argument| argument.rsplit('=').next());
    let named: Vec<_> = values.map(|value| folder.join(value)).collect();

    let is_code = |path: &&PathBuf| has_ending(path, SOURCE_ENDINGS) && path.is_file();
    let scripts: Vec<_> = named.iter().chain([&program]).filter(is_code).cloned().collect();
    let mut source_folders: Vec<_> = scripts.iter().filter_map(|script| script.parent()).collect();
    if source_folders.is_empty() && is_among(program.file_stem(), PROJECT_RUNNERS) {
        let is_project =
            |path: &&Path| PROJECT_FILES.split(' ').any(|file| path.join(file).is_file());
        source_folders.extend(named.iter().map(PathBuf::as_path).chain([folder]).find(is_project));
    }
    let sources: Vec<_> = source_folders.into_iter().flat_map(sources_in).collect();
    let settings = named.iter().filter(|path| has_ending(path, SETTINGS_ENDINGS));
    let variables = variables_read(local, scripts.iter().chain(&sources));
    CodeVersion {
        program: digest(sizes_and_times(scripts.iter().chain([&program]))),
        surroundings: digest((sizes_and_times(settings.chain(&sources)), variables)),
    }
}

fn sizes_and_times<'a>(files: impl Iterator<Item = &'a PathBuf>) -> impl Hash {
    let facts = |file: &PathBuf| file.metadata().map(|it| (it.len(), it.modified().ok())).ok();
    files.map(facts).collect::<Vec<_>>()
}

/// Returns the inherited variables that the server's sources mention, or that are named after MCP
/// or a word of its command line. Counting all would make every terminal's server a different one.
fn variables_read<'a>(local: &Local, sources: impl Iterator<Item = &'a PathBuf>) -> impl Hash {
    let mut room = MAX_READ_BYTES;
    let fits = |file: &&PathBuf| {
        let left = file.metadata().ok().and_then(|it| room.checked_sub(it.len()));
        left.inspect(|&left| room = left).is_some()
    };
    let mut unread: HashMap<_, _> = inherited_variables(local, &[])
        .filter(|(name, _)| !is_among(Some(name), INCIDENTAL_VARIABLES))
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value)))
        .collect();
    let mut read = BTreeMap::new();
    for code in sources.filter(fits).flat_map(fs::read_to_string) {
        let words = code.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
        let names = words.filter(|word| word.starts_with(|it: char| it.is_ascii_uppercase()));
        read.extend(names.filter_map(|name| unread.remove_entry(name)));
    }
    let file_names = [&local.command].into_iter().chain(&local.args);
    let own_words: Vec<_> = file_names
        .filter_map(|word| word.rsplit(std::path::is_separator).next())
        .flat_map(|name| name.split(|it: char| !it.is_ascii_alphanumeric()))
        .filter(|word| !word.is_empty())
        .collect();
    read.extend(unread.into_iter().filter(|(name, _)| {
        let first = name.split('_').next().unwrap_or_default();
        own_words.iter().any(|word| word.eq_ignore_ascii_case(first))
            || name.split('_').any(|word| word == "MCP")
    }));
    read
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn sources_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(folder).min_depth(1).max_depth(MAX_DEPTH).into_iter();
    let own = entries.filter_entry(|entry| {
        !entry.file_name().as_encoded_bytes().starts_with(b".")
            && !is_among(Some(entry.file_name()), DEPENDENCY_FOLDERS)
    });
    let paths = own.take(MAX_ENTRIES).flatten().map(walkdir::DirEntry::into_path);
    paths.filter(|path| has_ending(path, SOURCE_ENDINGS))
}

fn has_ending(path: &Path, endings: &str) -> bool {
    is_among(path.extension(), endings)
}

fn is_among(word: Option<&OsStr>, words: &str) -> bool {
    word.is_some_and(|word| words.split(' ').any(|known| word == known))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the files whose growth changes the version of this command line.
    fn noticed(command: &str, args: &[&str]) -> Vec<&'static str> {
        let files = [
            "Cargo.toml",
            "calls.log",
            "src/main.py",
            "src/node_modules/x/index.js",
            "src/tools/add.py",
            "tools.yaml",
        ];
        let folder = tempfile::tempdir().unwrap();
        for file in files.map(|file| folder.path().join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        let mut local = Local::new(command);
        local.args = args.iter().map(ToString::to_string).collect();
        local.cwd = Some(folder.path().display().to_string());
        let is_noticed = |file: &&str| {
            let before = code_version(&local);
            fs::write(folder.path().join(file), "edited").unwrap();
            code_version(&local) != before
        };
        files.into_iter().filter(is_noticed).collect()
    }

    #[test]
    fn sources_and_settings_count_but_logs_and_dependencies_do_not() {
        let sources = ["src/main.py", "src/tools/add.py"];
        assert_eq!(noticed("rustc", &["src/main.py", "--log", "calls.log"]), sources);
        assert_eq!(noticed("cargo", &["run"]), sources);
        assert_eq!(noticed("rustc", &["--tools=tools.yaml", "src"]), ["tools.yaml"]);
    }
}
