//! Why part of a file could not be read, and the limits. No message quotes a file, since it may hold secrets.

const MIB: u64 = 1 << 20;

/// One object, or one line. An API server stores none over 1.5 MiB.
pub const OBJECT_BYTES: u64 = 32 * MIB;
/// A saved snapshot's clusters, or the items that wait for their list's `kind`.
pub const HELD_BYTES: u64 = 1024 * MIB;
/// One file of objects, unpacked.
pub const FILE_BYTES: u64 = 4096 * MIB;
/// One archive, unpacked, with its logs.
pub const ARCHIVE_BYTES: u64 = 64 * 1024 * MIB;
/// All that the anchors and aliases of one file copy.
pub const ALIAS_BYTES: u64 = 64 * MIB;
/// Maps and lists within each other, or folders.
pub const DEPTH: usize = 128;

pub const MAKE_A_FILE: &str = "make a usable file with `kubectl get KIND -A -o yaml > FILE`";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("cut off: {0}; save or copy it again")]
    CutOff(&'static str),
    /// A whole file can end so too, and has the very bytes of a longer one that was cut there.
    #[error("may be cut off: it ends with no `status` and no line break; save it again, or add the line break")]
    MayBeCutOff,
    #[error("malformed: {0}; mend it, or save it again")]
    Malformed(String),
    #[error("cannot be read: {0}")]
    Unreadable(String),
    #[error("past the limit of {} MiB for {what}; pass only the files that hold the clusters' objects", bytes / MIB)]
    TooLarge { what: &'static str, bytes: u64 },
    #[error("nested past the limit of {DEPTH} levels; pass only the files that hold the clusters' objects")]
    TooDeep,
    #[error("incomplete: {0}")]
    Incomplete(&'static str),
    #[error("kubectl's table or description, not objects; {MAKE_A_FILE}")]
    Table,
    #[error("holds no Kubernetes objects in YAML or JSON; {MAKE_A_FILE}")]
    NoObjects,
}

impl Cause {
    pub const FILE_TOO_LARGE: Self = Self::TooLarge { what: "one file", bytes: FILE_BYTES };

    pub fn malformed(why: impl Into<String>) -> Self {
        Self::Malformed(why.into())
    }

    pub fn at(self, line: usize) -> Fault {
        Fault { line, cause: self }
    }

    /// Nothing after it in the file is worth trying.
    pub fn ends_file(&self) -> bool {
        !matches!(self, Self::CutOff(_) | Self::MayBeCutOff | Self::Malformed(_) | Self::Incomplete(_))
    }

    /// The file is of another type, as opposed to damaged.
    pub fn is_wrong_type(&self) -> bool {
        matches!(self, Self::Table | Self::NoObjects)
    }
}

impl From<std::io::Error> for Cause {
    fn from(error: std::io::Error) -> Self {
        if let Some(cause) = error.get_ref().and_then(|inner| inner.downcast_ref::<Self>()) {
            return cause.clone();
        }
        match error.kind() {
            std::io::ErrorKind::UnexpectedEof => Self::CutOff("the archive ends early"),
            _ => Self::Unreadable(error.to_string()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// 0 for the file as a whole.
    pub line: usize,
    pub cause: Cause,
}

impl Fault {
    pub fn describe(&self, file: &str) -> String {
        match self.line {
            0 => format!("{file}: {}", self.cause),
            line => format!("{file}, line {line}: {}", self.cause),
        }
    }
}
