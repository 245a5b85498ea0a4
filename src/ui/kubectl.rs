//! Builds the kubectl command and the verdict that the user can copy. Both must be safe to paste into a shell.

use super::subject::Subject;
use crate::model::Cluster;

/// Returns a shell-quoted command that describes the object that holds the cluster back.
pub fn command(cluster: &Cluster, has_context: bool) -> String {
    let Subject { source, object } = Subject::of_cluster(cluster);
    let resource = format!("{}.{}", object.kind.to_lowercase(), object.group());
    let mut words = vec!["kubectl"];
    if has_context {
        words.extend(["--context", &source]);
    }
    words.extend(object.namespace.iter().flat_map(|namespace| ["-n", namespace]));
    words.extend(["describe", resource.trim_end_matches('.')]);
    if object.name.starts_with('-') {
        words.push("--");
    }
    words.push(&object.name);
    words.into_iter().map(quoted).collect::<Vec<_>>().join(" ")
}

fn is_plain(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./:@".contains(&byte))
}

fn quoted(word: &str) -> String {
    if is_plain(word) && !word.is_empty() { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// Returns the verdict as shell comments followed by the command, for a chat, a ticket or a shell.
pub fn with_verdict(cluster: &Cluster, has_context: bool) -> String {
    let stale = cluster.stale_since.map(|since| format!(", no data since {since}")).unwrap_or_default();
    let title = format!("{} in {}: {}{stale}", cluster.id, cluster.id.source, cluster.status());
    let texts = cluster.why().into_iter().flat_map(|why| [why.message.as_str(), why.advice.as_str()]);
    let comments = [title.as_str()].into_iter().chain(texts).filter(|text| !text.is_empty()).map(comment);
    comments.chain([command(cluster, has_context)]).collect::<Vec<_>>().join("\n")
}

/// Quotes the text, because interactive zsh has no comments by default and would run a cluster's message.
fn comment(text: &str) -> String {
    if text.split([' ', ',']).all(is_plain) {
        format!("# {text}")
    } else {
        format!("# '{}'", text.replace('\'', "’"))
    }
}
