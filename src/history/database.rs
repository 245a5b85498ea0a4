//! Opens the file. Nothing is written before it is known to be a history that is sound and not too new.

use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::sys::statfs::statfs;
use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql, TransactionBehavior};

use super::error::{Unusable, damaged};
use super::migration;
use crate::model::{Text, Time};

const VERSION: u32 = 2;
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"flwt");
/// A larger file is not checked for damage when it is opened, since that would delay the first record by seconds.
const MAX_BYTES_CHECKED: u64 = 128 << 20;
/// SQLite's own cache can be small, because the operating system caches the file too.
const SMALL_CACHE: &str = "PRAGMA cache_size = -512";
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
/// How long to wait for another connection that may be migrating a large file.
const MIGRATION_TIMEOUT: Duration = Duration::from_mins(5);

pub(super) fn open_to_write(path: &Path) -> Result<Connection> {
    create(path).map_err(|error| {
        let remedy = match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "the disk is full; free some space",
            _ => "it cannot be created; make its folder writable, or set XDG_STATE_HOME",
        };
        anyhow::anyhow!("{remedy} ({error})")
    })?;
    let mut db = connect(path)?;
    let found = version(&db)?;
    if path.metadata()?.len() <= MAX_BYTES_CHECKED {
        let result: String = db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        ensure!(result == "ok", damaged(result.lines().last().unwrap_or_default()));
    }
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    configure(&db, found == 0, is_on_local_disk(path))?;
    if found < VERSION {
        db.busy_timeout(if found == 0 { LOCK_TIMEOUT } else { MIGRATION_TIMEOUT })?;
        migrate(&mut db)?;
        db.busy_timeout(LOCK_TIMEOUT)?;
    }
    Ok(db)
}

/// Returns `None` if nothing was ever recorded. The connection does not see what other processes write later.
pub(super) fn open_to_read(path: &Path) -> Result<Option<Connection>> {
    if !path.is_file() {
        return Ok(None);
    }
    let mut db = connect(path)?;
    match version(&db)? {
        0 => return Ok(None),
        VERSION => {}
        _ => {
            drop(db);
            db = open_to_write(path).context("it needs a migration")?;
        }
    }
    db.execute_batch("PRAGMA query_only = ON; BEGIN")?;
    Ok(Some(db))
}

/// Only the owner can read the file, and SQLite gives its side files the same permissions.
fn create(path: &Path) -> io::Result<()> {
    if let Some(parent) = path.parent() {
        DirBuilder::new().mode(0o700).recursive(true).create(parent)?;
    }
    // An existing file is not opened, because closing it would drop the locks that SQLite holds in this process.
    match OpenOptions::new().mode(0o600).write(true).create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

/// Readers ask for write access too, which SQLite needs to roll back the journal of a process that was killed.
fn connect(path: &Path) -> Result<Connection> {
    let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    // Closing would otherwise move a leftover write-ahead log into a file that must not be changed.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    db.busy_timeout(LOCK_TIMEOUT)?;
    db.set_prepared_statement_cache_capacity(48);
    db.execute_batch(SMALL_CACHE)?;
    Ok(db)
}

/// The version of the file, which is 0 while it is empty. A newer or foreign file is an error.
pub(super) fn version(db: &Connection) -> Result<u32> {
    let (application, found, is_empty): (i32, u32, bool) = db
        .prepare_cached(
            "SELECT application_id, user_version, NOT EXISTS (SELECT 1 FROM sqlite_schema)
             FROM pragma_application_id, pragma_user_version",
        )?
        .query_row([], |row| row.try_into())?;
    ensure!(found <= VERSION, Unusable::Newer { found, known: VERSION });
    ensure!(application == APPLICATION_ID || (is_empty && found == 0), Unusable::Foreign);
    Ok(found)
}

/// Any file system that is not listed here might be shared between machines.
#[cfg(target_os = "linux")]
pub(super) fn is_on_local_disk(path: &Path) -> bool {
    use nix::sys::statfs::{
        BTRFS_SUPER_MAGIC, EXT4_SUPER_MAGIC, F2FS_SUPER_MAGIC, FsType, OVERLAYFS_SUPER_MAGIC, TMPFS_MAGIC,
    };
    const XFS: FsType = FsType(0x5846_5342);
    const ZFS: FsType = FsType(0x2fc1_2fc1);
    let local = [EXT4_SUPER_MAGIC, XFS, BTRFS_SUPER_MAGIC, ZFS, F2FS_SUPER_MAGIC, TMPFS_MAGIC, OVERLAYFS_SUPER_MAGIC];
    statfs(path).is_ok_and(|found| local.contains(&found.filesystem_type()))
}

#[cfg(not(target_os = "linux"))]
pub(super) fn is_on_local_disk(path: &Path) -> bool {
    statfs(path).is_ok_and(|found| ["apfs", "hfs"].contains(&found.filesystem_type_name()))
}

/// With a write-ahead log, readers and writers never wait for each other. It relies on shared memory, however, so two
/// machines would damage the file. On a network file system the rollback journal is used, which needs only file locks.
pub(super) fn configure(db: &Connection, is_new: bool, is_local: bool) -> rusqlite::Result<()> {
    if is_new {
        retry_while_busy(db, "PRAGMA auto_vacuum = INCREMENTAL")?;
    }
    if !is_local {
        retry_while_busy(db, "PRAGMA journal_mode = DELETE")?;
    } else if is_new {
        // An existing file keeps its rollback journal, since this machine may be the one that serves it to others.
        retry_while_busy(db, "PRAGMA journal_mode = WAL")?;
    }
    if db.pragma_query_value(None, "journal_mode", |row| row.get::<_, String>(0))? == "wal" {
        db.execute_batch(
            "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 1048576",
        )?;
    }
    Ok(())
}

/// SQLite does not wait for the lock when two processes change the journal mode at once.
fn retry_while_busy(db: &Connection, pragma: &str) -> rusqlite::Result<()> {
    let started = Instant::now();
    let is_busy = |error: &rusqlite::Error| error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy);
    loop {
        match db.execute_batch(pragma) {
            Err(error) if is_busy(&error) && started.elapsed() < LOCK_TIMEOUT => {
                std::thread::sleep(Duration::from_millis(10));
            }
            result => return result,
        }
    }
}

/// Runs in one transaction, so a process that is killed leaves either the old version or the new one.
fn migrate(db: &mut Connection) -> Result<()> {
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    match version(&transaction)? {
        0 => migration::create_tables(&transaction)?,
        1 => migration::from_version_1(&transaction)?,
        // Another process has migrated the file in the meantime.
        _ => return Ok(()),
    }
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    transaction.pragma_update(None, "user_version", VERSION)?;
    release_free_pages(&transaction)?;
    Ok(transaction.commit()?)
}

/// Gives the space of deleted rows back to the file system.
pub(super) fn release_free_pages(db: &Connection) -> rusqlite::Result<()> {
    // The pragma releases one page for each row that is read from it.
    db.pragma_query(None, "incremental_vacuum", |_| Ok(()))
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
