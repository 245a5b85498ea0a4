//! Opens the file: checks that it is ours and sound before any write, and brings its schema up to date.

use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, Row, ToSql, TransactionBehavior};

use crate::model::{ClusterId, Entry, PlatformName, Text, Time, TimelineEvent};

/// Step N takes a file from version N to N + 1. Steps are only ever added.
pub(super) const MIGRATIONS: &[&str] = &[include_str!("schema-1.sql")];
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"flwt");
/// Checking a larger file would delay the first record by seconds. Damage in it is found when it is met.
const MOST_BYTES_CHECKED: u64 = 128 << 20;
/// The system caches the file too.
const SMALL_CACHE: &str = "PRAGMA cache_size = -512;";
const LOCK_PATIENCE: Duration = Duration::from_secs(10);

/// A file that must be left as it is.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unusable {
    #[error("it is damaged ({0}); move it away to start a new history")]
    Damaged(String),
    #[error("it is another program's database; move it away to start a history")]
    Foreign,
    #[error("a newer fleetwatch wrote it (version {found}, and this one knows {known}); upgrade fleetwatch")]
    Newer { found: u32, known: usize },
}

/// Puts SQLite's errors in words that name the remedy.
pub(super) fn explain(error: anyhow::Error) -> anyhow::Error {
    let Some(cause) = error.downcast_ref::<rusqlite::Error>() else { return error };
    let remedy = match cause.sqlite_error_code() {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            return Unusable::Damaged(cause.to_string()).into();
        }
        Some(ErrorCode::DiskFull) => "the disk is full; free some space",
        Some(ErrorCode::SystemIoFailure) => "the disk is full or failing; check it and your quota",
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
            "it or its folder is read-only or forbidden; mend the rights, or set XDG_STATE_HOME"
        }
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => "another program keeps it locked; end that one",
        _ => return error,
    };
    anyhow::anyhow!("{remedy} ({cause})")
}

pub(super) fn open_to_write(path: &Path, migrations: &[&str]) -> Result<Connection> {
    create(path).map_err(|error| {
        let remedy = match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "the disk is full; free some space",
            _ => "it cannot be created; make its folder writable, or set XDG_STATE_HOME",
        };
        anyhow::anyhow!("{remedy} ({error})")
    })?;
    let mut db = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    // Closing would otherwise fold a left-over log into a file that turns out not to be ours to write.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let found = version(&db, migrations)?;
    if path.metadata()?.len() <= MOST_BYTES_CHECKED {
        let verdict: String = db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        ensure!(verdict == "ok", Unusable::Damaged(verdict.lines().last().unwrap_or_default().into()));
    }
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    configure(&db, found == 0)?;
    if found < migrations.len() {
        migrate(&mut db, migrations)?;
    }
    Ok(db)
}

/// `None` if nothing was ever recorded there. The connection sees one instant, whatever others write meanwhile.
pub(super) fn open_to_read(path: &Path) -> Result<Option<Connection>> {
    if !path.is_file() {
        return Ok(None);
    }
    let db = connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let db = match version(&db, MIGRATIONS)? {
        0 => return Ok(None),
        found if found < MIGRATIONS.len() => open_to_write(path, MIGRATIONS).context("it needs a migration")?,
        _ => db,
    };
    db.execute_batch(SMALL_CACHE)?;
    db.execute_batch("BEGIN")?;
    Ok(Some(db))
}

/// SQLite gives its side files the rights of the main one.
fn create(path: &Path) -> io::Result<()> {
    if let Some(parent) = path.parent() {
        DirBuilder::new().mode(0o700).recursive(true).create(parent)?;
    }
    // An existing file is not opened: closing it would drop the locks that SQLite holds on it in this process.
    match OpenOptions::new().mode(0o600).write(true).create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

fn connect(path: &Path, flags: OpenFlags) -> Result<Connection> {
    let db = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    db.busy_timeout(LOCK_PATIENCE)?;
    db.set_prepared_statement_cache_capacity(32);
    Ok(db)
}

/// How many migrations the file has had.
pub(super) fn version(db: &Connection, migrations: &[&str]) -> Result<usize> {
    let (application, found, is_empty): (i32, u32, bool) = db
        .prepare_cached(
            "SELECT application_id, user_version, NOT EXISTS (SELECT 1 FROM sqlite_schema)
             FROM pragma_application_id, pragma_user_version",
        )?
        .query_row([], |row| row.try_into())?;
    ensure!(found as usize <= migrations.len(), Unusable::Newer { found, known: migrations.len() });
    ensure!(application == APPLICATION_ID || (is_empty && found == 0), Unusable::Foreign);
    Ok(found as usize)
}

fn configure(db: &Connection, is_new: bool) -> rusqlite::Result<()> {
    let vacuum = if is_new { "PRAGMA auto_vacuum = INCREMENTAL;" } else { "" };
    let settings = format!(
        "{vacuum} {SMALL_CACHE} PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
         PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 1048576;"
    );
    // SQLite does not wait for the lock when two processes turn a new file to WAL at once.
    let started = Instant::now();
    loop {
        match db.execute_batch(&settings) {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && started.elapsed() < LOCK_PATIENCE =>
            {
                std::thread::sleep(Duration::from_millis(10));
            }
            result => return result,
        }
    }
}

/// All steps or none.
fn migrate(db: &mut Connection, migrations: &[&str]) -> Result<()> {
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Another process may have come first.
    for step in migrations.iter().skip(version(&transaction, migrations)?) {
        transaction.execute_batch(step)?;
    }
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    transaction.pragma_update(None, "user_version", u32::try_from(migrations.len())?)?;
    Ok(transaction.commit()?)
}

/// Every cluster that the file has heard of, of one source or all, with its row.
pub(super) fn clusters(db: &Connection, source: Option<&Text>) -> Result<Vec<(i64, ClusterId)>> {
    let mut query = db
        .prepare_cached("SELECT id, source, namespace, name, platform FROM clusters WHERE ?1 IS NULL OR source = ?1")?;
    let rows = query.query_and_then([source], |row| {
        let (id, source, namespace, name, platform): (i64, Text, Text, Text, Text) = row.try_into()?;
        let known = PlatformName::ALL.iter().copied().find(|known| platform == known.as_str());
        let platform = known.with_context(|| format!("it holds the platform `{platform}`; upgrade fleetwatch"))?;
        Ok((id, ClusterId { source, namespace: namespace.non_empty().cloned(), name, platform }))
    })?;
    rows.collect()
}

/// The columns that [`entry`] reads.
pub(super) const ENTRY: &str = "at, object, type, status, reason, message";

pub(super) fn entry(row: &Row) -> rusqlite::Result<Entry> {
    let (at, object, kind, status, reason, message): (_, _, Text, Text, _, _) = row.try_into()?;
    Ok(Entry { at, object, event: TimelineEvent::parse(&kind, &status), reason, message })
}

impl ToSql for Time {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        self.timestamp().to_sql(assign)
    }
}

impl FromSql for Time {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_i64().map(Self::from_unix)
    }
}

impl ToSql for Text {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        self.as_str().to_sql(assign)
    }
}

impl FromSql for Text {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str().map(Self::new)
    }
}
