//! Tests the time zone, typed times, and opening a timeline entry as it was.

use std::sync::Arc;

use super::{Screen, fleet};
use crate::model::{Change, Cluster, ClusterEvent, Entry, State, Time, TimelineEvent};
use crate::ui::{Job, Msg, Options};

/// Shows the timeline, whose only entry is `event` of the cluster `search`, ten minutes ago.
fn timeline(event: TimelineEvent) -> (Screen, Cluster) {
    let mut screen = Screen::of(fleet::snapshot(), Options { has_history: true, ..Options::default() }, 160, 45);
    let cluster = screen.named("search");
    let change = Change::of(&cluster.id, Entry::new(fleet::ago(10), "Cluster/search", event, "it happened"));
    screen.change_fleet(|snapshot| snapshot.recent = [change].into_iter().collect()).press("t");
    (screen, cluster)
}

/// Answers the latest request to the history with this cluster, and returns the time that was asked for.
fn answer(screen: &mut Screen, cluster: Cluster, taken_at: Option<Time>) -> Time {
    let Some(&Job::Past(job_id, at)) = screen.jobs().next_back() else { panic!("the history was not asked") };
    let mut past = fleet::snapshot();
    past.insert(Arc::new(cluster));
    past.taken_at = taken_at.unwrap_or(at);
    screen.send(Msg::Past(job_id, Ok(Arc::new(past))));
    at
}

#[test]
fn enter_opens_the_cluster_as_it_was_and_escape_returns_to_the_present() {
    let (mut screen, cluster) = timeline(TimelineEvent::State(State::Hibernated));
    let at = answer(screen.press("enter"), Cluster { state: State::Hibernated, ..cluster }, None);
    assert_eq!(at, fleet::ago(10));
    assert_eq!(screen.app.detail.as_ref().unwrap().cluster.state, State::Hibernated);
    screen.shows(&["THE PAST"]).press("esc").lacks("THE PAST").shows(&["search", "it happened"]);
}

#[test]
fn a_removed_cluster_is_opened_as_it_last_was() {
    let (mut screen, cluster) = timeline(TimelineEvent::Cluster(ClusterEvent::Removed));
    screen.change_fleet(|snapshot| drop(snapshot.remove(&cluster.id))).press("enter");
    assert_eq!((fleet::ago(10) - answer(&mut screen, cluster, None)).num_seconds(), 1);
    assert_eq!(screen.app.detail.unwrap().cluster.id.name, "search");
}

#[test]
fn an_entry_from_before_the_history_is_not_shown_with_a_later_state() {
    let (mut screen, cluster) = timeline(TimelineEvent::State(State::Failed));
    answer(screen.press("enter"), cluster, Some(fleet::ago(5)));
    screen.shows(&["The history has no record"]).lacks("THE PAST");
}

#[test]
fn the_screen_shows_and_reads_times_in_the_chosen_zone() {
    let options = Options { zone: "JST-9".to_owned().try_into().unwrap(), ..Options::default() };
    let mut screen = Screen::of(fleet::snapshot(), options, 160, 45);
    screen.shows(&["23:32 JST"]).press("t").lacks("UTC").press(":at space 23:22 enter");
    let cluster = screen.named("search");
    assert_eq!(answer(&mut screen, cluster, None).to_string(), "2026-03-02T14:22:00Z");
}
