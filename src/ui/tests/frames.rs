//! Compares each view with its recorded text at two sizes. `INSTA_UPDATE=always cargo test` records them again.

use super::Screen;

#[test]
fn every_view_looks_as_recorded() {
    for (name, keys) in [
        ("fleet", "j j"),
        ("cluster", "j j enter"),
        ("pools", "p"),
        ("timeline", "t"),
        ("maintenance", "w"),
        ("versions", "v"),
        ("sources", "6"),
        ("actions", "space space r DRY-RUN 2 enter"),
        ("describe", "/docs enter d"),
        ("help", "?"),
        ("retry", "r DRY-RUN"),
        ("bulk", "space space space r DRY-RUN"),
    ] {
        for (width, height) in [(80, 24), (160, 45)] {
            let (before, after) = keys.split_once("DRY-RUN").unwrap_or((keys, ""));
            let frame = Screen::new(width, height).press(before).dry_run().press(after).text();
            insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
                insta::assert_snapshot!(format!("{name}-{width}x{height}"), frame);
            });
        }
    }
}
