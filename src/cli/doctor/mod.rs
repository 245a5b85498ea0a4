//! `fleetwatch doctor` checks whether each context is reachable, as which user, what it serves and which rights it
//! lacks.

mod rbac;

use std::collections::BTreeMap;
use std::io::{self, Write};

use futures::StreamExt;
use serde::Serialize;
use serde_json::json;

use self::rbac::Grant;
use super::exit::{Exit, ExitError, usage};
use super::output::{self, print_stderr};
use crate::model::{Text, format_duration};
use crate::session::{Input, Settings};
use crate::source::Server;
use crate::source::live::{self, AccessReport, Context, ResourceAccess};
use crate::store::{Kind, Need};

const SCHEMA_VERSION: u32 = 1;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The form of the report. For kubectl apply, rbac prints the roles that are missing to watch, and rbac-write those to act too
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Rbac,
    RbacWrite,
}

#[derive(Debug, Serialize)]
struct ContextReport {
    name: Text,
    server: Text,
    user: Text,
    reachable: bool,
    error: Option<Text>,
    #[serde(flatten)]
    rights: AccessReport,
    rbac: String,
}

pub async fn run(settings: &Settings, args: &Args) -> anyhow::Result<Exit> {
    if settings.input != Input::Live {
        anyhow::bail!(usage("doctor checks servers; leave out --demo, --from and --at"));
    }
    let contexts = live::connect(&settings.live_options())?;
    let is_rbac = matches!(args.output, Format::Rbac | Format::RbacWrite);
    if is_rbac && contexts.len() > 1 {
        anyhow::bail!(usage("RBAC is for one server; name it with --context"));
    }
    let read_only = settings.read_only_reasons(&contexts);
    if let Some(why) = read_only.values().next().filter(|_| args.output == Format::RbacWrite) {
        anyhow::bail!(usage(format!("{why}; it needs only -o rbac")));
    }
    let checks: Vec<_> =
        contexts.iter().map(|context| check(settings, context, read_only.contains_key(&context.name()))).collect();
    let mut checks = futures::stream::iter(checks).buffered(32);
    let (mut reports, mut out) = (Vec::new(), output::stdout());
    while let Some(report) = checks.next().await {
        match (args.output, &report.error) {
            (Format::Text, _) => print(&report, &mut out)?,
            (Format::Rbac, None) => {
                write!(out, "{}", rbac::manifests(&report.rights, Grant::Read))?;
                if !rbac::manifests(&report.rights, Grant::Write).is_empty() {
                    print_stderr("This grants no write. To allow actions too, use -o rbac-write.");
                }
            }
            (Format::RbacWrite, None) => write!(out, "{}", report.rbac)?,
            (Format::Rbac | Format::RbacWrite, Some(error)) => {
                return Err(ExitError(Exit::CannotTell, format!("{}: {error}", report.name)).into());
            }
            (Format::Json, _) => {}
        }
        out.flush()?;
        reports.push(report);
    }
    if args.output == Format::Json {
        writeln!(out, "{:#}", json!({"schemaVersion": SCHEMA_VERSION, "contexts": reports}))?;
        out.flush()?;
    }
    let cannot_list = |access: &ResourceAccess| access.need != Need::Detail && access.missing_verbs.contains(&"list");
    let is_usable = |report: &ContextReport| {
        report.reachable && !report.rights.has_outage && !report.rights.resources.iter().any(cannot_list)
    };
    Ok(if is_rbac || reports.iter().all(is_usable) { Exit::Done } else { Exit::CannotTell })
}

async fn check(settings: &Settings, context: &Context, is_read_only: bool) -> ContextReport {
    let deadline = settings.deadline;
    let verbs = |kind: &Kind| -> &'static [&'static str] {
        let needs_patch = !is_read_only && actions_needing_patch(kind).is_some();
        if needs_patch { &["get", "list", "watch", "patch"] } else { &["get", "list", "watch"] }
    };
    let (rights, error) =
        match tokio::time::timeout(deadline.to_std().unwrap_or_default(), context.access_report(verbs)).await {
            Ok(Ok(rights)) => (rights, None),
            Ok(Err(error)) => (AccessReport::default(), Some(error.to_string().into())),
            Err(_) => (AccessReport::default(), Some(format!("no answer within {}", format_duration(deadline)).into())),
        };
    let (name, server, user) = (context.name(), context.address(), context.user());
    let rbac = [Grant::Read, Grant::Write].map(|grant| rbac::manifests(&rights, grant)).concat();
    ContextReport { name, server, user, reachable: error.is_none(), error, rights, rbac }
}

/// Describes the actions that need the right to patch this kind.
fn actions_needing_patch(kind: &Kind) -> Option<&'static str> {
    Some(kind.patched_for).filter(|gain| !gain.is_empty())
}

fn print(report: &ContextReport, out: &mut impl Write) -> io::Result<()> {
    let ContextReport { name, server, user, rights, .. } = report;
    writeln!(out, "{name}")?;
    let mut line = |label: &str, text: &str| writeln!(out, "  {label:<10} {text}");
    let version = rights.kubernetes_version.as_ref().map(|version| format!(", Kubernetes {version}"));
    line("server", &format!("{server}{}", version.unwrap_or_default()))?;
    line("user", user)?;
    if let Some(error) = &report.error {
        line("error", error)?;
        return writeln!(out);
    }
    let platforms: Vec<_> = rights.platforms.iter().map(|platform| platform.as_str()).collect();
    line("platforms", &if platforms.is_empty() { "none".to_owned() } else { platforms.join(", ") })?;
    let mut apis: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for access in rights.resources.iter().filter(|access| !access.group.is_empty()) {
        let resources = apis.entry(format!("{}/{}", access.group, access.version)).or_default();
        if !resources.contains(&access.resource.as_str()) {
            resources.push(&access.resource);
        }
    }
    apis.iter().try_for_each(|(api, resources)| line("api", &format!("{api}: {}", resources.join(", "))))?;
    rights.warnings.iter().try_for_each(|warning| line("warning", warning))?;
    for access in &rights.resources {
        let scope = access.namespace.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
        let resource = format!("{}.{}", access.resource, access.group);
        let title = format!("{}{scope}", resource.trim_end_matches('.'));
        let (writes, reads): (Vec<&str>, Vec<&str>) =
            access.missing_verbs.iter().partition(|verb| Grant::of(verb) == Grant::Write);
        let (label, gain) = match (reads.contains(&"list") || access.is_url(), access.need) {
            (true, Need::Detail) => ("optional", access.kind.purpose),
            (true, _) => ("MISSING", access.kind.purpose),
            _ if reads.contains(&"watch") => ("optional", "changes as they happen, in place of repeated lists"),
            _ => ("optional", "looking at one object in full"),
        };
        if !reads.is_empty() {
            line(label, &format!("{} {title}, for {gain}", reads.join(", ")))?;
        }
        if let Some(gain) = actions_needing_patch(access.kind).filter(|_| !writes.is_empty()) {
            line("optional", &format!("patch {title}, for {gain}"))?;
        }
    }
    if report.rbac.is_empty() {
        line("rights", "none is missing")?;
    } else if rbac::manifests(rights, Grant::Read).is_empty() {
        line("rights", "none is missing to watch")?;
    }
    for (grant, lead) in [
        (Grant::Read, "This grants the rights to watch (-o rbac prints it alone)"),
        (Grant::Write, "This grants the rights to act (-o rbac-write adds it)"),
    ] {
        let manifests = rbac::manifests(rights, grant);
        if !manifests.is_empty() {
            writeln!(out, "\n  {lead}:\n")?;
            manifests.lines().try_for_each(|text| writeln!(out, "    {text}"))?;
        }
    }
    writeln!(out)
}
