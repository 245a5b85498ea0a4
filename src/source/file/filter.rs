//! Separates YAML and JSON from what surrounds them in a pasted terminal session or a Markdown page.
//!
//! If the objects are in Markdown fences, only those fences' content is kept. Prompts, warnings, tables and any text
//! above the first line of data are dropped. Everything else goes to the parser, so damage is never dropped in silence.

use super::error::ErrorKind;

/// A file that starts with more text than this is a log or a report, and is not read any further.
const MAX_PREAMBLE_LINES: usize = 200;

const NOISE: &[&str] = &["Warning:", "warning:", "WARNING:", "```", "%", "$", "> ", "PS ", "+ ", "❯", "➜", "\x1b"];
const COMMANDS: &[&str] = &["kubectl ", "kubectl.exe ", "oc get ", "k get "];
const KUBECTL_ERRORS: &[&str] =
    &["Error from server", "error: ", "Error: ", "Unable to connect", "The connection to the server"];
const TABLE_HEADERS: &[&str] = &["NAME ", "NAME\t", "NAMESPACE ", "LAST SEEN ", "Name:  "];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Section {
    #[default]
    Preamble,
    /// This is kubectl's default output, or that of `kubectl describe`.
    Table,
    Data,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Mode {
    /// The file is not Markdown.
    #[default]
    Plain,
    /// The current line is in Markdown's own text, or in a fence without objects.
    Prose,
    Fenced,
}

#[derive(Default)]
pub struct Filter {
    mode: Mode,
    fence: Option<Fence>,
    preamble_lines: usize,
    pub section: Section,
    /// Whether the start of the file has a line that looks like part of an object.
    pub has_object: bool,
    /// Whether kubectl said "No resources found".
    pub has_empty_result: bool,
    /// The line of kubectl's first error message.
    pub kubectl_error: Option<usize>,
}

impl Filter {
    /// The file is Markdown if the first object in `head` is inside a fence. A fence inside an object is only text.
    pub fn new(head: &str) -> Self {
        let mut filter = Self::default();
        filter.has_object = head.split(['\n', '\r']).any(|line| !filter.track_fence(line) && names_type(line));
        filter.mode = if filter.fence.take().is_some() && filter.has_object { Mode::Prose } else { Mode::Plain };
        filter
    }

    /// Returns what the parser should see of a line, or `None` to drop it. `ahead` is some of the text that follows.
    pub fn apply<'a>(&mut self, line: &'a str, number: usize, ahead: &[u8]) -> Result<Option<&'a str>, ErrorKind> {
        // Files that were joined with `cat` each bring their own byte order mark.
        let mut line = line.strip_prefix('\u{feff}').unwrap_or(line);
        if self.mode != Mode::Plain && self.track_fence(line) {
            let opens_objects = self.fence.as_ref().is_some_and(|fence| fence.may_hold_objects(ahead));
            self.mode = if opens_objects { Mode::Fenced } else { Mode::Prose };
            self.section = Section::Preamble;
            return Ok(Some("---"));
        }
        if let Some(fence) = &self.fence {
            line = fence.unindent(line);
        } else if self.mode == Mode::Prose && names_type(line) {
            // An object outside the fences must not be lost, so the rest of the file is read as plain text.
            self.mode = Mode::Plain;
        }
        if self.section == Section::Data && line.starts_with(' ') {
            return Ok(Some(line));
        }
        if starts_with_any(line, KUBECTL_ERRORS) {
            self.kubectl_error.get_or_insert(number);
        } else if line.starts_with("No resources found") {
            self.has_empty_result = true;
        } else if self.mode != Mode::Prose && !is_noise(line) {
            return Ok(self.track_section(line)?.then_some(line));
        }
        Ok(None)
    }

    /// Returns the error for binary content at the current position.
    pub fn binary_error(&self) -> ErrorKind {
        if self.section == Section::Data || self.has_object {
            ErrorKind::Malformed("it holds bytes that are not text")
        } else {
            ErrorKind::NoObjects
        }
    }

    /// Returns whether the line opens or closes a fence.
    fn track_fence(&mut self, line: &str) -> bool {
        match (Fence::parse(line), &self.fence) {
            (Some(fence), None) => self.fence = Some(fence),
            (Some(fence), Some(open)) if fence.closes(open) => self.fence = None,
            _ => return false,
        }
        true
    }

    /// Returns whether the line is for the parser.
    fn track_section(&mut self, line: &str) -> Result<bool, ErrorKind> {
        self.section = match self.section {
            _ if starts_with_any(line, TABLE_HEADERS) || line.trim_end() == "NAME" => Section::Table,
            Section::Table if is_document_marker(line) || names_type(line) => Section::Data,
            section if is_blank(line) || is_document_marker(line) => return Ok(section != Section::Table),
            // A line with `":` may be what is left of a JSON object, which the parser must report.
            Section::Preamble if is_data(line) || line.contains("\":") => Section::Data,
            Section::Table if starts_with_any(line, &["kind:", "- ", "{"]) => Section::Data,
            section => section,
        };
        self.preamble_lines += usize::from(self.section != Section::Data && self.mode == Mode::Plain);
        match self.section {
            Section::Preamble if self.preamble_lines > MAX_PREAMBLE_LINES => Err(ErrorKind::NoObjects),
            Section::Table if self.preamble_lines > MAX_PREAMBLE_LINES => Err(ErrorKind::Table),
            section => Ok(section == Section::Data),
        }
    }
}

/// A line that opens or closes a Markdown code block, possibly inside a list item or a quotation.
struct Fence {
    indent: usize,
    symbol: char,
    length: usize,
    has_language: bool,
}

impl Fence {
    fn parse(line: &str) -> Option<Self> {
        let text = line.trim_start_matches(|it: char| it.is_ascii_digit() || " \t>-*+.)\u{feff}".contains(it));
        let symbol = text.chars().next().filter(|first| matches!(first, '`' | '~'))?;
        let language = text.trim_start_matches(symbol);
        let (indent, length) = (line[..line.len() - text.len()].chars().count(), text.len() - language.len());
        let has_language = !language.trim().is_empty();
        (length >= 3 && !language.contains('`')).then_some(Self { indent, symbol, length, has_language })
    }

    fn closes(&self, open: &Self) -> bool {
        self.symbol == open.symbol && self.length >= open.length && self.indent < open.indent + 4 && !self.has_language
    }

    /// Returns false only if `content` closes the fence before any key of an object appears, as in a quoted log.
    fn may_hold_objects(&self, content: &[u8]) -> bool {
        let mut lines = content.split(|byte| matches!(byte, b'\n' | b'\r')).flat_map(str::from_utf8);
        let is_end = |line: &str| Self::parse(line).is_some_and(|fence| fence.closes(self));
        let has_key = |line: &str| ["apiVersion", "schemaVersion", "metadata"].iter().any(|key| line.contains(key));
        lines.find(|line| is_end(line) || has_key(line)).is_none_or(has_key)
    }

    fn unindent<'a>(&self, line: &'a str) -> &'a str {
        &line[line.bytes().take(self.indent).take_while(|byte| b" \t>".contains(byte)).count()..]
    }
}

fn starts_with_any(line: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| line.starts_with(prefix))
}

/// Returns whether the line has the key that marks a Kubernetes object or a saved snapshot.
fn names_type(line: &str) -> bool {
    let text = line.trim_start_matches([' ', '\t', '-', '>', '\u{feff}']);
    starts_with_any(text.trim_start_matches(['{', '[']), &["apiVersion:", "schemaVersion:"])
        || text.starts_with(['{', '[', '"']) && (text.contains("\"apiVersion\"") || text.contains("\"schemaVersion\""))
}

/// Returns whether the line holds nothing but white space or a comment.
pub fn is_blank(line: &str) -> bool {
    line.trim_start().chars().next().is_none_or(|first| first == '#')
}

pub fn is_document_marker(line: &str) -> bool {
    starts_with_any(line, &["---", "..."]) && line[3..].chars().next().is_none_or(char::is_whitespace)
}

/// Returns whether the line is a prompt, a warning, or a log line such as `W0302 10:00:00.000000 ...`.
pub fn is_noise(line: &str) -> bool {
    let is_log = matches!(line.as_bytes(), [b'I' | b'W' | b'E', a, b, c, d, b' ', ..] if [a, b, c, d].iter().all(|it| it.is_ascii_digit()));
    let is_prompt = || line.trim_end().ends_with(['$', '%', '#', '>']) || COMMANDS.iter().any(|it| line.contains(it));
    let may_be_prompt = || !(line.starts_with([' ', '\t']) || is_data(line) || is_document_marker(line));
    starts_with_any(line, NOISE) || is_log || may_be_prompt() && is_prompt()
}

fn is_data(line: &str) -> bool {
    let text = line.trim();
    let is_key = |key: &str| {
        key.starts_with(|first: char| first.is_ascii_lowercase())
            && key.trim_end().bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte))
    };
    let ends_word = |rest: &str| rest.is_empty() || rest.starts_with([' ', '\t']);
    // A bracket alone is not enough, because `[admin@bastion ~]$` is a prompt.
    let opens_list = |rest: &str| rest.trim_start().chars().next().is_none_or(|next| "{]".contains(next));
    text.starts_with(['{', '}', ']', ',', '"', '\'', '&', '!'])
        || text.strip_prefix('-').is_some_and(ends_word)
        || text.strip_prefix('[').is_some_and(opens_list)
        || text.split_once(':').is_some_and(|(key, rest)| is_key(key) && ends_word(rest))
}
