use SourceState::{Forbidden, Live, Stale, Syncing, Unreachable};

use super::*;
use crate::platform;
use crate::source::live::discovery::Served;
use crate::store::ListKey;

fn list_key(need: Need, phase: Phase, was_listed: bool) -> Standing {
    let kind = platform::kinds().iter().find(|kind| kind.need == need).unwrap();
    let served = Served { api_version: "a/v1".into(), kind: "A".into(), plural: "as".into(), namespaced: true };
    let target =
        Target { list_key: ListKey::new(kind, "a", "A"), served: Some(served), label_selector: "", fallback: None };
    Standing { target, phase, version: was_listed.then(String::new), is_narrowed: false }
}

fn narrowed(need: Need) -> Standing {
    let mut standing = Standing { is_narrowed: true, ..list_key(need, Phase::Current, true) };
    standing.target.list_key.namespace = "mine".into();
    standing
}

#[test]
fn a_source_is_live_and_whole_only_if_all_that_verdicts_rest_on_is_current() {
    let hidden = |is_forbidden| Phase::Hidden { why: "no".into(), is_forbidden };
    let behind = || Phase::Behind("410".into());
    let root = || list_key(Need::Root, Phase::Current, true);
    let machines = |phase, was_listed| list_key(Need::Verdict, phase, was_listed);
    for (case, lists, want) in [
        ("all current", vec![root(), machines(Phase::Current, true)], (Live, false)),
        ("polled", vec![root(), machines(Phase::Polled("no watch".into()), true)], (Live, false)),
        ("a watch broke", vec![root(), machines(behind(), true)], (Stale, true)),
        ("a new kind is being listed", vec![root(), machines(Phase::Listing, false)], (Live, true)),
        ("machines forbidden", vec![root(), machines(hidden(true), false)], (Live, true)),
        ("a detail forbidden", vec![root(), list_key(Need::Detail, hidden(true), false)], (Live, false)),
        ("a detail's watch broke", vec![root(), list_key(Need::Detail, behind(), true)], (Live, false)),
        ("one of two roots fails", vec![root(), list_key(Need::Root, hidden(false), true)], (Live, true)),
        ("rights revoked", vec![list_key(Need::Root, hidden(true), true)], (Forbidden, true)),
        ("the only root fails", vec![list_key(Need::Root, hidden(false), true)], (Stale, true)),
        ("the only root never answered", vec![list_key(Need::Root, hidden(false), false)], (Unreachable, true)),
        ("all in one namespace", vec![narrowed(Need::Root), narrowed(Need::Verdict)], (Live, false)),
        ("only machines in one namespace", vec![root(), narrowed(Need::Verdict)], (Live, true)),
    ] {
        let lists: Vec<_> = lists.iter().collect();
        let health = judge(&lists, None);
        assert_eq!((health.state, health.partial), want, "{case}");
        assert_eq!(judge(&lists, Some(Syncing)).state, Syncing, "{case}");
    }
}
