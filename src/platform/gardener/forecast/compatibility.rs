//! Checks whether a version of a machine image is compatible with a pool.

use crate::model::{Text, Version};
use crate::platform::gardener::Constraint;
use crate::platform::gardener::objects::{Capabilities, Cri, OfferedVersion, Profile, WorkerPool};

const ARCHITECTURE: &str = "architecture";

pub struct ImageRequirements<'a> {
    pub profile: &'a Profile,
    pub pool: &'a WorkerPool,
    /// The capabilities of the pool's machine type.
    pub capabilities: &'a Capabilities,
    /// The pool's Kubernetes version before maintenance.
    pub kubelet: &'a str,
}

impl ImageRequirements<'_> {
    pub fn are_met_by(&self, image: &OfferedVersion) -> bool {
        self.has_architecture(image)
            && self.has_capabilities(image)
            && self.has_runtimes(image)
            && allows_kubelet(image, self.kubelet)
            && (!self.pool.is_in_place() || self.is_reachable_in_place(image))
    }

    fn has_architecture(&self, image: &OfferedVersion) -> bool {
        let mut offered: Vec<&Text> = if image.capability_flavors.is_empty() {
            let defined = self.profile.machine_capabilities.iter().filter(|defined| defined.name == ARCHITECTURE);
            defined.flat_map(|defined| &defined.values).collect()
        } else {
            image.capability_flavors.iter().filter_map(|flavor| flavor.get(ARCHITECTURE)).flatten().collect()
        };
        if offered.is_empty() {
            offered.extend(&image.architectures);
        }
        let wanted = self.pool.architecture();
        offered.iter().any(|offer| *offer == wanted) || offered.is_empty() && wanted == "amd64"
    }

    fn has_capabilities(&self, image: &OfferedVersion) -> bool {
        let suits = |flavor: &Capabilities| {
            self.profile.machine_capabilities.iter().all(|defined| {
                let offered = flavor.get(&defined.name).unwrap_or(&defined.values);
                let wanted = self.capabilities.get(&defined.name).unwrap_or(&defined.values);
                offered.iter().any(|value| wanted.contains(value))
            })
        };
        image.capability_flavors.is_empty() || image.capability_flavors.iter().any(suits)
    }

    fn has_runtimes(&self, image: &OfferedVersion) -> bool {
        image.cri.iter().any(|cri| cri.covers(&self.pool.cri))
            || image.cri.is_empty() && Cri::default().covers(&self.pool.cri)
    }

    fn is_reachable_in_place(&self, image: &OfferedVersion) -> bool {
        let current = &self.pool.machine.image.version;
        let least = Version::parse(&image.in_place_updates.min_version_for_update);
        let is_high_enough =
            least.zip(Version::parse(current)).is_some_and(|(least, ours)| least.core() <= ours.core());
        image.in_place_updates.supported && (image.version == *current || is_high_enough)
    }
}

/// A constraint that cannot be parsed allows no version.
pub fn allows_kubelet(image: &OfferedVersion, kubelet: &str) -> bool {
    let constraint = image.kubelet_version_constraint.non_empty();
    constraint.is_none_or(|text| text.parse::<Constraint>().is_ok_and(|constraint| constraint.allows(kubelet)))
}
