//! A real PostgreSQL server, and PgBouncer, in a scratch folder.

use std::{
    env, fs,
    net::TcpListener,
    os::unix::{
        fs::{MetadataExt, PermissionsExt, chown},
        process::CommandExt,
    },
    path::PathBuf,
    process::Command,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
};

use mcpweave_fixture::Process;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

/// Both programs refuse to run as root.
const NOBODY: u32 = 65_534;

pub(crate) struct Server {
    folder: TempDir,
    pub(crate) port: u16,
    databases: AtomicUsize,
}

/// Looks on the path, and where Debian keeps these programs.
fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let debian = versions.map(|version| version.path().join("bin")).chain(["/usr/sbin".into()]);
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path)
        .chain(debian)
        .map(|folder| folder.join(name))
        .find(|it| it.exists());
    found.unwrap_or_else(|| panic!("these tests need `{name}` on the path"))
}

impl Server {
    pub(crate) fn start() -> Server {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server =
            Server { folder: TempDir::new().unwrap(), port, databases: AtomicUsize::new(0) };
        server.give_away("");
        server.run(
            "initdb",
            &["--pgdata=data", "--username=admin", "--auth=trust", "--no-sync", "--no-locale"],
        );

        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "authority");
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(["localhost".into()])
            .unwrap()
            .signed_by(&key, &authority)
            .unwrap();
        server.write("authority.pem", &authority.pem());
        server.write("data/server.crt", &certificate.pem());
        server.write("data/server.key", &key.serialize_pem());
        let settings = format!(
            "port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\nssl = on\nfsync = off"
        );
        server.write("data/postgresql.auto.conf", &settings);
        server.resume();
        server
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn is_root(&self) -> bool {
        tempfile::tempfile().unwrap().metadata().unwrap().uid() == 0
    }

    fn give_away(&self, name: &str) {
        if self.is_root() {
            chown(self.path(name), Some(NOBODY), None).unwrap();
        }
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o600)).unwrap();
        self.give_away(name);
    }

    fn command(&self, name: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program(name));
        command.args(arguments).current_dir(&self.folder);
        if self.is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn run(&self, name: &str, arguments: &[&str]) {
        let output = self.command(name, arguments).output().unwrap();
        assert!(output.status.success(), "{output:?} {:?}", fs::read_to_string(self.path("log")));
    }

    pub(crate) fn resume(&self) {
        self.run("pg_ctl", &["start", "--wait", "--pgdata=data", "--log=log"]);
    }

    /// Stops it as a crash would.
    pub(crate) fn stop(&self) {
        let _ = self
            .command("pg_ctl", &["stop", "--wait", "--pgdata=data", "--mode=immediate"])
            .output();
    }

    /// Creates an empty database, and returns its URL.
    pub(crate) async fn database(&self) -> String {
        let (name, start) = (
            self.databases.fetch_add(1, SeqCst),
            format!("postgres://admin@127.0.0.1:{}", self.port),
        );
        execute(&format!("{start}/postgres"), &format!("CREATE DATABASE test{name}")).await;
        format!("{start}/test{name}")
    }

    /// Starts PgBouncer in transaction mode. It listens in this server's folder.
    pub(crate) async fn pooler(&self) -> Process {
        let (port, folder) = (self.port, self.folder.path().display());
        let databases = format!("[databases]\n* = host=127.0.0.1 port={port} user=admin");
        // With a server connection for each transaction in turn, nothing of a session can work by luck.
        let pool = "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1";
        self.write(
            "pgbouncer.ini",
            &format!(
                "{databases}\n[pgbouncer]\nunix_socket_dir = {folder}\nauth_type = any\n{pool}\n"
            ),
        );
        let process = Process::spawn(self.command("pgbouncer", &["pgbouncer.ini"]));
        process.wait_stderr(&["process up"]).await;
        process
    }

    /// Like `database`, for a URL that leads through the pooler.
    pub(crate) async fn pooled_database(&self) -> String {
        let url = self.database().await;
        format!(
            "postgres://admin@/{}?host={}&port=6432",
            url.rsplit('/').next().unwrap(),
            self.folder.path().display()
        )
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

pub(crate) async fn execute(url: &str, statements: &str) {
    let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    client.batch_execute(statements).await.unwrap();
}
