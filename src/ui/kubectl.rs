//! The kubectl command for a cluster, and the verdict that is copied with it. Both may end up in a shell.

use crate::model::{Cluster, ObjectRef, Pool};

/// The pool's object if it lies beside the cluster's, else the cluster's: one elsewhere may be on another server.
pub fn nearest_object<'a>(cluster: &'a Cluster, pool: Option<&'a Pool>) -> &'a ObjectRef {
    let of_pool = pool.and_then(|pool| pool.object.as_ref());
    of_pool.filter(|object| object.namespace == cluster.object.namespace).unwrap_or(&cluster.object)
}

/// Shows what holds the cluster back. Every name in it is quoted for a shell.
pub fn command(cluster: &Cluster, has_context: bool) -> String {
    let object = nearest_object(cluster, cluster.slowest_pool());
    let resource = format!("{}.{}", object.kind.to_lowercase(), object.group());
    let mut words = vec!["kubectl"];
    words.extend(has_context.then_some(["--context", &cluster.id.source]).into_iter().flatten());
    words.extend(object.namespace.iter().flat_map(|namespace| ["-n", namespace]));
    words.extend(["describe", resource.trim_end_matches('.')]);
    words.extend(object.name.starts_with('-').then_some("--"));
    words.push(&object.name);
    words.into_iter().map(quoted).collect::<Vec<_>>().join(" ")
}

fn is_plain(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./:@".contains(&byte))
}

fn quoted(word: &str) -> String {
    if is_plain(word) && !word.is_empty() { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// For a chat or a ticket. All but the command is a comment, so the whole can be pasted into a shell too.
pub fn with_verdict(cluster: &Cluster, has_context: bool) -> String {
    let stale = cluster.stale_since.map(|since| format!(", no data since {since}")).unwrap_or_default();
    let title = format!("{} in {}: {}{stale}", cluster.id, cluster.id.source, cluster.status());
    let said = cluster.why().into_iter().flat_map(|why| [why.message.as_str(), why.advice.as_str()]);
    let comments = [title.as_str()].into_iter().chain(said).filter(|text| !text.is_empty()).map(comment);
    comments.chain([command(cluster, has_context)]).collect::<Vec<_>>().join("\n")
}

/// At its prompt zsh knows no comments unless it is told to, and would run whatever a cluster's message holds.
fn comment(text: &str) -> String {
    if text.split([' ', ',']).all(is_plain) {
        format!("# {text}")
    } else {
        format!("# '{}'", text.replace('\'', "’"))
    }
}
