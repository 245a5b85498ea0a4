use SourceState::{Forbidden, Live, Stale, Syncing, Unreachable};

use super::*;
use crate::platform;
use crate::source::live::resources::ApiResource;
use crate::store::ListKey;

fn list(need: Need, phase: Phase, was_listed: bool) -> ListStatus {
    let kind = platform::kinds().iter().find(|kind| kind.need == need).unwrap();
    let resource = ApiResource { api_version: "a/v1".into(), kind: "A".into(), plural: "as".into(), namespaced: true };
    let target = WatchTarget {
        key: ListKey::new(kind, "a", "A"),
        resource: Some(resource),
        need,
        selectors: Vec::new(),
        fallback: None,
    };
    ListStatus { phase, version: was_listed.then(String::new), ..ListStatus::new(target, false) }
}

fn fallback(need: Need) -> ListStatus {
    let mut status = ListStatus { is_fallback: true, ..list(need, Phase::Current, true) };
    status.target.key.namespace = "mine".into();
    status
}

#[test]
fn a_source_is_live_and_complete_only_if_every_essential_list_is_current() {
    let failed = |forbidden| Phase::Failed(ListError { why: "no".into(), forbidden });
    let retrying = || Phase::Retrying("410".into());
    let root = || list(Need::Root, Phase::Current, true);
    let machines = |phase, was_listed| list(Need::Verdict, phase, was_listed);
    for (case, lists, want) in [
        ("all current", vec![root(), machines(Phase::Current, true)], (Live, false)),
        ("polled", vec![root(), machines(Phase::Polling("no watch".into()), true)], (Live, false)),
        ("a watch broke", vec![root(), machines(retrying(), true)], (Stale, true)),
        ("a new kind is being listed", vec![root(), machines(Phase::Listing, false)], (Live, true)),
        ("machines forbidden", vec![root(), machines(failed(true), false)], (Live, true)),
        ("a detail forbidden", vec![root(), list(Need::Detail, failed(true), false)], (Live, false)),
        ("a detail's watch broke", vec![root(), list(Need::Detail, retrying(), true)], (Live, false)),
        ("one of two roots fails", vec![root(), list(Need::Root, failed(false), true)], (Live, true)),
        ("rights revoked", vec![list(Need::Root, failed(true), true)], (Forbidden, true)),
        ("the only root fails", vec![list(Need::Root, failed(false), true)], (Stale, true)),
        ("the only root never answered", vec![list(Need::Root, failed(false), false)], (Unreachable, true)),
        ("all in one namespace", vec![fallback(Need::Root), fallback(Need::Verdict)], (Live, false)),
        ("only machines in one namespace", vec![root(), fallback(Need::Verdict)], (Live, true)),
    ] {
        let health = summarize(&lists, None);
        assert_eq!((health.state, health.partial), want, "{case}");
        assert_eq!(summarize(&lists, Some(Syncing)).state, Syncing, "{case}");
    }
}
