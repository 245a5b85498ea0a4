//! `fleetwatch doctor`: whether each context can be reached, as whom, what it has, and the RBAC that it lacks.

use std::collections::BTreeMap;
use std::io::{self, Write};

use futures::StreamExt;
use serde::Serialize;
use serde_json::json;

use super::{Exit, Invocation, Stop};
use crate::model::{Text, span};
use crate::source::Server;
use crate::source::live::{self, Access, Checkup, Context};
use crate::store::{Kind, Need};

const SCHEMA_VERSION: u32 = 1;
const RBAC: &str = "rbac.authorization.k8s.io";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The form of the report; rbac prints only the manifests, for kubectl apply
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Rbac,
}

#[derive(Debug, Serialize)]
struct Report {
    name: Text,
    server: Text,
    user: Text,
    reachable: bool,
    error: Option<Text>,
    #[serde(flatten)]
    checkup: Checkup,
    rbac: String,
}

pub async fn run(invocation: &Invocation, args: &Args) -> anyhow::Result<Exit> {
    let offline = &invocation.options.offline;
    if offline.demo || offline.at.is_some() || !offline.from.is_empty() {
        return Err(Stop(Exit::WrongCall, "doctor checks servers; leave out --demo, --from and --at".into()).into());
    }
    let contexts = live::connect(&invocation.live_options())?;
    if args.output == Format::Rbac && contexts.len() > 1 {
        return Err(Stop(Exit::WrongCall, "-o rbac is for one server; name it with --context".into()).into());
    }
    let checks: Vec<_> = contexts.iter().map(|context| check(invocation, context)).collect();
    let mut checks = futures::stream::iter(checks).buffered(32);
    let mut reports = Vec::new();
    while let Some(report) = checks.next().await {
        match (args.output, &report.error) {
            (Format::Text, _) => print(&report, &mut io::stdout().lock())?,
            (Format::Rbac, None) => write!(io::stdout(), "{}", report.rbac)?,
            (Format::Rbac, Some(error)) => {
                return Err(Stop(Exit::CannotTell, format!("{}: {error}", report.name)).into());
            }
            (Format::Json, _) => {}
        }
        reports.push(report);
    }
    if args.output == Format::Json {
        writeln!(io::stdout(), "{:#}", json!({"schemaVersion": SCHEMA_VERSION, "contexts": reports}))?;
    }
    let is_blind = |access: &Access| access.kind.need != Need::Detail && access.missing_verbs.contains(&"list");
    let is_sound = |report: &Report| {
        report.reachable && !report.checkup.has_outage && !report.checkup.resources.iter().any(is_blind)
    };
    Ok(if args.output == Format::Rbac || reports.iter().all(is_sound) { Exit::Done } else { Exit::CannotTell })
}

async fn check(invocation: &Invocation, context: &Context) -> Report {
    let deadline = invocation.options.deadline;
    let is_read_only = invocation.is_read_only(&context.name());
    let verbs = |kind: &Kind| -> &'static [&'static str] {
        if is_read_only || actions(kind).is_none() {
            &["get", "list", "watch"]
        } else {
            &["get", "list", "watch", "patch"]
        }
    };
    let (checkup, error) =
        match tokio::time::timeout(deadline.to_std().unwrap_or_default(), context.checkup(verbs)).await {
            Ok(Ok(checkup)) => (checkup, None),
            Ok(Err(fault)) => (Checkup::default(), Some(fault.to_string().into())),
            Err(_) => (Checkup::default(), Some(format!("no answer within {}", span(deadline)).into())),
        };
    let (name, server, user) = (context.name(), context.address(), context.user());
    Report { name, server, user, reachable: error.is_none(), error, rbac: rbac(&checkup), checkup }
}

/// What the right to patch a kind adds.
fn actions(kind: &Kind) -> Option<&'static str> {
    Some(match (kind.group, kind.name) {
        ("core.gardener.cloud", "Shoot") => "maintain, retry and reconcile",
        ("cluster.x-k8s.io", "Cluster") => "releasing a deferred pool or a scheduled upgrade; pause and resume",
        ("cluster.x-k8s.io", "MachineDeployment") | ("controlplane.cluster.x-k8s.io", _) => "rolling or pausing a pool",
        ("cluster.x-k8s.io", "Machine") => "remediating a machine",
        ("machineconfiguration.openshift.io", "MachineConfigPool") => "pausing and resuming a pool",
        ("upgrade.managed.openshift.io", "UpgradeConfig") => "starting a scheduled upgrade now",
        _ => return None,
    })
}

fn print(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let Report { name, server, user, checkup, .. } = report;
    writeln!(out, "{name}")?;
    let mut line = |label: &str, text: &str| writeln!(out, "  {label:<10} {text}");
    let version = checkup.kubernetes_version.as_ref().map(|version| format!(", Kubernetes {version}"));
    line("server", &format!("{server}{}", version.unwrap_or_default()))?;
    line("user", user)?;
    if let Some(error) = &report.error {
        line("error", error)?;
        return writeln!(out);
    }
    let platforms: Vec<_> = checkup.platforms.iter().map(|platform| platform.as_str()).collect();
    line("platforms", &if platforms.is_empty() { "none".to_owned() } else { platforms.join(", ") })?;
    let mut apis: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for access in checkup.resources.iter().filter(|access| !access.group.is_empty()) {
        let resources = apis.entry(format!("{}/{}", access.group, access.version)).or_default();
        resources.extend((!resources.contains(&access.resource.as_str())).then_some(access.resource.as_str()));
    }
    apis.iter().try_for_each(|(api, resources)| line("api", &format!("{api}: {}", resources.join(", "))))?;
    checkup.warnings.iter().try_for_each(|warning| line("warning", warning))?;
    for access in &checkup.resources {
        let scope = access.namespace.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
        let resource = format!("{}.{}", access.resource, access.group);
        let title = format!("{}{scope}", resource.trim_end_matches('.'));
        let (writes, reads): (Vec<&str>, Vec<&str>) = access.missing_verbs.iter().partition(|verb| **verb == "patch");
        let (label, gain) = match (reads.contains(&"list"), access.kind.need) {
            (true, Need::Detail) => ("optional", access.kind.purpose),
            (true, _) => ("MISSING", access.kind.purpose),
            _ if reads.contains(&"watch") => ("optional", "changes as they happen, in place of repeated lists"),
            _ => ("optional", "looking at one object in full"),
        };
        if !reads.is_empty() {
            line(label, &format!("{} {title}, for {gain}", reads.join(", ")))?;
        }
        if let Some(gain) = actions(access.kind).filter(|_| !writes.is_empty()) {
            line("optional", &format!("patch {title}, for {gain}"))?;
        }
    }
    if report.rbac.is_empty() {
        line("rights", "none is missing")?;
    } else {
        writeln!(out, "\n  This would grant them (-o rbac prints it alone):\n")?;
        report.rbac.lines().try_for_each(|text| writeln!(out, "    {text}"))?;
    }
    writeln!(out)
}

/// Reading and writing are separate roles, so that an administrator can grant the one without the other.
fn rbac(checkup: &Checkup) -> String {
    let mut roles: BTreeMap<(bool, Option<&Text>), Vec<String>> = BTreeMap::new();
    for access in &checkup.resources {
        for is_write in [false, true] {
            let verbs: Vec<_> = access.missing_verbs.iter().filter(|verb| (**verb == "patch") == is_write).collect();
            let names = access.name.as_ref().map(|name| format!(", resourceNames: {}", json!([name])));
            let (groups, resources) = (json!([access.group]), json!([access.resource]));
            let rule = format!(
                "- {{apiGroups: {groups}, resources: {resources}{}, verbs: {}}}\n",
                names.unwrap_or_default(),
                json!(verbs)
            );
            if !verbs.is_empty() {
                let rules = roles.entry((is_write, access.namespace.as_ref())).or_default();
                rules.extend((!rules.contains(&rule)).then_some(rule));
            }
        }
    }
    let subject = checkup.subject.as_deref().unwrap_or("USER");
    // A name of its own, so that applying this takes nothing from another user, or from an earlier grant.
    let role = |((is_write, namespace), rules): (&(bool, Option<&Text>), &Vec<String>)| {
        let (kind, rules) = (if namespace.is_some() { "Role" } else { "ClusterRole" }, rules.concat());
        let mark = std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, (subject, &rules)) & 0xffff_ffff;
        let name = format!("fleetwatch-{}-{mark:08x}", if *is_write { "write" } else { "read" });
        let place = namespace.map(|name| format!(", namespace: {}", json!(name))).unwrap_or_default();
        let head =
            |kind: &str| format!("---\napiVersion: {RBAC}/v1\nkind: {kind}\nmetadata: {{name: {name}{place}}}\n");
        format!(
            "{}rules:\n{rules}{}roleRef: {{apiGroup: {RBAC}, kind: {kind}, name: {name}}}\n\
             subjects: [{{apiGroup: {RBAC}, kind: User, name: {}}}]\n",
            head(kind),
            head(&format!("{kind}Binding")),
            json!(subject),
        )
    };
    roles.iter().map(role).collect()
}
