//! Says why the file cannot be used, and what to do about it.

use std::fmt::Display;

use rusqlite::ErrorCode;

/// A file that must be left as it is.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unusable {
    #[error("it is damaged ({0}); move it away to start a new history")]
    Damaged(String),
    #[error("it is another program's database; move it away to start a history")]
    Foreign,
    #[error("a newer fleetwatch wrote it (version {found}, and this one knows {known}); upgrade fleetwatch")]
    Newer { found: u32, known: u32 },
}

pub(super) fn damaged(cause: impl Display) -> Unusable {
    Unusable::Damaged(cause.to_string())
}

/// Adds the remedy to an error of SQLite.
pub(super) fn explain(error: anyhow::Error) -> anyhow::Error {
    let Some(cause) = error.downcast_ref::<rusqlite::Error>() else { return error };
    let remedy = match cause.sqlite_error_code() {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => return damaged(cause).into(),
        Some(ErrorCode::DiskFull) => "the disk is full; free some space",
        Some(ErrorCode::SystemIoFailure) => "the disk is full or failing; check it and your quota",
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
            "it or its folder is read-only or forbidden; fix the permissions, or set XDG_STATE_HOME"
        }
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => "another program keeps it locked; end that one",
        _ => return error,
    };
    anyhow::anyhow!("{remedy} ({cause})")
}
