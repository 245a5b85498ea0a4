//! The formats that a snapshot can be exported in.

use std::path::Path;

use strum::VariantArray;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum ExportFormat {
    #[default]
    Json,
    Yaml,
    Csv,
    Markdown,
    Html,
    Prometheus,
}

impl ExportFormat {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// The format that a file's extension stands for, in any case.
    pub fn of_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_lowercase().as_str() {
            "yml" => Some(Self::Yaml),
            "htm" => Some(Self::Html),
            given => Self::ALL.iter().copied().find(|format| [format.extension(), format.as_str()].contains(&given)),
        }
    }

    /// The file extension, without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Markdown => "md",
            Self::Prometheus => "prom",
            other => other.as_str(),
        }
    }
}
