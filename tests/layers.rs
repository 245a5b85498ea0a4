//! Checks that each layer imports only what `docs/architecture.md` allows.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// Crates whose I/O belongs to one layer and must not spread to others.
const GUARDED_CRATES: &[&str] = &["kube", "ratatui", "rusqlite"];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Reads each layer, and the names in its last column, from the page's table.
fn allowed() -> BTreeMap<String, BTreeSet<String>> {
    let page = fs::read_to_string(root().join("docs/architecture.md")).expect("the page");
    let row = |line: &str| {
        let (layer, rest) = line.strip_prefix("| `src/")?.split_once("/`")?;
        let imports = rest.trim_end_matches('|').rsplit('|').next()?;
        Some((layer.to_owned(), imports.split('`').skip(1).step_by(2).map(str::to_owned).collect()))
    };
    page.lines().filter_map(row).collect()
}

/// Reads the code below `folder`, without its tests and comments.
fn code(folder: &Path) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(folder).expect("a folder").map(|entry| entry.expect("an entry").path());
    let is_test = |path: &PathBuf| {
        path.file_stem().is_some_and(|stem| ["tests", "testing", "manual"].iter().any(|name| stem == *name))
    };
    let read = |path: PathBuf| {
        if path.is_dir() {
            return code(&path);
        }
        let text = if path.extension().is_some_and(|end| end == "rs") {
            fs::read_to_string(&path).expect("text")
        } else {
            String::new()
        };
        let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default();
        let lines: Vec<_> = product.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        let text = lines.join("\n").replace(&root_prefix(&path), "crate::");
        vec![(path, text)]
    };
    paths.filter(|path| !is_test(path)).flat_map(read).collect()
}

/// Returns the `super::super::` that means `crate::` in this file.
fn root_prefix(file: &Path) -> String {
    let below = file.strip_prefix(root().join("src")).expect("a file of the product");
    "super::".repeat(below.iter().filter(|part| *part != "mod.rs").count())
}

/// Returns the first segment of each path after `prefix`, and every word of a `{...}` list after it.
fn names_after<'a>(text: &'a str, prefix: &str) -> BTreeSet<&'a str> {
    let words = |text: &'a str| text.split(|character: char| !character.is_alphanumeric() && character != '_');
    let path = |rest: &'a str| rest.strip_prefix('{').map_or(words(rest).next(), |list| list.split(';').next());
    text.split(prefix).skip(1).filter_map(path).flat_map(words).collect()
}

/// Returns the layers and guarded crates that `text` names in a path.
fn imports<'a>(text: &str, layers: impl Iterator<Item = &'a str>) -> BTreeSet<&'a str> {
    let ours = names_after(text, "crate::");
    let theirs = GUARDED_CRATES.iter().copied().filter(|name| text.contains(&format!("{name}::")));
    layers.filter(|layer| ours.contains(*layer)).chain(theirs).collect()
}

#[test]
fn each_layer_imports_only_what_the_page_allows() {
    let allowed = allowed();
    let folders =
        fs::read_dir(root().join("src")).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    for folder in folders {
        let layer = folder.file_name().unwrap().to_str().unwrap();
        let may = allowed.get(layer).unwrap_or_else(|| panic!("the page lacks {layer}"));
        for (path, text) in code(&folder) {
            for import in imports(&text, allowed.keys().map(String::as_str)) {
                assert!(import == layer || may.contains(import), "{} imports {import}", path.display());
            }
        }
    }
}

#[test]
fn imports_are_found_in_every_form() {
    let text =
        "use crate::{engine, export::Format};\nlet x = crate::ui::run(kube::Client); let store = crate::model::X;";
    let layers = ["engine", "export", "model", "store", "ui"];
    assert_eq!(imports(text, layers.into_iter()), ["engine", "export", "kube", "model", "ui"].into());
    for (file, way) in [("src/ui/mod.rs", "super::"), ("src/ui/view/fleet.rs", "super::super::super::")] {
        assert_eq!(root_prefix(&root().join(file)), way);
    }
}

#[test]
fn only_the_model_and_the_platforms_name_a_platform() {
    let names =
        ["ClusterApi", "GiantSwarm", "Gardener", "OpenShift", "Kubernetes"].map(|name| format!("PlatformName::{name}"));
    for layer in allowed().keys().filter(|layer| !["model", "platform"].contains(&layer.as_str())) {
        for (path, text) in code(&root().join("src").join(layer)) {
            assert!(!names.iter().any(|name| text.contains(name)), "{} names a platform", path.display());
        }
    }
}

#[test]
fn only_action_sends_a_patch() {
    for (layer, _) in allowed().iter().filter(|(layer, may)| *layer != "action" && may.contains("source")) {
        for (path, text) in code(&root().join("src").join(layer)) {
            assert!(!text.contains(".patch("), "{} sends a patch", path.display());
        }
    }
}

/// This follows `super::name`. A name that a parent module re-exports counts as the parent's.
#[test]
fn sibling_modules_have_no_import_cycle() {
    let mut edges = BTreeSet::new();
    for (path, text) in code(&root().join("src")) {
        let module = if path.ends_with("mod.rs") { path.parent().unwrap().to_owned() } else { path.with_extension("") };
        for name in names_after(&text.replace("super::super::", ""), "super::") {
            edges.insert((module.clone(), module.with_file_name(name)));
        }
    }
    // An edge can be in a cycle only if another edge leads to it and another one leads on from it.
    loop {
        let (importers, imported): (BTreeSet<_>, BTreeSet<_>) = edges.iter().cloned().unzip();
        let before = edges.len();
        edges.retain(|(from, to)| from != to && imported.contains(from) && importers.contains(to));
        if edges.len() == before {
            break;
        }
    }
    assert!(edges.is_empty(), "these imports form a cycle: {edges:#?}");
}
