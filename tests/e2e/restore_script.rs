//! The script of a rollback's Job against a real PostgreSQL. Whatever goes wrong, no row is lost from both copies.

use std::{
    fs::{self, Permissions},
    io::Write,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use crate::harness::{
    command::{Output, run},
    eventually,
    postgres::{Postgres, SECRET_KEY},
};

const SCRIPT: &str = include_str!("../../src/rollout/rollback/restore.sh");
const DECLINED: i32 = 10;

/// A database that has been backed up, and then upgraded and used.
struct Upgraded {
    postgres: Postgres,
    backup: PathBuf,
    newer: Vec<String>,
    /// Each has its own folder.
    rollbacks: u32,
}

impl Upgraded {
    fn new() -> Self {
        let postgres = Postgres::start();
        let backup = postgres.back_up("the 'backup' $(exit)");
        postgres.migrate();
        Self { newer: postgres.contents(), postgres, backup, rollbacks: 0 }
    }

    /// After a restore, for another.
    fn upgrade_again(&mut self) {
        self.postgres.migrate();
        (self.newer, self.rollbacks) = (self.postgres.contents(), self.rollbacks + 1);
    }

    fn folder(&self) -> PathBuf {
        self.postgres.volume().join(format!("newer-{}", self.rollbacks))
    }

    fn script(&self, task: &str) -> Command {
        let mut command = self.postgres.client("bash");
        command.args(["-c", SCRIPT, "restore.sh", task]).process_group(0);
        command.env("BACKUP", &self.backup).env("NEWER", self.folder()).env("SECRET_KEY", SECRET_KEY);
        command
    }

    fn run(&self, task: &str) -> Output {
        run(&mut self.script(task), "")
    }

    /// The restore, with some programs replaced by a line of shell. `$real` is the program itself.
    fn restore_with(&self, programs: &[&str], line: &str) -> Output {
        self.run_with("restore", programs, line)
    }

    fn run_with(&self, task: &str, programs: &[&str], line: &str) -> Output {
        let shims = self.postgres.volume().with_file_name("shims");
        fs::remove_dir_all(&shims).ok();
        fs::create_dir(&shims).unwrap();
        for program in programs {
            let shim = format!("#!/bin/bash\nPATH=${{PATH#*:}} real={program} shims=${{0%/*}}\n{line}\n");
            fs::write(shims.join(program), shim).unwrap();
            fs::set_permissions(shims.join(program), Permissions::from_mode(0o755)).unwrap();
        }
        run(self.script(task).env("PATH", format!("{}:{}", shims.display(), self.postgres.path())), "")
    }

    #[track_caller]
    fn assert_declined(&self, output: Output, why: &str) {
        assert!(output.status == DECLINED && output.stdout.contains(why), "{output:?}");
        assert!(self.postgres.contents() == self.newer, "the database has changed");
    }

    fn has_newer_dump(&self) -> bool {
        self.postgres.contents_of(&self.folder().join("tower.db")).as_ref() == Some(&self.newer)
    }

    #[track_caller]
    fn assert_restores(&self) {
        let said = self.run("restore").ok();
        assert!(said.ends_with("its unfinished jobs are cancelled: 3 4\n"), "{said}");
        self.postgres.assert_is_restored_from(&self.backup);
        assert!(self.has_newer_dump(), "the newer database is lost");
    }

    /// A session that stays until its input is closed.
    fn connect(&self, name: &str) -> Child {
        let client = self.postgres.psql().env("PGAPPNAME", name).stdin(Stdio::piped()).spawn().unwrap();
        let count = format!("SELECT count(*) FROM pg_stat_activity WHERE application_name = '{name}'");
        eventually("the client to connect", || self.postgres.sql(&count) == "1");
        client
    }
}

#[test]
fn an_owner_without_createdb_restores_the_backup_and_keeps_the_newer_database() {
    let site = Upgraded::new();
    site.run("check").ok();
    assert!(site.postgres.contents() == site.newer && !site.folder().exists());
    site.assert_restores();

    // The sequences are the backup's, and a run that comes late undoes nothing.
    assert_eq!(site.postgres.sql("INSERT INTO auth_user (username) VALUES ('next') RETURNING id"), "3");
    let used = site.postgres.contents();
    run(site.script("restore").env("BACKUP", site.backup.join("")), "").ok();
    assert!(site.postgres.contents() == used && site.has_newer_dump());
}

#[test]
fn the_folder_of_an_earlier_rollback_is_not_taken_for_this_one() {
    let mut site = Upgraded::new();
    site.assert_restores();
    site.upgrade_again();
    site.rollbacks = 0;
    site.assert_declined(site.run("check"), "belongs to an earlier rollback");
    let output = site.run("restore");
    assert!(output.status == 1 && output.stdout.contains("belongs to an earlier rollback"), "{output:?}");
}

#[test]
fn the_dump_of_the_newer_database_can_be_restored_in_turn() {
    let mut site = Upgraded::new();
    site.assert_restores();
    (site.backup, site.rollbacks) = (site.folder(), 1);
    assert!(site.run("check").ok().contains("the secret_key in it was not compared"));
    site.run("restore").ok();
    assert!(site.postgres.contents() == site.newer);
}

#[test]
fn default_privileges_come_back_if_they_are_those_of_awxs_role() {
    let mut site = Upgraded::new();
    let grant = "ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO PUBLIC";
    site.postgres.as_superuser(grant);
    site.postgres.sql(grant);
    site.backup = site.postgres.back_up("with default privileges");
    site.run("restore").ok();
    assert_eq!(
        site.postgres.sql("SELECT pg_get_userbyid(defaclrole) = current_user FROM pg_default_acl"),
        "t"
    );
}

#[test]
fn the_schema_keeps_its_privileges_and_other_schemas_stay() {
    let site = Upgraded::new();
    site.postgres.as_superuser("CREATE ROLE reports; REVOKE ALL ON SCHEMA public FROM PUBLIC; GRANT USAGE ON SCHEMA public TO reports");
    site.postgres.sql("CREATE SCHEMA ours; CREATE TABLE ours.notes AS SELECT 'kept' AS note");
    let privileges = "SELECT nspowner::regrole, nspacl FROM pg_namespace WHERE nspname = 'public'";
    let before = site.postgres.sql(privileges);
    site.run("restore").ok();
    assert_eq!(
        [privileges, "TABLE ours.notes"].map(|query| site.postgres.sql(query)),
        [before.as_str(), "kept"]
    );
}

#[test]
fn a_dump_that_is_not_whole_is_declined() {
    let site = Upgraded::new();
    let dump = site.backup.join("tower.db");
    let whole = fs::read(&dump).unwrap();
    let of_another =
        run(site.postgres.client("pg_dump").args(["-Fc", "--table=auth_user", "--file"]).arg(&dump), "");
    of_another.ok();
    let cases = [
        (fs::read(&dump).unwrap(), "is not a dump of AWX"),
        (whole[..whole.len() - 200].to_vec(), "cannot be read to its end"),
        (Vec::new(), "missing or empty"),
    ];
    for (bytes, why) in cases {
        fs::write(&dump, bytes).unwrap();
        ["check", "restore"].into_iter().for_each(|task| site.assert_declined(site.run(task), why));
    }
}

#[test]
fn the_check_finds_what_would_fail_later() {
    let site = Upgraded::new();
    site.assert_declined(
        run(site.script("check").env("SECRET_KEY", "the key from"), ""),
        "secret_key is not the one",
    );
    site.assert_declined(run(site.script("check").env("PGPASSWORD", "wrong"), ""), "does not answer");
    let from_a_later_release =
        r#"[[ $* != *'--file -'* ]] || echo 'SET later_timeout = 0;'; exec $real "$@""#;
    site.assert_declined(
        site.run_with("check", &["pg_restore"], from_a_later_release),
        "too new for the server",
    );
    let database = "SELECT current_database() AS name, datdba::regrole AS owner FROM pg_database WHERE datname = current_database() \\gset\n";
    let cases = [
        (
            "ALTER SCHEMA public OWNER TO postgres",
            "does not own the schema public",
            "ALTER SCHEMA public OWNER TO pg_database_owner",
        ),
        (
            "REVOKE CREATE ON DATABASE :\"name\" FROM :owner",
            "may not create a schema",
            "GRANT CREATE ON DATABASE :\"name\" TO :owner",
        ),
        ("CREATE EXTENSION citext", "an extension lives in", "DROP EXTENSION citext"),
        ("CREATE TABLE theirs ()", "tables of another role", "DROP TABLE theirs"),
        (
            "CREATE SCHEMA theirs; CREATE TABLE theirs.t ()",
            "pg_dump cannot dump",
            "DROP SCHEMA theirs CASCADE",
        ),
        ("CREATE SCHEMA awx_guard_old", "a restore that did not end", "DROP SCHEMA awx_guard_old"),
    ];
    for (mistake, why, repair) in cases {
        site.postgres.as_superuser(&format!("{database}{mistake}"));
        let output = site.run("check");
        site.postgres.as_superuser(&format!("{database}{repair}"));
        site.assert_declined(output, why);
    }
    site.run("check").ok();
}

#[test]
fn after_a_write_that_fails_the_database_is_as_it_was_and_no_row_is_in_the_log() {
    let site = Upgraded::new();
    let full_volume = site.restore_with(&["pg_dump"], r#"trap '' XFSZ; ulimit -f 4; exec $real "$@""#);
    site.assert_declined(full_volume, "could not be dumped");
    assert_eq!(fs::read_dir(site.folder()).unwrap().count(), 0);

    // The last partition refuses its rows, when most of the backup is in.
    site.postgres.as_superuser(
        "CREATE SCHEMA trap; GRANT USAGE ON SCHEMA trap TO PUBLIC;
         CREATE FUNCTION trap.refuse() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
           IF EXISTS (SELECT FROM pg_event_trigger_ddl_commands() WHERE object_identity = 'public.main_jobevent_20260101_04')
           THEN ALTER TABLE public.main_jobevent_20260101_04 ADD CHECK (false); END IF; END $$;
         CREATE EVENT TRIGGER trap ON ddl_command_end WHEN TAG IN ('CREATE TABLE') EXECUTE FUNCTION trap.refuse()",
    );
    let output = site.run("restore");
    site.postgres.as_superuser("DROP SCHEMA trap CASCADE");
    assert!(
        output.stderr.contains("violates check constraint") && !output.stderr.contains("2026-01-01"),
        "{output:?}"
    );
    site.assert_declined(output, "could not be written into the database");
    site.assert_restores();
}

#[test]
fn a_client_that_is_connected_or_connects_meanwhile_loses_no_row() {
    let mut site = Upgraded::new();
    let impatient = |site: &Upgraded| run(site.script("restore").env("WAIT_SECONDS", "1"), "");
    let mut client = site.connect("awx");
    site.run("check").ok();
    site.assert_declined(impatient(&site), "another client is connected");
    client.stdin.take().unwrap().write_all(b"INSERT INTO auth_user (username) VALUES ('late');").unwrap();
    client.wait().unwrap();

    // Another run may be anywhere, so nothing is said of the database.
    let mut twin = site.connect("awx-guard-rollback");
    let output = impatient(&site);
    assert!(output.status == 1 && output.stdout.contains("another run"), "{output:?}");
    twin.wait().unwrap();

    // Its write waits for as long as it could be missed, and is then refused.
    let comes_after_the_dump = r#"$real "$@"
        export PGAPPNAME=awx
        { psql -c "INSERT INTO auth_user (username) VALUES ('later')" -c 'SELECT pg_sleep(600)' & } &>/dev/null
        until psql -Atc 'SELECT wait_event FROM pg_stat_activity' | grep -E 'relation|PgSleep'; do sleep 0.1; done"#;
    site.newer = site.postgres.contents();
    site.assert_declined(site.restore_with(&["pg_dump"], comes_after_the_dump), "a client has connected");
    site.postgres
        .sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'awx'");

    let comes_and_goes = r#"$real "$@"
        PGUSER=postgres psql -c 'SET lock_timeout = 200' -c "INSERT INTO auth_user (username) VALUES ('unseen')" &>"$shims/said"
        true"#;
    site.restore_with(&["pg_dump"], comes_and_goes).ok();
    let said = fs::read_to_string(site.postgres.volume().with_file_name("shims").join("said")).unwrap();
    assert!(said.contains("lock timeout"), "{said}");
    assert!(site.has_newer_dump() && site.newer.iter().any(|row| row.contains("\tlate")));
}

/// The newer rows are in the database, under one schema's name or the other, or in their dump.
#[track_caller]
fn assert_has_both(site: &Upgraded, backup: &[u8]) {
    let rows = |lines: &[String]| Vec::from_iter(lines.iter().filter(|line| line.contains('\t')).cloned());
    let in_database = rows(&site.postgres.contents());
    assert!(site.has_newer_dump() || rows(&site.newer).iter().all(|row| in_database.contains(row)));
    assert!(fs::read(site.backup.join("tower.db")).unwrap() == backup);
}

#[test]
fn killed_before_any_of_its_commands_it_has_lost_nothing_and_a_second_run_ends_the_restore() {
    let mut site = Upgraded::new();
    let backup = fs::read(site.backup.join("tower.db")).unwrap();
    let programs = ["psql", "pg_dump", "pg_restore", "mv", "sync"];
    for command in 1.. {
        let line = format!(
            r#"echo >>"$shims/n"; (($(wc -l <"$shims/n") < {command})) || kill -KILL 0; exec $real "$@""#
        );
        let output = site.restore_with(&programs, &line);
        if output.status == 0 {
            assert!(command > 20, "it was killed only {command} times");
            break;
        }
        assert_eq!(output.status, -1, "{output:?}");
        assert_has_both(&site, &backup);
        site.assert_restores();
        site.upgrade_again();
    }
}

#[test]
fn killed_in_the_middle_of_a_command_it_has_lost_nothing_either() {
    let mut site = Upgraded::new();
    let backup = fs::read(site.backup.join("tower.db")).unwrap();
    let half_dumped = ("pg_dump", r#"$real "$@"; truncate -s 3000 "${@: -1}"; kill -KILL 0"#);
    let half_filled = (
        "pg_restore",
        r#"[[ $* == *--dbname* ]] || exec $real "$@"; $real --section=pre-data --section=data "$@"; kill -KILL 0"#,
    );
    let half_dropped = (
        "psql",
        r#"[[ $* == *schema=awx_guard_replaced* ]] || exec $real "$@"
        $real -c 'DROP TABLE awx_guard_replaced.auth_user CASCADE'; kill -KILL 0"#,
    );
    let half_put_back = ("psql", r#"[[ $* != *schema=awx_guard_failed* ]] || kill -KILL 0; exec $real "$@""#);
    for (program, line) in [half_filled, half_put_back] {
        assert_eq!(site.restore_with(&[program], line).status, -1);
        assert_has_both(&site, &backup);
    }
    for (program, line) in [half_dumped, half_filled, half_dropped] {
        // The second time it starts from what the first has left.
        for _ in 0..2 {
            assert_eq!(site.restore_with(&[program], line).status, -1);
            assert_has_both(&site, &backup);
        }
        site.assert_restores();
        site.upgrade_again();
    }

    // A backup that has gone bad since does not keep the newer database from being put back.
    assert_eq!(site.restore_with(&[half_filled.0], half_filled.1).status, -1);
    fs::write(site.backup.join("tower.db"), &backup[..backup.len() / 2]).unwrap();
    site.assert_declined(site.run("restore"), "cannot be read to its end");
}
