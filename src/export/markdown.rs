//! Renders the hand-over as Markdown, ready to paste into a ticket.

use std::fmt::{self, Write as _};
use std::io::{self, Write};

use super::handover::{self, Handover};
use crate::model::Cluster;
use crate::model::wording::when;

pub(super) fn write(report: &Handover, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "# Fleet hand-over, {}\n", report.taken())?;
    let totals: Vec<_> = report.totals.iter().map(|(word, count)| format!("{count} {word}")).collect();
    let totals = if totals.is_empty() { String::new() } else { format!(": **{}**", totals.join(", ")) };
    writeln!(out, "{}{totals}.", Escaped(&report.scope()))?;
    for sentence in &report.summary {
        writeln!(out, "\n{}", Escaped(sentence))?;
    }
    if let Some(caveat) = &report.caveat {
        writeln!(out, "\n> **{caveat}**")?;
    }
    writeln!(out, "\n## Blocked")?;
    if report.blocked.is_empty() {
        writeln!(out, "\nNothing is known to be blocked.")?;
    }
    for cluster in &report.blocked {
        blocked(report, cluster, out)?;
    }
    if !report.under_way.is_empty() {
        writeln!(out, "\n## Under way")?;
        let columns = ["Cluster", "State", "Version", "Machines done", "Slowest pool", "Expected end", "Why"];
        table(columns, report.under_way.iter().map(|cluster| under_way(report, cluster)), out)?;
    }
    for section in &report.sections {
        writeln!(out, "\n## {}", section.title)?;
        table(section.columns, section.rows.iter().cloned(), out)?;
        if let Some(remark) = &section.remark {
            writeln!(out, "\n{remark}")?;
        }
    }
    Ok(())
}

fn blocked(report: &Handover, cluster: &Cluster, out: &mut impl Write) -> io::Result<()> {
    let title = format!("{} ({}): {}", cluster.id, cluster.id.source, cluster.status());
    writeln!(out, "\n### {}\n\nVersion {}\n", Escaped(&title), Escaped(&report.facts(cluster)))?;
    for (label, text) in handover::explanation(cluster) {
        writeln!(out, "- **{label}:** {}", Escaped(text))?;
    }
    let pools = cluster.pools.iter().filter(|pool| pool.complete == Some(false));
    let rows = pools.map(|pool| {
        [pool.name.to_string(), cluster.pool_progress(pool).to_string(), handover::pool_note(cluster, pool).into()]
    });
    table(["Pool", "Machines done", "Why not complete"], rows, out)
}

fn under_way(report: &Handover, cluster: &Cluster) -> [String; 7] {
    let slowest = cluster.slowest_pool().map(|pool| format!("{} {}", pool.name, cluster.pool_progress(pool)));
    [
        format!("{} ({})", cluster.id, cluster.id.source),
        cluster.status(),
        cluster.versions().to_string(),
        cluster.progress().to_string(),
        slowest.unwrap_or_default(),
        cluster.eta.map(|eta| when(eta, report.now)).unwrap_or_default(),
        cluster.why().map(|why| why.message.to_string()).unwrap_or_default(),
    ]
}

/// Writes nothing if there are no rows.
fn table<const N: usize>(
    columns: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
    out: &mut impl Write,
) -> io::Result<()> {
    for (index, row) in rows.enumerate() {
        if index == 0 {
            writeln!(out, "\n| {} |\n|{}", columns.join(" | "), " --- |".repeat(N))?;
        }
        writeln!(out, "| {} |", row.map(|cell| Escaped(&cell).to_string()).join(" | "))?;
    }
    Ok(())
}

/// Displays text with Markdown syntax escaped. It must not begin a line, where digits and dashes start lists.
struct Escaped<'a>(&'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            // Some dialects do not accept a backslash escape for these.
            '<' => formatter.write_str("&lt;"),
            '>' => formatter.write_str("&gt;"),
            '&' => formatter.write_str("&amp;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' => write!(formatter, "\\{character}"),
            _ => formatter.write_char(character),
        })
    }
}
