//! Parses a versioned TOML file. Its errors name the line and suggest the nearest valid word.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;

use super::ConfigError;

pub const VERSION: u32 = 1;
const MAX_BYTES: u64 = 1 << 20;
/// If there are more valid words than this, an error names only the nearest one.
const MAX_LISTED: usize = 12;

pub struct Document {
    pub name: String,
    pub text: String,
}

impl Document {
    pub fn open(path: &Path) -> Result<Self, ConfigError> {
        let (name, mut text) = (path.display().to_string(), String::new());
        let read = File::open(path).and_then(|file| file.take(MAX_BYTES).read_to_string(&mut text));
        match read {
            Ok(length) if (length as u64) < MAX_BYTES => Ok(Self { name, text }),
            Ok(_) => Err(ConfigError::TooLarge(name)),
            Err(source) => Err(ConfigError::Read { file: name, source }),
        }
    }

    /// The version is checked first, since a newer file may have keys that are unknown here.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ConfigError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: Option<Spanned<u32>>,
        }
        let explain = |error: toml::de::Error| self.error(error.span(), error.message());
        let Versioned { version } = toml::from_str(&self.text).map_err(explain)?;
        if let Some(version) = version.filter(|version| *version.get_ref() != VERSION) {
            let why =
                format!("this fleetwatch reads version {VERSION} of this file, not {version}; upgrade fleetwatch");
            return Err(self.error(Some(version.span()), &why));
        }
        toml::from_str(&self.text).map_err(explain)
    }

    pub fn error(&self, span: Option<Range<usize>>, message: &str) -> ConfigError {
        let before = span.and_then(|span| self.text.get(..span.start));
        let line = before.map(|before| format!(", line {}", before.matches('\n').count() + 1));
        ConfigError::Invalid { location: self.name.clone() + &line.unwrap_or_default(), message: with_nearest(message) }
    }
}

/// Extends serde's ``unknown field `a`, expected one of `b`, `c` `` with the word that was probably meant.
pub fn with_nearest(message: &str) -> String {
    let message = &message.replace("expected a sequence", "expected a list, such as [\"a\", \"b\"]");
    let Some((complaint, expected)) = message.rsplit_once(", expected ").filter(|_| message.starts_with("unknown "))
    else {
        return message.into();
    };
    let word = complaint.split('`').nth(1).unwrap_or_default();
    let valid: Vec<_> = expected.split('`').skip(1).step_by(2).collect();
    let similarity = |name: &str| strsim::jaro_winkler(word, name) + strsim::normalized_damerau_levenshtein(word, name);
    let Some(nearest) = valid.iter().max_by(|a, b| similarity(a).total_cmp(&similarity(b))) else {
        return message.into();
    };
    let complaint =
        complaint.replacen("unknown field", "unknown key", 1).replacen("unknown variant", "unknown value", 1);
    let all = if valid.len() > MAX_LISTED { String::new() } else { format!(" Valid: {}", valid.join(", ")) };
    let hint = if message.starts_with("unknown field") && similarity(nearest) < 1.0 {
        " Or it belongs under another [heading]."
    } else {
        ""
    };
    format!("{complaint}; did you mean `{nearest}`?{hint}{all}")
}
