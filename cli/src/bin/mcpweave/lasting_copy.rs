//! Keeps a copy of this program for clients to start, if this one may disappear.
//!
//! `uvx` and `npx` run it from a cache, and a virtual environment or a `node_modules` folder is
//! replaced by an upgrade. An entry that pointed there would stop working.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use semver::Version;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The file beside the copy that has its version.
const VERSION_FILE: &str = "version";

fn is_in_package(program: &Path) -> bool {
    let has_environment =
        |top: &Path| top.join("pyvenv.cfg").is_file() || top.join("conda-meta").is_dir();
    // uv may link to the unpacked wheel in its cache, which has the program in `NAME.data/scripts`.
    let is_environment =
        |top: &Path| has_environment(top) || top.extension().is_some_and(|it| it == "data");
    program.ancestors().any(|folder| folder.ends_with("node_modules"))
        || program.ancestors().nth(2).is_some_and(is_environment)
}

/// Returns the path of the copy, if `program` needs one.
pub(crate) fn path_for(program: &Path) -> Option<PathBuf> {
    let name = format!("mcpweave{}", env::consts::EXE_SUFFIX);
    is_in_package(program)
        .then(|| Some(dirs::data_local_dir()?.join("mcpweave").join("bin").join(name)))?
}

/// Compares the version of the copy with this one, if there is a copy.
fn compare(copy: &Path) -> Option<std::cmp::Ordering> {
    let text =
        fs::read_to_string(copy.with_file_name(VERSION_FILE)).ok().filter(|_| copy.is_file())?;
    Some(Version::parse(text.trim()).ok()?.cmp(&Version::parse(VERSION).ok()?))
}

/// Makes or replaces the copy, unless that is of a later version.
pub(crate) fn write(program: &Path, copy: &Path) -> io::Result<()> {
    if compare(copy).is_some_and(|order| order.is_gt()) {
        return Ok(());
    }
    let draft = copy.with_extension(format!("{}.new", std::process::id()));
    fs::create_dir_all(copy.parent().unwrap_or(copy))?;
    fs::copy(program, &draft)?;
    if cfg!(windows) {
        // A program that is running cannot be replaced or deleted there, but it can be renamed.
        let old = fs::read_dir(copy.parent().unwrap_or(copy))?.flatten().map(|it| it.path());
        old.filter(|it| it.extension().is_some_and(|it| it == "old"))
            .for_each(|it| _ = fs::remove_file(it));
        let _ = fs::rename(copy, draft.with_extension("old"));
    }
    fs::rename(&draft, copy)?;
    fs::write(copy.with_file_name(VERSION_FILE), VERSION)
}

/// Replaces a copy of an earlier version, which might not open the registry once this one has.
pub(crate) fn upgrade() {
    let Ok(program) = env::current_exe() else { return };
    if let Some(copy) =
        path_for(&program).filter(|it| compare(it).is_some_and(|order| order.is_lt()))
        && let Err(error) = write(&program, &copy)
    {
        tracing::warn!("cannot upgrade {}, which your clients start: {error}", copy.display());
    }
}
