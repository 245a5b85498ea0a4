//! Why a cluster or a pool is not done.

use serde::{Deserialize, Serialize};

use super::Text;

/// How much a reason asks of the operator, most first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    /// Holds the upgrade back until somebody or something acts.
    Blocker,
    /// Worth a look, even on a cluster that is up to date.
    Warning,
    /// The ordinary course of things.
    #[default]
    Info,
}

/// One row of a platform's table of reason codes, which the screens and the manual both read.
#[derive(Debug, PartialEq, Eq)]
pub struct Code {
    /// What scripts match on, such as `drain-blocked`.
    pub name: &'static str,
    pub level: Level,
    /// Two or three words by which clusters are grouped, such as `disruption budget`.
    pub cause: &'static str,
    pub meaning: &'static str,
    /// What an operator does about it.
    pub advice: &'static str,
}

/// The code that every platform shares: the verdict rests on something that could not be read.
pub const NOT_VISIBLE: Code = Code {
    name: "not-visible",
    level: Level::Warning,
    cause: "not visible",
    meaning: "Objects that the verdict rests on are forbidden, still listing, unreadable or not in view.",
    advice: "Run `fleetwatch doctor` for the missing rights, or add the context or file that holds the objects.",
};

impl Code {
    pub fn because(&self, message: impl Into<Text>) -> Reason {
        Reason {
            code: self.name.into(),
            message: message.into(),
            level: self.level,
            cause: self.cause.into(),
            advice: self.advice.into(),
        }
    }
}

/// Carries its cause and advice, so that a saved snapshot needs no platform to be shown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reason {
    pub code: Text,
    pub message: Text,
    pub level: Level,
    pub cause: Text,
    pub advice: Text,
}

impl Reason {
    pub fn is(&self, code: &Code) -> bool {
        self.code == code.name
    }
}
