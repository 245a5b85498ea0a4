//! What a command says of the sources that it could not read whole.

use super::{Exit, print_stderr};
use crate::model::{Snapshot, Source, SourceState};

/// Warns on stderr, and gives the exit code of a command that printed the rest.
pub fn report_sources(snapshot: &Snapshot) -> Exit {
    for warning in snapshot.sources.iter().flat_map(warnings) {
        print_stderr(format_args!("warning: {warning}"));
    }
    if snapshot.sources.iter().any(|source| source.state == SourceState::Forbidden) {
        print_stderr("`fleetwatch doctor` prints the rights that are missing.");
    }
    if snapshot.sources.iter().all(Source::is_complete) { Exit::Done } else { Exit::CannotTell }
}

/// `eu is stale (connection refused)`.
pub fn describe_problem(source: &Source) -> String {
    let state = if source.partial && !source.is_lost() { "incomplete" } else { source.state.as_str() };
    let cause = source.message.as_ref().map(|message| format!(" ({message})")).unwrap_or_default();
    format!("{} is {state}{cause}", source.name)
}

fn warnings(source: &Source) -> Vec<String> {
    // Where no cluster may be listed, each further kind only says so again.
    if source.state == SourceState::Forbidden {
        return vec![format!("{}: {}", source.name, source.message.as_deref().unwrap_or("forbidden"))];
    }
    let is_message_a_warning = source.message.as_ref().is_some_and(|message| source.warnings.contains(message));
    let has_problem = source.is_lost() || !source.is_complete() && !is_message_a_warning;
    // The message of a server that has none of the kinds says which were sought.
    let is_bare = source.state == SourceState::Live && source.platforms.is_empty();
    let skips_message = source.message.is_some() && (has_problem || !is_bare && !is_message_a_warning);
    let named = |note: &str| match source.state {
        // A file's warnings begin with its path.
        SourceState::File if note.starts_with(source.name.as_str()) => note.to_owned(),
        _ => format!("{}: {note}", source.name),
    };
    let notes = source.notes().skip(skips_message.into()).map(named);
    has_problem.then(|| describe_problem(source)).into_iter().chain(notes).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::PlatformName;

    #[test]
    fn each_fault_of_a_source_is_told_once() {
        use SourceState::{File, Forbidden, Live, Stale};
        for (state, partial, message, notes, want) in [
            (Forbidden, true, "no a", "no a,no b,no b", &["eu: no a"][..]),
            (Live, true, "no a", "no a,no b,no b", &["eu: no a", "eu: no b"]),
            (Stale, true, "no a", "no a,no b", &["eu is stale (no a)", "eu: no b"]),
            (File, true, "cut off", "eu/x: bad", &["eu is incomplete (cut off)", "eu/x: bad"]),
            (File, false, "judged at noon", "", &[]),
        ] {
            let source = Source {
                name: "eu".into(),
                state,
                partial,
                message: Some(message.into()),
                warnings: notes.split_terminator(',').map(Into::into).collect(),
                platforms: vec![PlatformName::default()],
                ..Source::default()
            };
            assert_eq!(warnings(&source), want);
        }
    }
}
