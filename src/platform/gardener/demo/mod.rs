//! Gardener's share of the demo: eight Shoots, each with its own story, and the controllers that move them.

mod garden;
mod gardenlet;
mod maintenance;
mod seed;
mod workers;

use chrono::TimeDelta;
use serde_json::json;

use crate::model::Time;
use crate::platform::world::{Simulation, World};
use gardenlet::Gardenlet;

/// How much of a run that began before the demo opened is played through, so that all its times fit together.
const MOST_REPLAYED: i64 = 120;

struct Story {
    project: &'static str,
    name: &'static str,
    version: &'static str,
    pools: &'static [PoolStory],
    sight: Sight,
    plot: Plot,
}

struct PoolStory {
    name: &'static str,
    size: u32,
    image: (&'static str, &'static str),
}

/// What the demo's user may read of a Shoot.
#[derive(Clone, Copy, PartialEq)]
enum Sight {
    Garden,
    Seed,
    Nodes,
}

#[derive(Clone, Copy, PartialEq)]
enum Plot {
    Quiet,
    Hibernated,
    /// Reconciles again and again, with nothing to roll out.
    Routine,
    Upgrade,
    /// An upgrade that runs out of quota, which has been raised by the time somebody retries.
    Quota,
    /// Every run fails, retried or not.
    Credentials,
}

impl Plot {
    /// How many seconds before the demo opens its run begins.
    fn head_start(self) -> Option<i64> {
        match self {
            Self::Quiet | Self::Hibernated => None,
            Self::Routine => Some(15),
            Self::Upgrade => Some(100),
            Self::Quota => Some(47 * 60),
            Self::Credentials => Some(190 * 60),
        }
    }
}

const fn pool(name: &'static str, size: u32) -> PoolStory {
    PoolStory { name, size, image: ("gardenlinux", "1877.4.0") }
}

const fn story(project: &'static str, name: &'static str, version: &'static str, plot: Plot) -> Story {
    Story { project, name, version, pools: &const { [pool("main", 3)] }, sight: Sight::Garden, plot }
}

static STORIES: &[Story] = &[
    Story {
        pools: &[pool("web", 24), pool("cache", 12)],
        sight: Sight::Nodes,
        ..story("shop", "storefront", "1.32.7", Plot::Upgrade)
    },
    Story { pools: &[pool("main", 6)], sight: Sight::Nodes, ..story("shop", "invoicing", "1.32.7", Plot::Quota) },
    // Auto-update has a patch and an image for it.
    Story {
        pools: &[PoolStory { image: ("gardenlinux", "1877.2.0"), ..pool("main", 4) }],
        sight: Sight::Seed,
        ..story("shop", "loyalty", "1.32.5", Plot::Quiet)
    },
    story("data", "lakehouse", "1.33.2", Plot::Credentials),
    // Its version is about to expire.
    story("data", "dashboards", "1.31.11", Plot::Quiet),
    // Its version has expired, but the next minor is too new for one pool's image.
    Story {
        pools: &[pool("main", 3), PoolStory { image: ("ubuntu", "22.4.0"), ..pool("gpu", 2) }],
        ..story("data", "training", "1.30.14", Plot::Quiet)
    },
    story("dev", "playground", "1.33.2", Plot::Hibernated),
    story("dev", "tooling", "1.33.2", Plot::Routine),
];

pub fn populate(world: &mut World, now: Time) -> Vec<Box<dyn Simulation>> {
    let profile = world.put(garden::SOURCE, garden::profile(now));
    let mut simulations: Vec<Box<dyn Simulation>> = Vec::new();
    for (story, hours_to_window) in STORIES.iter().zip(3..) {
        let shoot = world.put(garden::SOURCE, garden::shoot(story, now, now + TimeDelta::hours(hours_to_window)));
        let mut gardenlet = Gardenlet::new(story, shoot.clone(), profile.clone(), world, now);
        if let Some(seconds) = story.plot.head_start() {
            if matches!(story.plot, Plot::Upgrade | Plot::Quota) {
                world.edit(&shoot, |shoot| shoot["spec"]["kubernetes"]["version"] = json!("1.33.2"));
            }
            for second in 0..seconds.min(MOST_REPLAYED) {
                gardenlet.step(world, now - TimeDelta::seconds(seconds - second));
            }
        }
        simulations.push(Box::new(gardenlet));
    }
    simulations
}
