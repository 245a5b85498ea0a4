//! Tests which server and which cluster a record belongs to.

use super::*;
use crate::history::UpgradeOutcome;

fn context(name: &str, server: &str) -> Source {
    Source { name: name.into(), server: Some(server.into()), ..source(SourceState::Live) }
}

fn through(context: &Source, mut cluster: Cluster) -> Cluster {
    cluster.id.source = context.name.clone();
    cluster
}

/// A run of five seconds that finds one cluster through a context.
fn visit(file: &File, second: i64, context: &Source, cluster: Cluster) {
    let mut process = file.process(second, LARGE_LIMITS);
    process.list(second, context.clone(), &[through(context, cluster)]);
    process.quit(second + 5);
}

fn history_of(file: &File, context: &Source) -> History {
    History { path: file.path(), contexts: vec![context.clone()] }
}

fn names(snapshot: &Snapshot) -> Vec<String> {
    let mut names: Vec<_> = snapshot.clusters().iter().map(|it| format!("{}: {}", it.id.source, it.id.name)).collect();
    names.sort();
    names
}

fn recreated(done: Option<u32>) -> Cluster {
    let mut cluster = cluster("pay", done);
    cluster.object.uid = "another".into();
    cluster
}

#[test]
fn two_servers_with_one_context_name_are_two_sources() {
    let (file, one, other) = (File::new(), context("default", "https://a"), context("default", "https://b"));
    visit(&file, 10, &one, cluster("pay", Some(3)));
    assert_eq!(names(&history_of(&file, &other).snapshot_at(at(12)).unwrap()), ["default (https://a): pay"]);
    visit(&file, 20, &other, cluster("web", None));
    visit(&file, 30, &one, cluster("pay", Some(20)));
    assert_eq!(file.rows("changes"), 0);
    assert_eq!(file.period(40).upgrades[0].1.began, Some(at(10)), "the running upgrade was kept");

    let seen_from = |context| names(&history_of(&file, context).snapshot_at(at(40)).unwrap());
    assert_eq!(seen_from(&one), ["default (https://b): web", "default: pay"]);
    assert_eq!(seen_from(&other), ["default (https://a): pay", "default: web"]);
    let restored = history_of(&file, &other).restore(at(40)).unwrap().clusters;
    assert_eq!(restored.iter().map(|cluster| cluster.id.name.as_str()).collect::<Vec<_>>(), ["web"]);
}

#[test]
fn a_source_keeps_its_history_when_its_context_is_renamed_or_its_server_moves() {
    for later in [context("europe", "https://eu"), context("eu", "https://127.0.0.1:40001")] {
        let file = File::new();
        file.watch(10, &[cluster("pay", Some(3))]).quit(15);
        let mut process = file.process(20, LARGE_LIMITS);
        process.list(20, Source { state: SourceState::Unreachable, ..later.clone() }, &[]);
        process.list(21, later.clone(), &[through(&later, cluster("pay", Some(20)))]);
        process.quit(25);
        let period = history_of(&file, &later).between((at(0), at(25)), Ok).unwrap();
        let [(id, upgrade)] = &period.upgrades[..] else { panic!("one upgrade") };
        assert_eq!((&id.source, upgrade.began, file.rows("sources")), (&later.name, Some(at(10)), 1));
    }
}

#[test]
fn a_plain_cluster_that_moves_to_another_context_is_not_removed() {
    for (first, second, first_uid) in [("a", "b", "uid"), ("b", "a", "uid"), ("a", "b", "https://eu")] {
        let contexts = [first, second].map(|name| context(name, "https://eu"));
        let plain = |context: &Source, uid: &str| {
            let mut cluster = through(context, cluster("pay", None));
            (cluster.id.namespace, cluster.id.name, cluster.object.uid) = (None, context.name.clone(), uid.into());
            cluster
        };
        let (file, before) = (File::new(), plain(&contexts[0], first_uid));
        let mut process = file.process(10, LARGE_LIMITS);
        let sources = Some(contexts.clone().into());
        process.send(10, Update { sources, ..update(std::slice::from_ref(&before)) });
        process.send(11, Update { removed: vec![before.id], ..update(&[plain(&contexts[1], "uid")]) });
        process.quit(15);
        let snapshot = history_of(&file, &contexts[1]).snapshot_at(at(12)).unwrap();
        assert_eq!(names(&snapshot), [format!("{second}: {second}")]);
        assert_eq!((file.rows("changes"), file.rows("clusters")), (0, 1), "{first} to {second}");
    }
}

#[test]
fn a_renamed_context_reads_its_history_before_it_has_recorded_any() {
    let file = File::new();
    file.watch(10, &[cluster("pay", None)]).quit(15);
    let history = history_of(&file, &context("europe", "https://eu"));
    assert_eq!(names(&history.snapshot_at(at(12)).unwrap()), ["europe: pay"]);
    assert_eq!(history.restore(at(20)).unwrap().clusters[0].id.source, "europe");
}

#[test]
fn a_cluster_that_moves_between_two_contexts_of_one_server_is_not_removed() {
    let (file, admin, viewer) = (File::new(), context("admin", "https://eu"), context("viewer", "https://eu"));
    let (first, second) = (through(&admin, cluster("pay", Some(3))), through(&viewer, cluster("pay", Some(3))));
    let mut process = file.process(10, LARGE_LIMITS);
    process.send(10, Update { sources: Some([admin, viewer].into()), ..update(std::slice::from_ref(&first)) });
    process.send(20, Update { removed: vec![first.id], ..update(&[second]) });
    assert_eq!((file.rows("frames"), file.rows("changes"), file.rows("upgrades WHERE ended ISNULL")), (1, 0, 1));
}

#[test]
fn a_cluster_that_is_recreated_unseen_is_a_removal_and_an_addition() {
    for (before, want) in [(None, &[][..]), (Some(3), &[UpgradeOutcome::Removed])] {
        let file = File::new();
        file.watch(10, &[cluster("pay", before)]).quit(15);
        file.watch(20, &[recreated(Some(20))]).quit(25);
        assert_eq!(file.summary(25), "15 lost, 20 live, 20 removed, 20 added");
        let outcomes: Vec<_> = file.period(25).upgrades.iter().map(|(_, upgrade)| upgrade.outcome()).collect();
        assert_eq!(outcomes, want);
    }
}

#[test]
fn a_recreation_is_stored_once_however_the_processes_learn_of_it() {
    let file = File::new();
    let [mut one, mut lagging] = [(); 2].map(|()| file.watch(0, &[cluster("pay", None)]));
    let (removed, added) = (change(10, "State", "removed", ""), change(10, "State", "added", ""));
    one.send(10, Update { changes: vec![added.clone()], ..update(&[recreated(None)]) });
    lagging.see(10, Cluster { state: State::Deleting, ..cluster("pay", None) });
    lagging.send(11, Update { changes: vec![removed], removed: vec![recreated(None).id], ..Update::default() });
    lagging.send(12, Update { changes: vec![added], ..update(&[recreated(None)]) });
    assert_eq!((file.summary(12).as_str(), file.rows("frames")), ("10 removed, 10 added", 3));
}

#[test]
fn a_cluster_that_is_its_server_survives_a_new_name_and_an_unreadable_uid() {
    let whole_server = |name: &str, uid: &str| {
        let mut cluster = cluster(name, None);
        (cluster.id.namespace, cluster.object.uid) = (None, uid.into());
        cluster
    };
    let file = File::new();
    visit(&file, 10, &context("eu", "https://eu"), whole_server("eu", "7f3a"));
    visit(&file, 20, &context("europe", "https://eu"), whole_server("europe", "7f3a"));
    visit(&file, 30, &context("europe", "https://eu"), whole_server("europe", "https://eu"));
    assert_eq!((file.rows("clusters"), file.rows("changes")), (1, 0));
}
