//! Simulates how Gardener's API server and maintenance controller act on the operation annotation.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::{Now, Time, VersionChange};
use crate::platform::gardener::forecast::{self, KUBERNETES};
use crate::platform::gardener::objects::{CloudProfile, OPERATION, Shoot};

/// Removes the annotation if its operation can take effect, and raises the generation if that starts a run.
pub fn consume_operation(object: &mut Value, profile: &Value, now: Time) {
    let Ok(shoot) = Shoot::deserialize(&*object) else { return };
    let starts_run = match shoot.waiting_operation() {
        "retry" if shoot.is_failed() => true,
        "reconcile" if !shoot.is_failed() => true,
        "maintain" => maintain(object, &shoot, profile, now),
        _ => return,
    };
    if let Some(annotations) = object["metadata"]["annotations"].as_object_mut() {
        annotations.remove(OPERATION);
    }
    object["metadata"]["generation"] = json!(shoot.metadata.generation + i64::from(starts_run));
}

/// Writes the forecast into the spec, and returns whether a run follows.
fn maintain(object: &mut Value, shoot: &Shoot, profile: &Value, now: Time) -> bool {
    let profile = CloudProfile::deserialize(profile).unwrap_or_default();
    let forecast = forecast::predict(shoot, Some(&profile.spec), &Now::new(now));
    let is_rejected = forecast::is_rejected(&forecast);
    let changes = forecast.changes.unwrap_or_default();
    let reports: Vec<_> = changes.iter().map(|change| apply(&mut object["spec"], change)).collect();
    if let Some(error) = forecast.errors.first() {
        object["status"]["lastMaintenance"] = json!({
            "state": "Failed",
            "description": "Maintenance failed",
            "failureReason": error.message,
            "triggeredTime": now,
        });
    } else if !changes.is_empty() {
        object["status"]["lastMaintenance"] =
            json!({"state": "Succeeded", "description": reports.join(", "), "triggeredTime": now});
    }
    if shoot.is_failed() { !changes.is_empty() && !shoot.is_confined() } else { !is_rejected }
}

fn apply(spec: &mut Value, VersionChange { pool, what, from, to, .. }: &VersionChange) -> String {
    let owner = match pool {
        None => Some(spec),
        Some(pool) => {
            let mut workers = spec["provider"]["workers"].as_array_mut().into_iter().flatten();
            workers.find(|worker| worker["name"] == pool.as_str())
        }
    };
    let (pointer, words) = match what.as_str() {
        KUBERNETES => ("/kubernetes/version", "Updated Kubernetes version"),
        _ => ("/machine/image/version", "Updated machine image"),
    };
    if let Some(version) = owner.and_then(|owner| owner.pointer_mut(pointer)) {
        *version = json!(to);
    }
    format!("{words} from {from} to {to}")
}
