//! Loads colour themes. A [`Palette`] is a theme file, and a [`Theme`] is that file adapted to the terminal.

use std::collections::BTreeMap;

use ratatui::style::{Color, Modifier, Style};
use serde::Deserialize;

use crate::model::wording::unknown;
use crate::model::{Level, Tone};

/// The names of the sixteen ANSI colours, in the order of their numbers.
const ANSI: &str = "black red green yellow blue magenta cyan white bright-black bright-red bright-green \
                    bright-yellow bright-blue bright-magenta bright-cyan bright-white";

/// How many colours the terminal has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum ColorDepth {
    #[serde(rename = "none")]
    None,
    #[serde(rename = "16")]
    Ansi,
    #[serde(rename = "256")]
    Indexed,
    #[serde(rename = "true")]
    True,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Role {
    Muted,
    Border,
    Accent,
    Good,
    Busy,
    Warning,
    Stalled,
    Bad,
    Unknown,
    Selection,
    SelectionText,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
struct ThemeColor(Color);

impl TryFrom<String> for ThemeColor {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if let Some(digits) = text.strip_prefix('#') {
            let is_hex = digits.len() == 6 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
            let rgb = u32::from_str_radix(digits, 16).ok().filter(|_| is_hex);
            return rgb.map(|rgb| Self(Color::from_u32(rgb))).ok_or(format!("`{text}` needs six hexadecimal digits"));
        }
        match (0..).zip(ANSI.split(' ')).find(|(_, name)| *name == text) {
            Some((number, _)) => Ok(Self(Color::Indexed(number))),
            None if text == "default" => Ok(Self(Color::Reset)),
            None => Err(unknown("colour", &text, ANSI.split(' ').chain(["default", "#rrggbb"]))),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Palette {
    #[serde(rename = "version")]
    _version: u32,
    colors: BTreeMap<Role, ThemeColor>,
    ansi: BTreeMap<Role, ThemeColor>,
}

impl Palette {
    pub const BUILT_IN: [(&str, &str); 4] = [
        ("dark", include_str!("../../themes/dark.toml")),
        ("light", include_str!("../../themes/light.toml")),
        ("high-contrast", include_str!("../../themes/high-contrast.toml")),
        ("colour-blind", include_str!("../../themes/colour-blind.toml")),
    ];

    #[must_use]
    pub fn built_in(name: &str) -> Option<Self> {
        toml::from_str(Self::BUILT_IN.iter().find(|(known, _)| *known == name)?.1).ok()
    }

    fn color(&self, role: Role, depth: ColorDepth) -> Option<Color> {
        let ThemeColor(color) = *if depth == ColorDepth::Ansi { &self.ansi } else { &self.colors }.get(&role)?;
        Some(match (depth, color) {
            (ColorDepth::None, _) | (ColorDepth::Ansi, Color::Rgb(..)) => Color::Reset,
            (ColorDepth::Indexed, Color::Rgb(red, green, blue)) => nearest_indexed([red, green, blue]),
            _ => color,
        })
    }
}

/// Returns the nearest colour in xterm's colour cube and grey ramp.
fn nearest_indexed(rgb: [u8; 3]) -> Color {
    let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * step };
    let value = |index: u8| match index {
        232.. => [8 + 10 * (index - 232); 3],
        _ => [(index - 16) / 36, (index - 16) / 6 % 6, (index - 16) % 6].map(level),
    };
    let distance =
        |index: &u8| value(*index).iter().zip(rgb).map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum::<u32>();
    (16..=255).min_by_key(distance).map_or(Color::Reset, Color::Indexed)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Theme {
    pub(super) muted: Style,
    pub(super) border: Style,
    pub(super) accent: Style,
    pub(super) good: Style,
    pub(super) busy: Style,
    pub(super) warning: Style,
    pub(super) stalled: Style,
    pub(super) bad: Style,
    pub(super) unknown: Style,
    pub(super) selection: Style,
}

impl Theme {
    /// Colours that the palette leaves out come from the dark theme.
    #[must_use]
    pub fn new(palette: &Palette, depth: ColorDepth) -> Self {
        let base = Palette::built_in("dark").unwrap_or_default();
        let color = |role| palette.color(role, depth).or_else(|| base.color(role, depth)).unwrap_or(Color::Reset);
        let styled = |role| Style::new().fg(color(role));
        Self {
            muted: styled(Role::Muted),
            border: styled(Role::Border),
            accent: styled(Role::Accent),
            good: styled(Role::Good),
            busy: styled(Role::Busy),
            warning: styled(Role::Warning),
            stalled: styled(Role::Stalled),
            bad: styled(Role::Bad),
            unknown: styled(Role::Unknown),
            selection: match color(Role::Selection) {
                Color::Reset => Style::new().fg(Color::Reset).add_modifier(Modifier::REVERSED),
                background => styled(Role::SelectionText).bg(background),
            },
        }
    }

    pub(super) fn tone(&self, tone: Tone) -> Style {
        match tone {
            Tone::Good => self.good,
            Tone::Busy => self.busy,
            Tone::Bad => self.bad,
            Tone::Unknown => self.unknown,
        }
    }

    pub(super) fn level(&self, level: Level) -> Style {
        match level {
            Level::Blocker => self.stalled,
            Level::Warning => self.warning,
            Level::Info => Style::new(),
        }
    }
}

impl Default for Theme {
    fn default() -> Self {
        Self::new(&Palette::default(), ColorDepth::True)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_theme_sets_every_colour() {
        for (name, _) in Palette::BUILT_IN {
            let palette = Palette::built_in(name).unwrap();
            assert_eq!((palette.colors.len(), palette.ansi.len()), (11, 9), "{name}");
        }
    }

    #[test]
    fn colours_fall_back_to_what_the_terminal_has() {
        let palette: Palette = toml::from_str("colors.bad = '#ff0000'").unwrap();
        let bad = [ColorDepth::True, ColorDepth::Indexed, ColorDepth::Ansi, ColorDepth::None]
            .map(|depth| Theme::new(&palette, depth).bad.fg);
        assert_eq!(bad, [Color::Rgb(255, 0, 0), Color::Indexed(196), Color::Indexed(9), Color::Reset].map(Some));
    }
}
