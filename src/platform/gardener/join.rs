//! Finds a Shoot's profile, seed objects and Nodes. Each step is an index lookup, so fleet size does not matter.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::kinds::{DEPLOYMENT, MACHINE, NAMESPACED_PROFILE, PROFILE, SET, SHOOT, SHOOT_INFO, WORKER};
use super::objects::{
    CloudProfile, Machine, MachineDeployment, MachineSet, NamespacedCloudProfile, Profile, Shoot, ShootInfo,
    WHOLE_SOURCE, Worker, namespaced_key, same_core,
};
use crate::model::{Reason, Text};
use crate::platform::node::{NODES, Node};
use crate::platform::server_version::{SERVER_VERSION, ServerVersion};
use crate::store::{Found, Kind, Objects, Resource, Root, SourceId, WHOLE_SERVER};

pub fn profile<'a>(shoot: &Shoot, objects: &Objects<'a>) -> Option<&'a Profile> {
    let reference = &shoot.spec.cloud_profile;
    if reference.kind == "NamespacedCloudProfile" && !reference.name.is_empty() {
        let key = namespaced_key(&shoot.metadata.namespace, &reference.name);
        return objects.list_partial::<NamespacedCloudProfile>(&NAMESPACED_PROFILE, &key).first()?.resource.merged();
    }
    let name = reference.name.non_empty().unwrap_or(&shoot.spec.cloud_profile_name);
    Some(&objects.list_partial::<CloudProfile>(&PROFILE, name).first()?.resource.spec)
}

pub fn own_nodes<'a>(shoot: &Shoot, objects: &Objects<'a>) -> Vec<Found<'a, Node>> {
    let finder = Finder::new(shoot, objects);
    finder.nodes(&finder.seed(&MACHINE), &finder.infos()).into_values().collect()
}

/// Returns the Shoots that the source's `shoot-info`, the Nodes' labels or their Machines point to.
pub fn possible_owners<'a>(nodes: &[Found<Node>], objects: &Objects<'a>) -> Option<Vec<Root<'a>>> {
    let infos = objects.list_partial::<ShootInfo>(&SHOOT_INFO, WHOLE_SOURCE);
    let nodes: Vec<_> = nodes.iter().filter(|node| node.worker_pool().is_some()).collect();
    let mut ids: BTreeSet<&str> = nodes.iter().flat_map(|node| node.technical_ids()).collect();
    for key in nodes.iter().flat_map(|node| [node.machine_name(), &node.spec.provider_id]) {
        let machines = objects.list_all_sources::<Machine>(&MACHINE, key).into_iter();
        ids.extend(machines.map(|machine| machine.resource.metadata.namespace.as_str()));
    }
    let shoots = |key: &str| objects.list_all_sources::<Shoot>(&SHOOT, key).into_iter();
    let named = infos.iter().flat_map(|info| shoots(&info.shoot_key()).filter(move |shoot| info.refers_to(shoot)));
    let owners = named.chain(ids.into_iter().flat_map(shoots)).map(|shoot| shoot.as_root());
    (!nodes.is_empty() || !infos.is_empty()).then(|| owners.collect())
}

/// The objects of a Shoot that are visible in its seed and in its own cluster.
#[derive(Default)]
pub struct RelatedObjects<'a> {
    /// The version that the control plane reports.
    pub seen_version: Option<Text>,
    pub worker: Option<&'a Worker>,
    /// The objects by pool name. This includes pools that were removed from the spec.
    pub pools: BTreeMap<Text, PoolObjects<'a>>,
    other_sources: OtherSources<'a>,
}

/// Maps an object's kind and name to its source, for objects that are not in the same source as the Shoot.
type OtherSources<'a> = FxHashMap<(&'a str, &'a str), &'a Text>;

#[derive(Default)]
pub struct PoolObjects<'a> {
    pub deployments: Vec<&'a MachineDeployment>,
    pub hosts: Vec<Host<'a>>,
}

/// One machine, as seen through its Machine, its Node or both.
#[derive(Clone, Copy, Default)]
pub struct Host<'a> {
    pub machine: Option<&'a Machine>,
    pub node: Option<&'a Node>,
    pub deployment: Option<&'a MachineDeployment>,
    pub set: Option<&'a MachineSet>,
}

type ByName<'a, R> = BTreeMap<&'a str, &'a R>;

impl<'a> RelatedObjects<'a> {
    pub fn find(shoot: &Shoot, objects: &Objects<'a>) -> Self {
        let finder = Finder::new(shoot, objects);
        let infos = finder.infos();
        let (deployments, sets) = (finder.seed(&DEPLOYMENT), finder.seed::<MachineSet>(&SET));
        let machines = finder.seed::<Machine>(&MACHINE);
        let mut related = Self {
            seen_version: finder.seen_version(&infos),
            worker: finder.seed(&WORKER).get(shoot.metadata.name.as_str()).copied(),
            ..Self::default()
        };

        let mut pool_of = FxHashMap::default();
        for (name, deployment) in &deployments {
            if let Some(pool) = pool_of_deployment(shoot, deployment) {
                related.pools.entry(pool.clone()).or_default().deployments.push(deployment);
                pool_of.insert(*name, pool);
            }
        }
        let nodes = finder.nodes(&machines, &infos).into_iter().map(|(name, node)| (name, node.resource));
        for mut host in pair(&machines, nodes.collect()) {
            let mut pool = None;
            if let Some(machine) = host.machine {
                host.deployment = deployments.get(machine.deployment_name()).copied();
                host.set = machine.metadata.owner("MachineSet").and_then(|name| sets.get(name.as_str())).copied();
                pool = pool_of.get(machine.deployment_name()).or(machine.spec.pool());
            }
            if let Some(pool) = pool.or(host.node.and_then(Node::worker_pool)) {
                related.pools.entry(pool.clone()).or_default().hosts.push(host);
            }
        }
        Self { other_sources: finder.other_sources.into_inner(), ..related }
    }

    /// Points the reason at an object in the seed or the shoot cluster, and records that object's source.
    pub fn about(&self, reason: Reason, object: &impl Resource) -> Reason {
        match self.other_sources.get(&(object.type_meta().1.as_str(), object.meta().name.as_str())) {
            Some(source) => reason.about_in(source, object.reference()),
            None => reason.about(object.reference()),
        }
    }

    pub fn hosts(&self) -> impl Iterator<Item = &Host<'a>> {
        self.pools.values().flat_map(|parts| &parts.hosts)
    }
}

/// Finds the pool by its label, or else from the name `ID-POOL[-zN]`. A pool's own name may also end in `-zN`.
fn pool_of_deployment(shoot: &Shoot, deployment: &MachineDeployment) -> Option<Text> {
    deployment.labelled_pool().cloned().or_else(|| {
        let whole = deployment.metadata.name.strip_prefix(shoot.status.technical_id.as_str())?.strip_prefix('-')?;
        let zoned = whole.rsplit_once("-z").and_then(|(pool, zone)| Some((pool, zone.parse::<usize>().ok()?)));
        let Some((short, zone)) = zoned else { return Some(whole.into()) };
        let has_zone = shoot.pools().iter().any(|pool| pool.name == short && (1..=pool.zones.len()).contains(&zone));
        let is_whole = !has_zone && shoot.pools().iter().any(|pool| pool.name == whole);
        Some(if is_whole { whole } else { short }.into())
    })
}

/// Pairs each Machine with its Node, and appends the Nodes without a Machine. All must belong to one Shoot.
fn pair<'a>(machines: &ByName<'a, Machine>, mut nodes: ByName<'a, Node>) -> Vec<Host<'a>> {
    let labelled: FxHashMap<&str, &str> = nodes.iter().map(|(name, node)| (node.machine_name(), *name)).collect();
    let by_label = |machine: &&'a Machine| {
        let node = labelled.get(machine.metadata.name.as_str()).and_then(|name| nodes.remove(name));
        Host { machine: Some(machine), node, ..Host::default() }
    };
    let mut hosts: Vec<_> = machines.values().map(by_label).collect();
    // Node names are reused, so a match of name and provider ID takes precedence over a match of the name alone.
    for rule in [is_same_host, |_: &Machine, _: &Node| true] {
        for host in &mut hosts {
            if let (Some(machine), None) = (host.machine, host.node)
                && nodes.get(machine.node_name()).is_some_and(|node| rule(machine, node))
            {
                host.node = nodes.remove(machine.node_name());
            }
        }
    }
    hosts.extend(nodes.into_values().map(|node| Host { node: Some(node), ..Host::default() }));
    hosts
}

fn is_same_host(machine: &Machine, node: &Node) -> bool {
    node.metadata.name == machine.node_name()
        && !node.spec.provider_id.is_empty()
        && node.spec.provider_id == machine.spec.provider_id
}

/// `Some(true)` assigns a Node to this Shoot, and `Some(false)` to another. `None` means that the rule does not apply.
type Ownership = Option<bool>;

struct Finder<'s, 'a> {
    shoot: &'s Shoot,
    objects: &'s Objects<'a>,
    /// The Shoot's technical ID, unless another Shoot has the same one.
    id: Option<&'s Text>,
    other_sources: RefCell<OtherSources<'a>>,
}

impl<'s, 'a> Finder<'s, 'a> {
    fn new(shoot: &'s Shoot, objects: &'s Objects<'a>) -> Self {
        let is_alone =
            |id: &&Text| objects.list_all_sources::<Shoot>(&SHOOT, id).iter().all(|other| shoot.is_same_as(other));
        Self {
            shoot,
            objects,
            id: shoot.status.technical_id.non_empty().filter(is_alone),
            other_sources: RefCell::default(),
        }
    }

    /// Records the source of an object that belongs to the Shoot.
    fn keep<R: Resource>(&self, found: Found<'a, R>) -> &'a R {
        let resource = found.resource;
        if let Some(source) = self.objects.other_source(found.source) {
            self.other_sources
                .borrow_mut()
                .insert((resource.type_meta().1.as_str(), resource.meta().name.as_str()), source);
        }
        resource
    }

    fn seed<R: Resource>(&self, kind: &'static Kind) -> ByName<'a, R> {
        let Some(id) = self.id else { return ByName::new() };
        let own =
            self.objects.list_all_sources::<R>(kind, id).into_iter().filter(|found| found.meta().namespace == *id);
        own.map(|found| (found.resource.meta().name.as_str(), self.keep(found))).collect()
    }

    fn infos(&self) -> Vec<Found<'a, ShootInfo>> {
        let names = self.shoot.index_keys();
        let found =
            names.iter().filter_map(Text::non_empty).flat_map(|key| self.objects.list_all_sources(&SHOOT_INFO, key));
        found.filter(|info| self.named_by(info) == Some(true)).collect()
    }

    /// If sources disagree, a version other than the target wins, so that the Shoot is never done too early.
    fn seen_version(&self, infos: &[Found<'a, ShootInfo>]) -> Option<Text> {
        let version = |info: &Found<ShootInfo>| {
            let served = self.objects.list_in::<ServerVersion>(info.source, &SERVER_VERSION, WHOLE_SERVER);
            let served = served.first().and_then(|served| served.git_version.as_version());
            served.or_else(|| info.data.kubernetes_version.as_version())
        };
        infos.iter().filter_map(version).min_by_key(|version| same_core(version, self.shoot.version()))
    }

    /// Collects every Node that any rule could assign to this Shoot, and lets the first rule that applies decide.
    fn nodes(
        &self,
        machines: &ByName<'a, Machine>,
        infos: &[Found<'a, ShootInfo>],
    ) -> BTreeMap<&'a str, Found<'a, Node>> {
        let of_machines = machines.values().flat_map(|machine| [&machine.metadata.name, &machine.spec.provider_id]);
        let keys = of_machines.chain(self.id).filter_map(Text::non_empty);
        let named = keys.flat_map(|key| self.objects.list_all_sources::<Node>(&NODES, key));
        let beside = infos.iter().flat_map(|info| {
            let is_alone = self.infos_in(info.source, WHOLE_SOURCE).len() == 1;
            self.objects.list_in(info.source, &NODES, if is_alone { WHOLE_SOURCE } else { info.path })
        });

        let mut owner_by_file = FxHashMap::default();
        let mut by_info = |source, file: &'a str| {
            *owner_by_file.entry((source, file)).or_insert_with(|| match self.infos_in(source, file)[..] {
                [only] => self.named_by(&only),
                _ => None,
            })
        };
        let mut nodes = BTreeMap::new();
        for node in named.chain(beside) {
            let name = node.resource.metadata.name.as_str();
            let mut ownership = || {
                self.by_machine(&node)
                    .or_else(|| by_info(node.source, node.path))
                    .or_else(|| self.by_technical_id(&node))
                    // A folder may hold several shoots' dumps, so a `shoot-info` in another file is the weakest sign.
                    .or_else(|| by_info(node.source, WHOLE_SOURCE))
            };
            if !nodes.contains_key(name) && ownership() == Some(true) {
                self.keep(node);
                nodes.insert(name, node);
            }
        }
        nodes
    }

    fn infos_in(&self, source: SourceId, file: &str) -> Vec<Found<'a, ShootInfo>> {
        self.objects.list_in(source, &SHOOT_INFO, file)
    }

    fn by_machine(&self, node: &Node) -> Ownership {
        let ownership = |key: &str, is_match: &dyn Fn(&Machine) -> bool| {
            let machines = self.objects.list_all_sources::<Machine>(&MACHINE, key);
            let mut namespaces = machines.iter().filter(|found| is_match(found)).map(|found| &found.metadata.namespace);
            let first = namespaces.next()?;
            let is_ours = *first == self.shoot.status.technical_id;
            let is_clear = namespaces.all(|other| other == first) && (!is_ours || self.id.is_some());
            is_clear.then_some(is_ours)
        };
        ownership(node.machine_name(), &|machine| machine.metadata.name == node.machine_name())
            .or_else(|| ownership(&node.spec.provider_id, &|machine| is_same_host(machine, node)))
    }

    fn by_technical_id(&self, node: &Node) -> Ownership {
        let shoots = node.technical_ids().flat_map(|id| self.objects.list_all_sources::<Shoot>(&SHOOT, id));
        self.only(shoots)
    }

    fn named_by(&self, info: &ShootInfo) -> Ownership {
        let shoots = self.objects.list_all_sources::<Shoot>(&SHOOT, &info.shoot_key());
        self.only(shoots.into_iter().filter(|shoot| info.refers_to(shoot)))
    }

    /// Returns whether `shoots` is this Shoot or another one, or `None` unless it holds exactly one distinct Shoot.
    fn only(&self, mut shoots: impl Iterator<Item = Found<'a, Shoot>>) -> Ownership {
        let first = shoots.next()?;
        shoots.all(|other| first.is_same_as(&other)).then(|| self.shoot.is_same_as(&first))
    }
}
