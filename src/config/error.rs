//! The errors of reading the config and themes.

/// Why the config or a theme cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {file}")]
    Read { file: String, source: std::io::Error },
    #[error("{0} is larger than 1 MiB, so it cannot be a settings file")]
    TooLarge(String),
    /// `location` is the file, with the line if that is known.
    #[error("{location}: {message}")]
    Invalid { location: String, message: String },
    #[error("{0}")]
    UnknownTheme(String),
}
