//! Tests the HTML hand-over in Chromium.

use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use crate::support::Sandbox;

/// A script that replaces the page with measurements of how the browser rendered it.
const PROBE: &str = "<script>
const all = selector => [...document.querySelectorAll(selector)], width = element => element.getBoundingClientRect().width;
const found = {
  tags: [...new Set(all('main *, header *').map(element => element.localName))].sort().join(' '),
  bars: all('.bar').map(bar => Math.round(100 * width(bar.firstChild) / width(bar))),
  lanes: all('.lane').map(lane => [...lane.children].filter(width).map(mark => mark.className)),
  overflows: document.documentElement.scrollWidth > innerWidth,
  loaded: performance.getEntriesByType('resource').length,
  showsMarkup: document.body.innerText.includes('<img src=x onerror=document.title=1>'),
  title: document.title,
};
document.documentElement.textContent = 'FOUND' + JSON.stringify(found) + 'FOUND';
</script>";

pub fn the_page_is_drawn_and_markup_stays_text() {
    let mut sandbox = Sandbox::default();
    let saved = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/snapshot-markup.json");
    let page = sandbox.run(&["--from", saved, "snapshot", "-o", "html"]).stdout;
    // Without its policy the page runs the probe, and would run any script that was not escaped.
    assert!(page.contains("default-src 'none'"));
    let path = sandbox.write("page.html", &(page.replace("Content-Security-Policy", "none") + PROBE));
    let is_root = path.metadata().is_ok_and(|file| file.uid() == 0);
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                 --disable-component-update --disable-sync --user-data-dir=profile --dump-dom";
    let url = format!("file://{}", path.display());
    sandbox.program = "chromium".into();
    for size in ["--window-size=1280,900", "--window-size=500,900"] {
        let arguments: Vec<_> = flags.split(' ').chain(is_root.then_some("--no-sandbox")).chain([size, &url]).collect();
        let dom = sandbox.run(&arguments).exits(0).stdout;
        let found: Value = serde_json::from_str(dom.split("FOUND").nth(1).expect("the probe ran")).expect("JSON");
        let want = json!({
            "tags": "article b div h1 h2 h3 i p section small span table tbody td th tr",
            "bars": [100, 25, 0],
            "lanes": [["upgrading", "stalled", "unseen", "machine", "action"]],
            "overflows": false,
            "loaded": 0,
            "showsMarkup": true,
            "title": "Fleet hand-over, 2026-03-02 10:00 UTC",
        });
        assert_eq!(found, want, "{size}");
    }
}
