#!/usr/bin/env bash
# Restores a backup of AWX into the database that it came from, and keeps the newer data in a dump of its own.
#
#   restore.sh check     changes nothing, and says whether a restore can work. AWX may be running.
#   restore.sh restore   AWX must be stopped. After any failure it can be run again.
#
# Exit status 0: done. 10: declined, and the database is whole and as it was. Any other: run it again before AWX starts.
#
# PGHOST, PGPORT, PGUSER, PGPASSWORD, PGDATABASE and PGSSLMODE say how to connect. BACKUP is the backup's folder, and
# NEWER a folder for this one rollback. IS_RETRY is set if an earlier run may have come to any point. No value is pasted
# into a command or into SQL.
#
# The newer data is at all times in the schema public, in awx_guard_old, or in a dump that has been read back:
#
#   lock public and dump it to NEWER  ->  it becomes awx_guard_old  ->  fill a new public  ->  awx_guard_old becomes
#   awx_guard_replaced, which commits  ->  NEWER/restored is written  ->  awx_guard_replaced is dropped
set -euo pipefail
umask 007

readonly DECLINED=10 USED_FOLDER="the folder NEWER belongs to an earlier rollback; name a new one"
: "${BACKUP:?}" "${NEWER:?}" "${REPORT:=/dev/null}" "${WAIT_SECONDS:=60}" "${TMPDIR:=/tmp}"
export PGAPPNAME=awx-guard-rollback PGCONNECT_TIMEOUT=30
# Becomes DECLINED only while the database is known to be whole and unchanged.
failure_status=1

report() {
  echo "$1"
  printf %s "$1" >"$REPORT" || true
}

fail() {
  report "$1"
  exit "$failure_status"
}

sql() {
  psql --no-psqlrc --quiet --no-align --tuples-only -v ON_ERROR_STOP=1 -v VERBOSITY=terse \
    -c 'SET client_min_messages = error; SET statement_timeout = 0' "$@"
}

# A query that fails is never taken for a "no".
holds() {
  local answer
  answer=$(sql -c "SELECT $1") || fail "the database does not answer"
  [[ $answer == t ]]
}

has_schema() {
  holds "to_regnamespace('$1') IS NOT NULL"
}

# An error's further lines quote the row that it is about.
without_rows() {
  "$@" 2>&1 | sed -n '/^pg_\(dump\|restore\):/p' >&2
}

prepare_connection() {
  [[ ${PGSSLMODE-} ]] || unset PGSSLMODE
  [[ ${PGTARGETSESSIONATTRS-} ]] || unset PGTARGETSESSIONATTRS
  # As AWX does: the system's authorities, and those of bundle_cacert_secret.
  if [[ ${PGSSLMODE-} == verify-* && ! ${PGSSLROOTCERT-} ]]; then
    export PGSSLROOTCERT=$TMPDIR/authorities.crt
    for bundle in /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/certs/ca-certificates.crt "${EXTRA_CA-}"; do
      [[ ! -r $bundle ]] || cat "$bundle" - <<<""
    done >"$PGSSLROOTCERT"
  fi
}

# One session stays open until the script ends, so that a second run of it sees this one.
open_session() {
  coproc SESSION { sql -f -; }
  exec {to_session}>&"${SESSION[1]}" {from_session}<&"${SESSION[0]}"
  in_session <<<'SET idle_in_transaction_session_timeout = 0;' || fail "the database does not answer"
}

# Runs its input there, and waits for that. An error ends the session, and with it any transaction.
in_session() {
  cat - <(echo 'SELECT pg_backend_pid();') >&"$to_session" && read -r -u "$from_session" session
}

# Takes a condition on pg_stat_activity. The server goes on for a while with what a killed client has asked for.
is_alone_among() {
  local deadline=$((SECONDS + WAIT_SECONDS))
  until holds "NOT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database()
      AND usename = current_user AND pid NOT IN (pg_backend_pid(), $((session))) AND $1)"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.2
  done
}

require_no_client() {
  is_alone_among true || fail "another client is connected to the database as AWX's user"
}

# One transaction for each table, as all of AWX's partitions need more locks than a server has.
drop_schema() {
  sql -v "schema=$1" -f - <<'SQL' || fail "the schema $1 could not be dropped"
SELECT format('DROP TABLE IF EXISTS %I.%I CASCADE', :'schema', relname) FROM pg_class
 WHERE relnamespace = to_regnamespace(:'schema') AND relkind IN ('r', 'p') ORDER BY relispartition DESC \gexec
DROP SCHEMA IF EXISTS :"schema" CASCADE;
SQL
}

check_backup() {
  [[ -s $BACKUP/tower.db ]] || fail "the backup's tower.db is missing or empty"
  # It reads every block, which --list does not.
  without_rows pg_restore --file /dev/null "$BACKUP/tower.db" ||
    fail "the backup's tower.db cannot be read to its end: it is damaged, or from a newer pg_dump"
  pg_restore --list "$BACKUP/tower.db" | grep -F ' TABLE DATA public django_migrations ' >/dev/null ||
    fail "the backup's tower.db is not a dump of AWX"
}

# The operator leaves the file to the user that made the backup, and not every volume applies a pod's group.
check_secret_key() {
  if [[ ! -r $BACKUP/secrets.yml ]]; then
    remark="; the backup's secrets.yml cannot be read, so the secret_key in it was not compared"
    return
  fi
  printf %s "$SECRET_KEY" | base64 | tr -d '\n' | grep -qwFf - "$BACKUP/secrets.yml" ||
    fail "secret_key is not the one in the backup's secrets.yml, so AWX could not read the restored credentials"
}

check_volume() {
  local parent free size
  parent=$(dirname "$NEWER")
  [[ -w $parent ]] || fail "the backups' volume cannot be written, so the newer database could not be kept"
  free=$(df -Pk "$parent" | { read -r && read -r _ _ _ free _ && echo "$free"; })
  size=$(($(wc -c <"$BACKUP/tower.db") / 1024))
  ((free > size)) || fail "the backups' volume has $free KiB free, too little for a second dump of $size KiB"
}

check_role() {
  holds "NOT pg_is_in_recovery() AND current_setting('transaction_read_only') = 'off'" ||
    fail "the database is read-only"
  holds "pg_has_role(nspowner, 'USAGE') FROM pg_namespace WHERE nspname = 'public'" ||
    fail "AWX's role does not own the schema public; as a superuser, run ALTER SCHEMA public OWNER TO that role"
  holds "has_database_privilege(current_database(), 'CREATE')" ||
    fail "AWX's role may not create a schema; as a superuser, GRANT CREATE ON DATABASE to it"
  holds "NOT EXISTS (SELECT FROM pg_extension WHERE extnamespace = 'public'::regnamespace)" ||
    fail "an extension lives in the schema public, and would be dropped with it; move it to another schema"
  holds "NOT EXISTS (SELECT FROM pg_class WHERE relnamespace = 'public'::regnamespace
      AND NOT pg_has_role(relowner, 'USAGE'))" || fail "the schema public has tables of another role; move them out"
}

# With nothing to restore, pg_restore writes only the settings that it begins with.
check_programs() {
  without_rows pg_dump --schema-only --file /dev/null ||
    fail "pg_dump cannot dump the database: it is older than the server, or AWX's role may not read all of it"
  pg_restore --use-list /dev/null --file - "$BACKUP/tower.db" | sql -f - >/dev/null ||
    fail "pg_restore is too new for the server; use an image of the server's major version"
}

check() {
  local remark=""
  failure_status=$DECLINED
  [[ ! -e $NEWER/restored ]] || fail "$USED_FOLDER"
  check_backup
  [[ ! ${SECRET_KEY-} ]] || check_secret_key
  check_volume
  holds "NOT EXISTS (SELECT FROM pg_namespace WHERE nspname LIKE 'awx\_guard\_%')" ||
    fail "the database has a schema awx_guard_* from a restore that did not end; finish that one first"
  check_role
  check_programs
  report "the dump is whole, and AWX's role can restore it$remark"
}

# Until the tables are set aside, so that the dump misses no row. Whoever writes meanwhile waits, and then fails.
# Partitions are written through their table, and a server may have no room to lock them for both this and pg_dump.
block_writes() {
  in_session <<'SQL'
BEGIN;
SET LOCAL lock_timeout = '60s';
SELECT format('LOCK TABLE ONLY %s IN SHARE MODE', oid::regclass) FROM pg_class
 WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition \gexec
SQL
}

# No complete dump is ever overwritten.
dump_newer() {
  mkdir -p "$NEWER" &&
    without_rows pg_dump --lock-wait-timeout 60s --clean --create --format custom --file "$NEWER/unfinished.db" &&
    without_rows pg_restore --file /dev/null "$NEWER/unfinished.db" &&
    { [[ ! -e $NEWER/tower.db ]] || mv "$NEWER/tower.db" "$(mktemp "$NEWER/earlier-try-XXXXXX")"; } &&
    mv "$NEWER/unfinished.db" "$NEWER/tower.db" && sync "$NEWER/tower.db" "$NEWER"
}

# The new schema gets the owner, privileges and comment of the old.
set_newer_aside() {
  in_session <<'SQL'
ALTER SCHEMA public RENAME TO awx_guard_old;
SELECT format('CREATE SCHEMA public AUTHORIZATION %s', nspowner::regrole),
       format('COMMENT ON SCHEMA public IS %L', obj_description(oid, 'pg_namespace'))
  FROM pg_namespace WHERE nspname = 'awx_guard_old' \gexec
SELECT format('GRANT %s ON SCHEMA public TO %s %s', privilege_type,
              CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
              CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
  FROM pg_namespace, aclexplode(nspacl) WHERE nspname = 'awx_guard_old' \gexec
COMMIT;
SQL
}

# Only another role can set its own default privileges, and they do not apply to the tables that AWX creates.
list_what_to_restore() {
  pg_restore --list "$BACKUP/tower.db" | while read -r entry; do
    [[ $entry == *' DEFAULT ACL '* && $entry != *" $PGUSER" ]] || echo "$entry"
  done
}

# An empty address leaves the database's name to PGDATABASE, where it cannot be read as a list of options.
fill() {
  list_what_to_restore >"$NEWER/contents.txt" &&
    without_rows pg_restore --exit-on-error --no-owner --schema public --use-list "$NEWER/contents.txt" \
      --dbname postgresql:// "$BACKUP/tower.db"
}

# It is another for another backup, and after another upgrade.
describe_restore() {
  basename "$BACKUP" && sql -c "SELECT 'public'::regnamespace::oid, count(*) FROM public.django_migrations"
}

# They may have run since the backup, and would run again.
cancel_unfinished_jobs() {
  sql -f - >"$NEWER/cancelled-jobs.txt" <<'SQL'
WITH cancelled AS (
  UPDATE public.main_unifiedjob
     SET status = 'canceled', cancel_flag = true, failed = true, finished = now(), canceled_on = now(), start_args = '',
         job_explanation = 'Cancelled by a rollback. It was unfinished in the backup, and may have run since.'
   WHERE status IN ('new', 'pending', 'waiting', 'running') RETURNING id)
SELECT id FROM cancelled ORDER BY id;
SQL
}

report_restored() {
  local -a ids
  mapfile -t ids <"$NEWER/cancelled-jobs.txt"
  if ((${#ids[@]} == 0)); then
    report "the backup is restored, and had no unfinished job"
  else
    echo "cancelled jobs: ${ids[*]}"
    ((${#ids[@]} <= 20)) || ids=("${ids[@]:0:20}" "and $((${#ids[@]} - 20)) more, which the Job's log lists")
    report "the backup is restored, and its unfinished jobs are cancelled: ${ids[*]}"
  fi
}

put_back() {
  if has_schema awx_guard_old; then
    sql --single-transaction -c 'ALTER SCHEMA public RENAME TO awx_guard_failed' \
      -c 'ALTER SCHEMA awx_guard_old RENAME TO public' || fail "the newer data could not be put back"
  fi
  drop_schema awx_guard_failed
  failure_status=$DECLINED
}

give_up() {
  is_alone_among "application_name = current_setting('application_name')" || fail "$1"
  put_back
  fail "$1"
}

replace() {
  if has_schema awx_guard_old; then
    # What a client has written into a half-filled schema is in no other place.
    require_no_client
  elif [[ ${IS_RETRY-} && ! -e $NEWER && ! -s $BACKUP/tower.db ]]; then
    fail "the volume has lost the backup, and any note of whether an earlier try has restored it; put its files back"
  fi
  put_back
  require_no_client
  check_backup
  check_role
  block_writes || fail "the tables could not be locked, as another client is writing to them"
  dump_newer || {
    rm -f "$NEWER/unfinished.db" || true
    fail "the newer database could not be dumped; the backups' volume may be full"
  }
  failure_status=1
  set_newer_aside || give_up "the newer data could not be set aside"
  WAIT_SECONDS=2 is_alone_among true || give_up "a client has connected while the newer database was dumped"
  fill || give_up "the backup could not be written into the database; the log says why, such as a full volume"
  cancel_unfinished_jobs || give_up "the backup's unfinished jobs could not be cancelled"
  { describe_restore >"$NEWER/restoring" && sync "$NEWER"/* "$NEWER"; } || give_up "the restore could not be noted"
  sql -c 'ALTER SCHEMA awx_guard_old RENAME TO awx_guard_replaced' || fail "the restore could not be committed"
}

restore() {
  local description
  open_session
  is_alone_among "application_name = current_setting('application_name')" ||
    fail "another run of this restore is still connected"
  [[ -e $NEWER/restored ]] || has_schema awx_guard_replaced || replace
  # From here on only this file tells the restored database from the newer one.
  [[ -e $NEWER/restored ]] || mv "$NEWER/restoring" "$NEWER/restored" || fail "the restore could not be noted"
  sync "$NEWER"
  description=$(describe_restore) || fail "the database does not answer"
  [[ $description == "$(<"$NEWER/restored")" ]] || fail "$USED_FOLDER"
  # AWX looks for a partition by name in every schema, and would not create one that exists aside.
  drop_schema awx_guard_replaced
  sql -c ANALYZE || true
  report_restored
}

prepare_connection
case ${1-} in
check) check ;;
restore) restore ;;
*) fail "usage: restore.sh check|restore" ;;
esac
