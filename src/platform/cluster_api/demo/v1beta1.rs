//! Rewrites a demo object from v1beta2 to v1beta1, as Cluster API v1.10 would serve it.

use serde_json::{Value, json};

pub fn convert(mut object: Value) -> Value {
    rewrite_references(&mut object);
    if let Some(after) = take(&mut object["spec"], "rollout") {
        object["spec"]["rolloutAfter"] = after["after"].clone();
    }
    if let Some(mut template) = take(&mut object["spec"], "machineTemplate") {
        object["spec"]["machineTemplate"] = template["spec"].take();
        object["spec"]["kubeadmConfigSpec"] = json!({});
    }
    let is_cluster = object["kind"] == "Cluster";
    let status = &mut object["status"];
    if take(status, "initialization").is_some() {
        status[if is_cluster { "controlPlaneReady" } else { "initialized" }] = json!(true);
    }
    if let Some(count) = take(status, "upToDateReplicas") {
        status["v1beta2"]["upToDateReplicas"] = count;
    }
    if let Some(conditions) = take(status, "conditions") {
        status["v1beta2"]["conditions"] = conditions;
    }
    object
}

fn take(object: &mut Value, field: &str) -> Option<Value> {
    object.as_object_mut()?.remove(field)
}

fn rewrite_references(value: &mut Value) {
    if let Some(Value::String(group)) = take(value, "apiGroup") {
        value["apiVersion"] = json!(format!("{group}/v1beta1"));
    } else if let Some(Value::String(version)) = value.get_mut("apiVersion") {
        *version = version.replace("v1beta2", "v1beta1");
    }
    match value {
        Value::Object(fields) => fields.values_mut().for_each(rewrite_references),
        Value::Array(items) => items.iter_mut().for_each(rewrite_references),
        _ => {}
    }
}
