//! The text of a preview, for the screen and for commands. Text that all clusters share appears once.

use std::collections::HashMap;

use super::{Preview, Text};

/// The parts of a preview, in the order in which they are shown.
#[derive(Debug, Default)]
pub struct PreviewText {
    /// The effects that all clusters share.
    pub effects: Vec<String>,
    /// What cannot be undone or should be fixed first, and the server's own warnings.
    pub warnings: Vec<String>,
    /// The effects on only some of the clusters. They come after the warnings, since the list can be long.
    pub own_effects: Vec<String>,
    /// One line for each cluster.
    pub clusters: Vec<String>,
    pub servers: Vec<String>,
    /// The changes, without the tests that are sent before them.
    pub patches: Vec<String>,
}

impl PreviewText {
    pub fn of(previews: &[&Preview]) -> Self {
        let has_one_source = previews.windows(2).all(|pair| pair[0].cluster.source == pair[1].cluster.source);
        let name = |preview: &Preview| match &preview.cluster {
            id if has_one_source => id.to_string(),
            id => format!("{id} ({})", id.source),
        };
        // Splits texts into those that all clusters have and the others, which are prefixed with their clusters.
        let split = |texts_of: &dyn Fn(&Preview) -> Vec<String>| {
            let (mut order, mut holders) = (Vec::new(), HashMap::<String, Vec<usize>>::new());
            for (index, preview) in previews.iter().enumerate() {
                for text in texts_of(preview) {
                    let holders = holders.entry(text.clone()).or_default();
                    if holders.is_empty() {
                        order.push(text);
                    }
                    if holders.last() != Some(&index) {
                        holders.push(index);
                    }
                }
            }
            let (shared, own): (Vec<_>, Vec<_>) =
                order.into_iter().partition(|text| holders[text].len() == previews.len());
            let with_names = |text: String| {
                let names: Vec<_> = holders[&text].iter().map(|index| name(previews[*index])).collect();
                format!("{}: {text}", names.join(", "))
            };
            [shared, own.into_iter().map(with_names).collect()]
        };
        let [effects, own_effects] = split(&|preview| preview.plan.effects.iter().map(Text::to_string).collect());
        let warnings =
            |preview: &Preview| preview.plan.warnings.iter().chain(&preview.notes).map(Text::to_string).collect();
        let line = |preview: &&Preview| {
            // The summary of a single cluster is the preview's headline.
            let summary = if previews.len() > 1 { format!(": {}", preview.plan.summary) } else { String::new() };
            format!("{}{summary} ({})", name(preview), preview.plan.target.object.title())
        };
        Self {
            effects,
            warnings: split(&warnings).concat(),
            own_effects,
            clusters: previews.iter().map(line).collect(),
            servers: split(&|it| vec![format!("{}, context {}, as {}", it.server, it.cluster.source, it.user)])
                .concat(),
            patches: split(&|preview| vec![patch(preview)]).concat(),
        }
    }
}

/// The patch on one line, with spaces so that it can be wrapped.
fn patch(preview: &Preview) -> String {
    format!("{:#}", preview.plan.patch.to_value()).lines().map(str::trim_start).collect::<Vec<_>>().join(" ")
}
