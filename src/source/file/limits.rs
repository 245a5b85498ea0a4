//! The limits that keep a hostile or broken file from exhausting memory or time.

pub const MIB: u64 = 1 << 20;

/// The size of one object. An API server stores none over 1.5 MiB.
pub const MAX_OBJECT_BYTES: u64 = 32 * MIB;
/// The size of a saved snapshot, or of the items that wait for their list's `kind`.
pub const MAX_BUFFERED_BYTES: u64 = 1024 * MIB;
/// The unpacked size of one file of objects.
pub const MAX_FILE_BYTES: u64 = 4096 * MIB;
/// The unpacked size of one archive, including its logs.
pub const MAX_ARCHIVE_BYTES: u64 = 64 * 1024 * MIB;
/// The total size of what the YAML anchors and aliases of one file copy.
pub const MAX_ALIAS_BYTES: u64 = 64 * MIB;
/// How deeply maps, lists or folders may be nested.
pub const MAX_DEPTH: usize = 128;
