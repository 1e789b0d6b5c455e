//! Notices that a server has been edited or upgraded, without running it.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
};

use mcpweave_config::Local;
use walkdir::WalkDir;

use crate::locate;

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

/// Returns a digest of the sizes and modification times of the files that make up a server: its
/// program, the scripts and settings files among its arguments, and the sources around them.
pub fn code_version(local: &Local) -> String {
    let (mut hasher, program) = (DefaultHasher::new(), locate(local).unwrap_or_default());
    let folder = Path::new(local.cwd.as_deref().unwrap_or("."));
    let values = local.args.iter().filter_map(|argument| argument.rsplit('=').next());
    let named: Vec<_> = values.map(|value| folder.join(value)).collect();

    let is_code = |path: &&PathBuf| has_ending(path, SOURCE_ENDINGS) && path.is_file();
    let scripts = named.iter().chain([&program]).filter(is_code);
    let mut source_folders: Vec<_> = scripts.filter_map(|script| script.parent()).collect();
    if source_folders.is_empty() && is_among(program.file_stem(), PROJECT_RUNNERS) {
        let is_project =
            |path: &&Path| PROJECT_FILES.split(' ').any(|file| path.join(file).is_file());
        source_folders.extend(named.iter().map(PathBuf::as_path).chain([folder]).find(is_project));
    }
    let settings = named.iter().filter(|path| has_ending(path, SETTINGS_ENDINGS));
    let files = settings.chain(named.iter().filter(is_code)).chain([&program]).cloned();
    for file in files.chain(source_folders.into_iter().flat_map(sources_in)) {
        let facts = file.metadata().map(|it| (it.len(), it.modified().ok()));
        facts.ok().hash(&mut hasher);
    }
    format!("{:016x}", hasher.finish())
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

fn is_among(word: Option<&std::ffi::OsStr>, words: &str) -> bool {
    word.is_some_and(|word| words.split(' ').any(|known| word == known))
}

#[cfg(test)]
mod tests {
    use std::fs;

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
