//! Detects what the terminal supports from environment variables.

use crate::ui::ColorDepth;

const OSC_9: &str = "\x1b]9;fleetwatch: ";
const OSC_777: &str = "\x1b]777;notify;fleetwatch;";

#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "each is an independent capability")]
pub struct Capabilities {
    pub depth: ColorDepth,
    pub unicode: bool,
    pub mouse: bool,
    pub bell: bool,
    /// The terminal understands the background colour query, and will not print it as text.
    pub can_query_background: bool,
    /// The escape sequence that starts a desktop notification.
    pub notification: Option<&'static str>,
}

impl Capabilities {
    pub fn detect(variable: impl Fn(&str) -> Option<String>) -> Self {
        let get = |name: &str| variable(name).filter(|value| !value.is_empty());
        let term = get("TERM").unwrap_or_default();
        let program = get("TERM_PROGRAM").or_else(|| get("LC_TERMINAL")).unwrap_or_default();
        let is_any = |names: &[&str]| names.iter().any(|name| term.contains(name) || program.contains(name));
        let is_modern = is_any(&["kitty", "ghostty", "WezTerm", "wezterm", "iTerm", "foot", "alacritty", "direct"]);
        let is_bare = term == "dumb" || term.starts_with("vt");
        let depth = if get("NO_COLOR").is_some() || is_bare {
            ColorDepth::None
        } else if is_modern || get("COLORTERM").is_some_and(|value| value == "truecolor" || value == "24bit") {
            ColorDepth::True
        } else if term.contains("256") {
            ColorDepth::Indexed
        } else {
            ColorDepth::Ansi
        };
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(get).unwrap_or_default().to_lowercase();
        let notification = if is_any(&["kitty", "ghostty", "WezTerm", "wezterm", "iTerm"]) {
            Some(OSC_9)
        } else {
            is_any(&["foot", "rxvt"]).then_some(OSC_777)
        };
        Self {
            depth,
            unicode: locale.contains("utf-8") || locale.contains("utf8"),
            mouse: !is_bare,
            bell: true,
            can_query_background: !is_bare && !term.is_empty() && term != "linux",
            notification,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_environment_decides_colours_and_characters() {
        for (environment, want) in [
            ("TERM=xterm-256color LANG=en_US.UTF-8", (ColorDepth::Indexed, true)),
            ("TERM=xterm-256color COLORTERM=truecolor LANG=C.utf8 NO_COLOR=", (ColorDepth::True, true)),
            ("TERM=xterm-kitty NO_COLOR=1 LANG=C", (ColorDepth::None, false)),
            ("TERM=linux LANG=en_US.UTF-8 LC_ALL=POSIX", (ColorDepth::Ansi, false)),
        ] {
            let variable = |name: &str| {
                environment.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=').map(String::from))
            };
            let found = Capabilities::detect(variable);
            assert_eq!((found.depth, found.unicode), want, "{environment}");
        }
    }
}
