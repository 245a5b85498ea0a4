//! Why a file could not be read. No message quotes the file, because it may hold secrets.

use std::io;

use granit_parser::ScanError;

use super::limits::{MAX_DEPTH, MAX_FILE_BYTES, MIB};
use crate::source::splitter::SplitError;

const FIX_IT: &str = "fix it or save it again";
const MAKE_A_FILE: &str = "make a usable file with `kubectl get KIND -A -o yaml > FILE`";
const PASS_LESS: &str = "pass only the files that hold the clusters' objects";

#[derive(Debug, thiserror::Error)]
pub enum ErrorKind {
    #[error("the file is cut off: {0}; save or copy it again")]
    CutOff(&'static str),
    #[error("the file is malformed: {0}; {FIX_IT}")]
    Malformed(&'static str),
    /// The parser's own position is left out, because it counts from the start of the object.
    #[error("the file is malformed: {}; {FIX_IT}", .0.to_string().split(" at line ").next().unwrap_or_default())]
    Json(#[source] serde_json::Error),
    #[error("the file is malformed: {0}; {FIX_IT}")]
    Split(#[source] SplitError),
    #[error("the file is malformed: {}; {FIX_IT}", .0.kind())]
    Yaml(#[source] Box<ScanError>),
    /// The source's message is left out, because it quotes the bytes that were taken for a header.
    #[error("the archive is damaged; save or copy it again")]
    Archive(#[source] io::Error),
    #[error("the file cannot be read: {0}")]
    Io(#[source] io::Error),
    #[error("the file is past the limit of {} MiB for {what}; {PASS_LESS}", bytes / MIB)]
    TooLarge { what: &'static str, bytes: u64 },
    #[error("the file is nested past the limit of {MAX_DEPTH} levels; {PASS_LESS}")]
    TooDeep,
    #[error("the dump is incomplete: {0}")]
    Incomplete(&'static str),
    #[error("this is kubectl's table or description, not objects; {MAKE_A_FILE}")]
    Table,
    #[error("it holds no Kubernetes objects in YAML or JSON; {MAKE_A_FILE}")]
    NoObjects,
}

impl ErrorKind {
    pub const FILE_TOO_LARGE: Self = Self::TooLarge { what: "one file", bytes: MAX_FILE_BYTES };

    pub fn at(self, line: usize) -> FileError {
        FileError { line: Some(line), kind: self }
    }

    /// Returns whether the file is of another type, as opposed to damaged.
    pub fn is_wrong_type(&self) -> bool {
        matches!(self, Self::Table | Self::NoObjects)
    }
}

impl From<io::Error> for ErrorKind {
    fn from(error: io::Error) -> Self {
        // Our own errors pass through `Read` inside an `io::Error`.
        error.downcast().unwrap_or_else(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::CutOff("the archive ends early"),
            _ => Self::Io(error),
        })
    }
}

#[derive(Debug)]
pub struct FileError {
    /// This is `None` if the error concerns the whole file.
    pub line: Option<usize>,
    pub kind: ErrorKind,
}

impl From<ErrorKind> for FileError {
    fn from(kind: ErrorKind) -> Self {
        Self { line: None, kind }
    }
}

impl FileError {
    pub fn describe(&self, file: &str) -> String {
        match self.line.filter(|_| !self.kind.is_wrong_type()) {
            Some(line) => format!("{file}, line {line}: {}", self.kind),
            None => format!("{file}: {}", self.kind),
        }
    }
}
