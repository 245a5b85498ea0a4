//! Predicts what Gardener refuses or warns of in the next upgrade.

use super::codes::{MAINTENANCE_PRECONDITIONS, MANUAL_UPDATE_PENDING, RECONCILIATION_IGNORED};
use crate::model::{Advice, Cluster, Code, Level, Rank, Text, Version};
use crate::platform::preflight::is_requested;
use crate::platform::wording::with_detail;
use crate::platform::{Preflight, Upgrade};

pub const GOAL_NOT_OFFERED: Code = Code {
    name: "goal-not-offered",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "not offered",
    meaning: "Gardener: the Shoot's cloud profile does not offer the goal.",
    advice: Advice::Act("Choose a version that the profile offers, or ask the garden's operators to add this one."),
};

pub const CONVERSION_WEBHOOKS: Code = Code {
    name: "conversion-webhooks",
    level: Level::Warning,
    rank: Rank::Note,
    cause: "conversion webhook",
    meaning: "Gardener: a CRD has several stored versions and a conversion webhook, which can break a reconciliation.",
    advice: Advice::Act("Migrate the CRD's objects to its current stored version."),
};

pub fn preflight(cluster: &Cluster, Upgrade { from, goal }: Upgrade) -> Preflight {
    let mut preflight = Preflight::default()
        .with_reasons(cluster, &[&RECONCILIATION_IGNORED, &MANUAL_UPDATE_PENDING], Level::Blocker)
        .with_reasons(cluster, &[&MAINTENANCE_PRECONDITIONS], Level::Warning);
    if let Some(constraint) = cluster.conditions.get("CRDsWithProblematicConversionWebhooks").filter(|it| it.is_false())
    {
        let summary = "a conversion webhook puts the upgrade at risk";
        let finding = CONVERSION_WEBHOOKS.because(with_detail(summary, constraint.message()));
        preflight.findings.push(finding.summarized(summary));
    }
    // A goal that skips a minor is refused on every platform.
    if is_requested(cluster, goal) || goal.minor.saturating_sub(from.minor) > 1 {
        return preflight;
    }
    match cluster.maintenance.as_ref().and_then(|maintenance| maintenance.offered.as_ref()) {
        None => preflight.not_checked = Some("its cloud profile is not in view".into()),
        Some(offered) if offered.iter().filter_map(|it| Version::parse(it)).any(|it| goal.admits(&it)) => {}
        Some(offered) => {
            let summary = format!("the cloud profile does not offer {goal}");
            let others = offered.iter().map(Text::as_str).collect::<Vec<_>>().join(", ");
            let others = if others.is_empty() { "no later version" } else { &others };
            preflight
                .findings
                .push(GOAL_NOT_OFFERED.because(format!("{summary}; it offers {others}")).summarized(summary));
        }
    }
    preflight
}
