//! Finds the pool's named pipe, and starts the pool if there is none.
//!
//! Any user can create a pipe of any free name. So a pool's pipe has a random name, and while the pool
//! has that pipe, it keeps a file of the same name open in its user's own folder. A gateway trusts a
//! pipe only if that file is in use. By default, no other ordinary user can write to a pipe.

use std::{
    env,
    ffi::OsString,
    fs::{self, File, OpenOptions, TryLockError},
    io::{self, ErrorKind},
    os::windows::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::windows::named_pipe::{ClientOptions, NamedPipeServer, ServerOptions},
    process::Command,
    sync::Mutex,
    time::sleep,
};
use winsafe::{CreateProcess, STARTUPINFO, co};

use super::names;

const RETRY: Duration = Duration::from_millis(5);
/// Gives the pool the path of its file.
const FILE_VARIABLE: &str = "MCPWEAVE_POOL_FILE";
/// The pool's first argument, which tells it from the process that only starts it.
const DETACHED_NAME: &str = "mcpweave-pool";
const FILE_FLAG_DELETE_ON_CLOSE: u32 = 0x0400_0000;

pub(crate) type ReadHalf = Box<dyn AsyncRead + Send + Sync + Unpin>;
pub(crate) type WriteHalf = Box<dyn AsyncWrite + Send + Sync + Unpin>;

fn halves(pipe: impl AsyncRead + AsyncWrite + Send + Sync + 'static) -> (ReadHalf, WriteHalf) {
    let (input, output) = tokio::io::split(pipe);
    (Box::new(input), Box::new(output))
}

fn has_code(error: &io::Error, code: co::ERROR) -> bool {
    error.raw_os_error() == Some(code.raw() as i32)
}

/// The path depends on no variable, since clients pass on different ones.
fn user_folder() -> io::Result<PathBuf> {
    Ok(dirs::data_local_dir().ok_or(ErrorKind::NotFound)?.join("mcpweave").join("pools"))
}

fn pipe_of(file: &Path) -> String {
    format!(r"\\.\pipe\mcpweave-{}", file.file_name().unwrap_or_default().display())
}

fn names_beginning_with(prefix: &str) -> impl Iterator<Item = String> {
    let files = user_folder().and_then(fs::read_dir).into_iter().flatten().flatten();
    files
        .filter_map(|it| it.file_name().into_string().ok())
        .filter(move |name| name.starts_with(prefix))
}

/// The beginning of the name of one pool's file.
pub(crate) struct Address(String);

impl Address {
    pub(crate) fn of(database: &Path, program: &Path) -> Self {
        Self(format!("{}-{}", names::of_database(database), names::of_build(program)))
    }

    /// Returns the addresses of all versions' pools for `database`.
    pub(crate) fn all_of(database: &Path) -> Vec<Self> {
        names_beginning_with(&names::of_database(database)).map(Self).collect()
    }

    /// Returns `None` if no pool is running.
    pub(crate) async fn connect(&self) -> io::Result<Option<(ReadHalf, WriteHalf)>> {
        for name in Vec::from_iter(names_beginning_with(&self.0)) {
            let file = user_folder()?.join(name);
            let pipe = loop {
                match ClientOptions::new().open(pipe_of(&file)) {
                    Err(error) if has_code(&error, co::ERROR::PIPE_BUSY) => sleep(RETRY).await,
                    opened => break opened,
                }
            };
            // This comes second, since a pool that is still alive has had the pipe all along.
            match (File::open(&file), pipe) {
                (Err(error), Ok(pipe)) if has_code(&error, co::ERROR::SHARING_VIOLATION) => {
                    return Ok(Some(halves(pipe)));
                }
                // Only a loss of power leaves the file behind.
                (Ok(_), _) => _ = fs::remove_file(&file),
                _ => {}
            }
        }
        Ok(None)
    }

    /// Starts the pool, unless another process has just done so, and waits until it listens.
    pub(crate) async fn start(&self, program: &Path, args: &[OsString]) -> io::Result<()> {
        let folder = user_folder()?;
        fs::create_dir_all(&folder)?;
        let lock = OpenOptions::new()
            .create(true)
            .truncate(false)
            .write(true)
            .open(folder.join("start.lock"))?;
        while let Err(error) = lock.try_lock() {
            match error {
                TryLockError::WouldBlock => sleep(RETRY).await,
                TryLockError::Error(error) => return Err(error),
            }
        }
        if self.connect().await?.is_some() {
            return Ok(());
        }
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
        let file = folder.join(format!("{}-{}", self.0, hex::encode(random)));
        let mut starter = Command::new(program);
        starter.args(args).env_clear().env(FILE_VARIABLE, &file).current_dir(&folder);
        starter.envs(env::var_os("SYSTEMROOT").map(|it| ("SYSTEMROOT", it)));
        // If the client's job forbids this, the start fails, since the pool would end with that client.
        starter
            .creation_flags((co::CREATE::BREAKAWAY_FROM_JOB | co::CREATE::DETACHED_PROCESS).raw());
        if !starter
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status()
            .await?
            .success()
        {
            return Err(io::Error::other("its process did not start"));
        }
        while names_beginning_with(&self.0).all(|name| !file.ends_with(name)) {
            sleep(RETRY).await;
        }
        Ok(())
    }
}

/// Separates the pool from the client whose gateway has started it. A process inherits every pipe of
/// its parent, so this one starts the pool again without any, and exits.
///
/// Call this first in `main`.
pub fn detach() {
    let mut arguments = env::args_os();
    if arguments.next().is_some_and(|it| it == DETACHED_NAME)
        || env::var_os(FILE_VARIABLE).is_none()
    {
        return;
    }
    let line: String = [DETACHED_NAME.into()]
        .into_iter()
        .chain(arguments.map(|it| format!(" \"{}\"", it.display())))
        .collect();
    let program = env::current_exe().unwrap_or_default();
    // With a console of its own that has no window, the pool's servers open none either.
    let flags = co::CREATE::NO_WINDOW | co::CREATE::NEW_PROCESS_GROUP;
    let started = CreateProcess(
        program.to_str(),
        Some(&line),
        None,
        None,
        false,
        flags,
        &[],
        None,
        &mut STARTUPINFO::default(),
    );
    std::process::exit(i32::from(started.is_err()));
}

/// The pool's pipe, and the file that vouches for it.
pub(crate) struct Listener {
    // This is closed first, so that it never vouches for a name that is free.
    _file: File,
    name: String,
    next: Mutex<NamedPipeServer>,
}

impl Listener {
    /// Listens at the name that [`Address::start`] has chosen.
    pub(crate) fn inherited() -> io::Result<Self> {
        let path = PathBuf::from(env::var_os(FILE_VARIABLE).ok_or(ErrorKind::NotFound)?);
        let name = pipe_of(&path);
        let first = ServerOptions::new().first_pipe_instance(true).create(&name)?;
        let mut options = OpenOptions::new();
        options.write(true).create_new(true).share_mode(0).custom_flags(FILE_FLAG_DELETE_ON_CLOSE);
        Ok(Self { _file: options.open(&path)?, name, next: Mutex::new(first) })
    }

    pub(crate) async fn accept(&self) -> io::Result<(ReadHalf, WriteHalf)> {
        let mut next = self.next.lock().await;
        let connected = next.connect().await;
        // An instance whose client has left at once cannot be used again either.
        let pipe = std::mem::replace(&mut *next, ServerOptions::new().create(&self.name)?);
        connected.map(|()| halves(pipe))
    }
}
