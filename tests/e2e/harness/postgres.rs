//! A real PostgreSQL with a small database of AWX's shape, and a volume for its backups.

use std::{
    env,
    fs::{self, Permissions},
    net::TcpListener,
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
    path::{Path, PathBuf},
    process::Command,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{command::run, eventually, process::Process, tools};

/// Each would break a command or a connection string that it was pasted into. None has a `"`, with which AWX cannot start.
const DATABASE: &str = "awx host=nowhere '$(exit)";
const USER: &str = "awx 'Owner'";
const PASSWORD: &str = "pa'ss $(PGHOST) \\word";
pub const SECRET_KEY: &str = "the key from before";
const NOBODY: u32 = 65534;

pub struct Postgres {
    _server: Process,
    port: u16,
    programs: PathBuf,
    /// The certificate that it serves, in PEM.
    pub certificate: String,
    folder: TempDir,
}

impl Postgres {
    /// With AWX's tables as they are before an upgrade. Their owner may not create a database.
    pub fn start() -> Self {
        let programs = tools::path("initdb").canonicalize().unwrap().parent().unwrap().to_owned();
        let folder = TempDir::with_prefix_in("postgres-", env!("CARGO_TARGET_TMPDIR")).unwrap();
        let file = |name: &str| folder.path().join(name);
        let pair = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        fs::write(file("tls.crt"), pair.cert.pem()).unwrap();
        fs::write(file("tls.key"), pair.signing_key.serialize_pem()).unwrap();
        fs::set_permissions(file("tls.key"), Permissions::from_mode(0o600)).unwrap();
        fs::write(file("password"), PASSWORD).unwrap();
        fs::create_dir(file("backups")).unwrap();
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        if is_root {
            chown(file("tls.key"), Some(NOBODY), None).unwrap();
        }
        let server_program = |name: &str| {
            let mut command =
                if is_root { as_nobody(&programs.join(name)) } else { Command::new(programs.join(name)) };
            command.current_dir(&folder).args(["-D", "data"]);
            command
        };
        let flags =
            ["--username=postgres", "--pwfile=password", "--auth=scram-sha-256", "--locale=C", "--no-sync"];
        run(server_program("initdb").args(flags), "").ok();

        let (_server, port) = eventually("PostgreSQL to get a port", || {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let mut command = server_program("postgres");
            command.args(["-h", "127.0.0.1", "-p", &port.to_string(), "-k", "", "-F", "--ssl=on"]);
            command.args(["--ssl_cert_file=../tls.crt", "--ssl_key_file=../tls.key"]);
            let mut server = Process::spawn(&mut command, &file("postgres.log"), 10);
            let is_up = eventually("PostgreSQL to start", || match server.exit_status() {
                Some(_) => Some(false),
                None => server.output().contains("ready to accept connections").then_some(true),
            });
            is_up.then_some((server, port))
        });
        let postgres = Self { _server, port, programs, certificate: pair.cert.pem(), folder };
        let create = r#"CREATE ROLE :"user" LOGIN NOCREATEDB PASSWORD :'password'; CREATE DATABASE :"name" OWNER :"user";"#;
        let mut psql = postgres.psql();
        psql.envs([("PGUSER", "postgres"), ("PGDATABASE", "postgres")]);
        psql.args([
            format!("--set=user={USER}"),
            format!("--set=password={PASSWORD}"),
            format!("--set=name={DATABASE}"),
        ]);
        run(&mut psql, create).ok();
        postgres.sql(include_str!("awx-schema.sql"));
        postgres
    }

    /// The entries of the database's Secret.
    pub fn secret(&self) -> Value {
        let port = self.port.to_string();
        json!({"host": "127.0.0.1", "port": port, "database": DATABASE, "username": USER, "password": PASSWORD})
    }

    /// What stands for `/backups`.
    pub fn volume(&self) -> PathBuf {
        self.folder.path().join("backups")
    }

    /// A `PATH` that has its programs.
    pub fn path(&self) -> String {
        format!("{}:{}", self.programs.display(), env::var("PATH").unwrap())
    }

    /// A command that connects as AWX does.
    pub fn client(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", self.path()).env("PGPORT", self.port.to_string());
        command.envs([
            ("PGHOST", "127.0.0.1"),
            ("PGDATABASE", DATABASE),
            ("PGUSER", USER),
            ("PGPASSWORD", PASSWORD),
        ]);
        command
    }

    pub fn psql(&self) -> Command {
        let mut psql = self.client("psql");
        psql.args(["-XqAt", "--set=ON_ERROR_STOP=1"]);
        psql
    }

    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        run(&mut self.psql(), statements).ok().trim_end().to_owned()
    }

    #[track_caller]
    pub fn as_superuser(&self, statements: &str) {
        run(self.psql().env("PGUSER", "postgres"), statements).ok();
    }

    /// Writes what the operator's backup does into a folder of the volume.
    pub fn back_up(&self, folder: &str) -> PathBuf {
        let folder = self.volume().join(folder);
        fs::create_dir(&folder).unwrap();
        let flags = ["--clean", "--create", "--format=custom", "--file"];
        run(self.client("pg_dump").args(flags).arg(folder.join("tower.db")), "").ok();
        let key = BASE64_STANDARD.encode(SECRET_KEY);
        fs::write(
            folder.join("secrets.yml"),
            format!("secrets:\n  secretKeySecret:\n    data: {{secret_key: {key}}}\n"),
        )
        .unwrap();
        folder
    }

    /// A newer version's migration, and what people do on it.
    pub fn migrate(&self) {
        self.sql(include_str!("awx-migration.sql"));
    }

    /// Every object and row, as the lines of a dump.
    pub fn contents(&self) -> Vec<String> {
        lines(&run(&mut self.client("pg_dump"), "").ok())
    }

    /// The same for a dump in the custom format. `None` unless it is whole.
    pub fn contents_of(&self, dump: &Path) -> Option<Vec<String>> {
        let output = run(self.client("pg_restore").arg("--file=-").arg(dump), "");
        (output.status == 0).then(|| lines(&output.stdout))
    }

    /// Fails unless the database is the backup in `folder`, with its unfinished jobs cancelled.
    #[track_caller]
    pub fn assert_is_restored_from(&self, folder: &Path) {
        let (now, backup) = (self.contents(), self.contents_of(&folder.join("tower.db")).unwrap());
        let only_in = |these: &[String], those: &[String]| {
            let rows = these.iter().filter(|line| !those.contains(line));
            Vec::from_iter(rows.map(|row| Vec::from_iter(row.split('\t').take(3)).join(" ")))
        };
        assert_eq!(only_in(&backup, &now), ["3 nightly pending", "4 deploy running"]);
        assert_eq!(only_in(&now, &backup), ["3 nightly canceled", "4 deploy canceled"]);
        assert_eq!(now.len(), backup.len());
    }
}

/// In order, as an update moves a row. Newer releases frame a dump with a random key.
fn lines(dump: &str) -> Vec<String> {
    let has_meaning =
        |line: &&str| !line.is_empty() && !line.starts_with("--") && !line.contains("restrict ");
    let mut lines = Vec::from_iter(dump.lines().filter(has_meaning).map(str::to_owned));
    lines.sort();
    lines
}

/// The server refuses to run as root. It keeps root's access to files, as the build's folder may be private.
fn as_nobody(program: &Path) -> Command {
    let mut command = tools::command("setpriv");
    command.args([format!("--reuid={NOBODY}"), format!("--regid={NOBODY}")]).arg("--clear-groups");
    command.args([
        "--inh-caps=+dac_override",
        "--ambient-caps=+dac_override",
        "--securebits=+no_setuid_fixup",
    ]);
    command.arg(program);
    command
}
