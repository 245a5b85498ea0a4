//! Tests which object `y` and `K` open.

use super::{Screen, fleet};
use crate::model::{ObjectRef, Reason};
use crate::ui::{Effect, Job, Options, Origin};

fn held_by_a_budget(origin: Origin) -> Screen {
    let mut screen = Screen::of(fleet::snapshot(), Options { origin, ..Options::default() }, 160, 45);
    screen.change("pay", |cluster| {
        let budget = ObjectRef { kind: "PodDisruptionBudget".into(), name: "ledger".into(), ..ObjectRef::default() };
        cluster.reasons.insert(0, Reason::default().about_in(&"workload".into(), budget));
    });
    screen.press("/ pay enter");
    screen
}

#[test]
fn a_reasons_object_is_opened_in_its_own_source() {
    for way in ["", "enter"] {
        let mut screen = held_by_a_budget(Origin::Live);
        screen.press(way).press("K y");
        let [.., Effect::K9s(subject), Effect::Start(Job::Yaml { source, object, .. })] = &screen.effects[..] else {
            panic!("{:?}", screen.effects);
        };
        assert_eq!((source.as_str(), object.name.as_str()), ("workload", "ledger"), "{way}");
        assert_eq!((&subject.source, &subject.object), (source, object), "{way}");
    }
}

#[test]
fn k9s_is_not_started_without_a_context() {
    for origin in [Origin::Demo, Origin::Files] {
        let mut screen = held_by_a_budget(origin);
        assert!(screen.press("K").shows(&["k9s needs a kube context"]).effects.is_empty());
    }
}
