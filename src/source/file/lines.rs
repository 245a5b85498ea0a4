//! What a line is, judged by its beginning: data, or what a terminal and kubectl put around it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Line {
    /// Also a comment.
    Blank,
    /// `---` or `...`.
    Marker,
    /// A prompt, a warning or a Markdown fence.
    Chatter,
    KubectlError,
    /// The head of a table, or of `kubectl describe`.
    Table,
    Data,
    Other,
}

const CHATTER: &[&str] =
    &["Warning:", "warning:", "WARNING:", "No resources found", "```", "%", "$", "> ", "PS ", "+ ", "❯", "➜", "\x1b"];
const KUBECTL_ERRORS: &[&str] =
    &["Error from server", "error: ", "Error: ", "Unable to connect", "The connection to the server"];
const COMMANDS: &[&str] = &["kubectl ", "kubectl.exe ", "oc get ", "k get "];

impl Line {
    pub fn of(bytes: &[u8]) -> Self {
        let line = String::from_utf8_lossy(bytes);
        let text = line.trim_start();
        let starts_with = |heads: &[&str]| heads.iter().any(|head| line.starts_with(head));
        let first_word = text.split_ascii_whitespace().next().unwrap_or_default();
        if text.is_empty() || text.starts_with('#') {
            Self::Blank
        } else if starts_with(&["---", "..."]) && first_word.len() == 3 {
            Self::Marker
        } else if starts_with(CHATTER) || is_log(first_word) {
            Self::Chatter
        } else if starts_with(KUBECTL_ERRORS) {
            Self::KubectlError
        } else if starts_with(&["NAME ", "NAME\t", "NAMESPACE ", "LAST SEEN ", "Name:  "]) || line == "NAME" {
            Self::Table
        } else if opens_data(text, first_word) {
            Self::Data
        } else if line == text && (text.ends_with(['$', '%', '#', '>']) || COMMANDS.iter().any(|it| text.contains(it)))
        {
            Self::Chatter
        } else {
            Self::Other
        }
    }
}

/// As in `W0302 10:00:00.000000`.
fn is_log(word: &str) -> bool {
    word.len() == 5 && word.starts_with(['I', 'W', 'E']) && word.bytes().skip(1).all(|byte| byte.is_ascii_digit())
}

fn opens_data(text: &str, first_word: &str) -> bool {
    let is_key = |key: &str| {
        key.starts_with(|first: char| first.is_ascii_lowercase())
            && key.trim_end().bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte))
    };
    // `[admin@bastion ~]$` is a prompt.
    let opens_list = |rest: &str| rest.trim_start().chars().next().is_none_or(|next| "{]".contains(next));
    first_word == "-"
        || text.starts_with(['{', '"', '\'', '&', '!'])
        || text.strip_prefix('[').is_some_and(opens_list)
        || text
            .split_once(':')
            .is_some_and(|(key, rest)| is_key(key) && (rest.is_empty() || rest.starts_with([' ', '\t'])))
}

/// Whether reading can start again here after a fault: at a document, or an item of kubectl's list.
pub fn is_fresh_start(line: &[u8]) -> bool {
    [&b"---"[..], b"- ", b"  - apiVersion:", b"apiVersion:", b"{"].iter().any(|head| line.starts_with(head))
}

/// JSON, as opposed to YAML in braces such as `kubectl -o kyaml` writes.
pub fn opens_json(ahead: &[u8]) -> bool {
    let mut marks = ahead.iter().filter(|byte| !byte.is_ascii_whitespace());
    matches!(
        (marks.next(), marks.next(), marks.next()),
        (Some(b'{'), Some(b'"' | b'}') | None, _)
            | (Some(b'['), Some(b'{'), Some(b'"' | b'}') | None)
            | (Some(b'['), Some(b']') | None, _)
    )
}
