//! Plays one round at a time. A worker has its own users and namespaces, so that many can share the servers.

use std::sync::Arc;

use serde_json::json;

use super::Round;
use super::audit::AuditedServer;
use super::checks::{self, Evidence, RoundResult};
use super::fault::{Effect, Part, Stage, is_list};
use super::fleet::{CONTEXTS, Fleet, namespace};
use crate::Settings;
use crate::support::{Gateway, Kubeconfig, Reaction, RecordedRequest};

pub struct Worker {
    number: usize,
    fleets: [Fleet; 2],
}

impl Worker {
    pub fn new(number: usize, servers: [&Arc<AuditedServer>; 2]) -> Self {
        Self { number, fleets: [0, 1].map(|context| Fleet::new(servers[context], context, number)) }
    }

    pub fn play(&mut self, settings: &Settings, round: &Arc<Round>) -> RoundResult {
        let fleets = &mut self.fleets[..round.command.contexts];
        let (mut kubeconfig, mut fronts) = (Kubeconfig::default(), Vec::new());
        for (context, fleet) in fleets.iter_mut().enumerate() {
            fleet.arrange(round.unfinished.filter(|_| !round.has(Effect::Behind)));
            let gateway = gateway(round, context, fleet);
            kubeconfig = kubeconfig.context(CONTEXTS[context], &fleet.server.api, gateway.url(), &fleet.user);
            kubeconfig = kubeconfig.with("context", &json!({"namespace": namespace('a', self.number)}));
            fronts.push(gateway);
        }
        let mut arguments = round.command.arguments(self.number);
        if round.has(Effect::Hung) {
            arguments.push("--deadline=5s".to_owned());
        }
        let words: Vec<_> = arguments.iter().map(String::as_str).collect();
        let outcome = round.command.run(&settings.sandbox(&kubeconfig), &words);
        for gateway in fronts {
            // This waits for a rule that is still at work, so that nothing is frozen or changed from here on.
            gateway.heal();
        }
        if round.has(Effect::Frozen) {
            fleets[0].server.api.thaw_etcd();
        }
        let evidence: Vec<_> = fleets.iter_mut().map(Evidence::gather).collect();
        checks::judge(round, &words.join(" "), &outcome, &evidence)
    }
}

fn gateway(round: &Arc<Round>, context: usize, fleet: &Fleet) -> Gateway {
    let gateway = Gateway::to(&fleet.server.api);
    let faults = || round.faults.iter().filter(|fault| fault.context == context);
    let paged: Vec<_> =
        faults().filter_map(|fault| if let Part::Page(plural) = fault.part { Some(plural) } else { None }).collect();
    let selector = fleet.selector();
    gateway.rewrite(move |request| query(request, &selector, &paged));

    let is_behind = faults().any(|fault| fault.effect == Effect::Behind);
    let mut upgrade = round.unfinished.filter(|_| is_behind).map(|(cluster, symptom)| fleet.symptom(cluster, symptom));
    let mut freeze_from = faults().find(|fault| fault.effect == Effect::Frozen).map(|fault| fault.from);
    let (round, server, mut track) = (Arc::clone(round), Arc::clone(&fleet.server), Stage::tracker());
    gateway.set_rule(move |request| {
        let stage = track(request);
        if let Some(object) = upgrade.take_if(|_| stage >= Stage::FreshRead) {
            server.api.apply(&object);
        }
        if freeze_from.take_if(|from| stage >= *from).is_some() {
            server.api.freeze_etcd();
        }
        let mut faults = round.faults.iter().filter(|fault| fault.context == context);
        faults.find_map(|fault| fault.intercept(request, stage)).unwrap_or(Reaction::Forward)
    });
    gateway
}

/// Hides the other workers' objects from a list or a watch, and has the server cut the `paged` kinds into small pages.
fn query(request: &RecordedRequest, selector: &str, paged: &[&str]) -> Option<String> {
    if !request.path.contains("x-k8s.io") || !(is_list(request) || request.is_watch()) {
        return None;
    }
    if request.is_watch() || !paged.iter().any(|plural| request.is_for(plural)) {
        return Some(format!("{}&{selector}", request.query));
    }
    // A list from the cache is never paged.
    let kept = request.query.split('&').filter(|it| !it.starts_with("limit=") && *it != "resourceVersion=0");
    let limit = if request.is_for("machines") { "limit=4" } else { "limit=1" };
    Some(kept.chain([limit, selector]).collect::<Vec<_>>().join("&"))
}
