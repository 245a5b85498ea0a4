//! Tests that files which are cut off, malformed or too large are always reported.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[test]
fn a_file_ends_at_its_first_error_which_is_named_with_its_line() {
    let plain = list(&[VERSION, NODE]);
    let [version, node] = values();
    let after = |damage: &str| format!("{NODE}---\n{damage}");
    let cut_json = json_list()[..json_list().find("worker-0").unwrap()].to_owned();
    let twice = node.to_string().replace("true", "true,\"unschedulable\":false");
    for (case, text, line, want, kept) in [
        ("a list without its end", plain[..plain.find("  spec:").unwrap()].to_owned(), 17, "is cut off", 1),
        ("an object without its kind", after("apiVersion: v1\n"), 8, "or no `kind`", 1),
        ("no name", after("apiVersion: v1\nkind: Node\n"), 8, "has no `metadata.name`", 1),
        ("a comma after the last field", json_list().replace("\"List\"", "\"List\","), 35, "trailing comma", 2),
        ("a comma after the last item", format!("[{version},\n]"), 2, "a comma too many", 1),
        ("a misspelled kind", after(&NODE.replace("Node", "node")), 8, "is misspelled", 1),
        ("a repeated key", format!("{NODE}  unschedulable: false\n---\n{VERSION}"), 7, "a key comes twice", 0),
        ("a repeated key in JSON", format!("{version}\n{twice}"), 2, "a key comes twice", 1),
        ("one bad item", list(&[NODE, "a: b: c", VERSION]), 9, "is malformed", 1),
        ("JSON that ends early", cut_json.clone(), 27, "is cut off", 1),
        ("the same with a space before each colon", cut_json.replace("\":", "\" :"), 27, "is cut off", 1),
        ("one bad line of JSON", format!("{}\n{version}\n", &node.to_string()[..20]), 1, "is malformed", 0),
        ("kubectl's error", format!("Error from server (Forbidden): nodes\n{VERSION}"), 1, "is incomplete", 1),
        ("one page", plain.replace("resourceVersion: \"\"", "continue: abc"), 1, "is incomplete", 2),
        ("zeros from a crash", format!("{NODE}---\n{VERSION}\0\0\0"), 19, "is malformed", 1),
    ] {
        let input = read(text);
        let message = input.source.message.clone().unwrap();
        assert!(message.starts_with(&format!("dump, line {line}: ")) && message.contains(want), "{case}: {message}");
        assert_eq!((input.source.partial, decoded(&input).len()), (true, kept), "{case}");
    }
}

#[test]
fn yaml_that_ends_in_the_middle_of_a_line_gives_a_warning() {
    let is_warned = |text: &str| read(text).source.warnings.iter().any(|it| it.contains("ends without a line break"));
    let whole = format!("{VERSION}---\n{POOL}");
    for (case, text) in [
        ("a key without its value", &VERSION[..VERSION.find("\n  conditions").unwrap()]),
        (
            "a half-written item",
            &format!("kind: List\napiVersion: v1\nitems:\n{}- apiVersion: v1\n  kind: No", items(&[VERSION])),
        ),
        ("a pool that ends before its status", whole.trim_end_matches("ue\n")),
        ("a whole file", whole.trim_end()),
    ] {
        assert!(is_warned(text), "{case}");
    }
    assert!(!is_warned(&whole));
    assert_eq!((read(&whole).source.partial, decoded(&read(&whole)).len()), (false, 2));
}

#[test]
fn a_cut_at_any_byte_of_kubectls_output_is_noticed() {
    let yaml = list(&[VERSION, NODE]);
    let archive = tar(&[("a.yaml", VERSION.as_bytes()), ("b.yaml", NODE.as_bytes())]);
    for whole in [yaml.as_bytes(), json_list().as_bytes(), &gzip(yaml.as_bytes()), &archive, &gzip(&archive)] {
        let want = decoded(&read(whole));
        for length in 0..whole.len() {
            let Ok(inputs) = read_bytes("dump", &whole[..length]) else { continue };
            assert!(inputs[0].source.partial || decoded(&inputs[0]) == want, "{length} of {}", whole.len());
        }
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let aliases =
        (0..12).map(|level| format!("k{}: &a{} [{}]\n", level + 1, level + 1, format!("*a{level}, ").repeat(9)));
    let bomb = format!("k0: &a0 {}\n{}", "x".repeat(1000), aliases.collect::<String>());
    let mut huge = tar::Header::new_gnu();
    huge.set_path("big.log").unwrap();
    huge.set_size(1 << 40);
    huge.set_cksum();
    for (bytes, want) in [
        (bomb.into_bytes(), "64 MiB for what aliases expand to"),
        (format!("a: {}", "[".repeat(100_000)).into_bytes(), "128 levels"),
        (format!("{{\"a\": {}", "[".repeat(100_000)).into_bytes(), "128 levels"),
        (vec![b' '; 33 << 20], "32 MiB for one object"),
        (huge.as_bytes().to_vec(), "65536 MiB for an unpacked archive"),
    ] {
        let source = read(bytes).source;
        assert!(source.partial && source.warnings[0].contains(want), "{want}: {:?}", source.warnings);
    }
}

#[test]
fn what_holds_no_objects_is_an_error_with_the_command_that_makes_some() {
    for (text, want) in [
        ("$ kubectl get nodes\nNAME    STATUS\nworker-0   Ready\n", "table"),
        ("Name:         worker-0\nLabels:       a=b\n  zone: a\n", "description"),
        ("", "no Kubernetes objects"),
        ("replicas: 3\n", "no Kubernetes objects"),
        ("\x7fELF\0\0", "no Kubernetes objects"),
    ] {
        let error = read_bytes("dump", text.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(want) && error.contains("-o yaml"), "{error}");
    }
}

#[test]
fn no_message_quotes_the_file() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\ndata:\n";
    for rest in [
        "  hunter2: a\n  hunter2: b\n",
        "  a: \"hunter2",
        "  a: *hunter2\n",
        "  a: b\n hunter2\n",
        "---\n{\"a\": hunter2}",
    ] {
        let source = read(format!("{secret}{rest}")).source;
        assert!(source.partial && !format!("{source:?}").contains("hunter2"), "{source:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_line_of_noise_loses_no_object_in_silence(is_json: bool, at: prop::sample::Index, noise in "[-{}\\[\\]:,\"'&*!|>#%? a\t]{1,6}") {
        let whole = if is_json { json_list() } else { list(&[VERSION, NODE]) };
        let mut lines: Vec<_> = whole.lines().collect();
        lines.insert(at.index(lines.len()), &noise);
        if let Ok(inputs) = read_bytes("dump", (lines.join("\n") + "\n").as_bytes()) {
            prop_assert!(inputs[0].source.partial || decoded(&inputs[0]).len() == 2);
        }
    }
}
