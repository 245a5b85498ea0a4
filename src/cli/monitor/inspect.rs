//! Fetches what the screen shows of a single object: its YAML and its Warning Events.

use serde_json::Value;

use crate::model::{LAST_APPLIED, ObjectRef, Text};
use crate::source::Server;
use crate::ui::Warnings;

const HIDDEN: &str = "(hidden)";

/// Returns the object as YAML, without `managedFields` and without what may hold credentials.
pub async fn yaml(server: &dyn Server, object: &ObjectRef) -> Result<String, Text> {
    let mut found = fetch(server, object).await?;
    for (parent, key) in [("/metadata", "managedFields"), ("/metadata/annotations", LAST_APPLIED)] {
        found.pointer_mut(parent).and_then(Value::as_object_mut).and_then(|fields| fields.remove(key));
    }
    hide_secrets(&mut found);
    serde_saphyr::to_string(&found).map_err(|error| error.to_string().into())
}

async fn fetch(server: &dyn Server, object: &ObjectRef) -> Result<Value, Text> {
    let found = server.get(object).await.map_err(|error| error.to_string())?;
    found.ok_or_else(|| format!("{} has no such object", server.name()).into())
}

/// Hides the environment values, command line and probe headers of every container in `tree`.
fn hide_secrets(tree: &mut Value) {
    match tree {
        Value::Array(items) => items.iter_mut().for_each(hide_secrets),
        Value::Object(fields) => {
            for (key, field) in fields {
                match (key.as_str(), field) {
                    ("env" | "httpHeaders", Value::Array(items)) => {
                        items.iter_mut().filter_map(|item| item.get_mut("value")).for_each(|it| *it = HIDDEN.into());
                    }
                    ("command" | "args", field @ Value::Array(_)) => *field = HIDDEN.into(),
                    (_, field) => hide_secrets(field),
                }
            }
        }
        // Deployment tools keep a copy of the whole manifest in an annotation.
        Value::String(text) if text.contains("\"env\"") || text.contains("\"containers\"") => *tree = HIDDEN.into(),
        _ => {}
    }
}

/// Returns the Warning Events of an object, and then those of the infrastructure object that it refers to.
pub async fn warnings(server: &dyn Server, object: &ObjectRef) -> Vec<Warnings> {
    let of = async |object: &ObjectRef| {
        let all = server.events(object).await.map_err(|error| Text::from(error.to_string()));
        let events = all.map(|all| all.into_iter().filter(|event| event["type"] == "Warning").collect());
        Warnings { object: object.title(), events }
    };
    let mut found = vec![of(object).await];
    if object.kind == "Machine" {
        match fetch(server, object).await.map(|machine| infrastructure(&machine, object)) {
            Ok(Some(infrastructure)) => found.push(of(&infrastructure).await),
            Ok(None) => {}
            Err(why) => found.push(Warnings { object: "its infrastructure".into(), events: Err(why) }),
        }
    }
    found
}

fn infrastructure(machine: &Value, own: &ObjectRef) -> Option<ObjectRef> {
    let field = |name: &str| machine["spec"]["infrastructureRef"][name].as_str().map(Text::new);
    Some(ObjectRef {
        kind: field("kind")?,
        name: field("name")?,
        namespace: own.namespace.clone(),
        ..ObjectRef::default()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::Time;
    use crate::source::demo::{self, Demo};

    #[tokio::test]
    async fn a_machines_warnings_include_those_of_its_infrastructure() {
        let now = Time::now();
        let (_, machine) =
            Demo::new(now).list("eu").find(|(_, object)| object.title().starts_with("Machine/pay-")).unwrap();
        let (name, namespace) = (machine.meta().name.clone(), Some(machine.meta().namespace.clone()));
        let (api_version, kind) = ("cluster.x-k8s.io/v1beta2".into(), "Machine".into());
        let object = ObjectRef { api_version, kind, namespace, name: name.clone(), ..ObjectRef::default() };
        let server = demo::servers(now).into_iter().find(|server| server.name() == "eu").unwrap();
        let asked: Vec<_> = warnings(&*server, &object).await.iter().map(|it| it.object.to_string()).collect();
        assert_eq!(asked, [format!("Machine/{name}"), format!("AWSMachine/{name}")]);
    }

    #[test]
    fn nothing_that_a_container_is_given_is_shown() {
        let container = json!({
            "image": "ledger:4",
            "env": [{"name": "PASSWORD", "value": "s3cret"}, {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "keys"}}}],
            "command": ["sh", "-c", "serve --token s3cret"],
            "args": ["--password=s3cret"],
            "livenessProbe": {"httpGet": {"httpHeaders": [{"name": "Authorization", "value": "s3cret"}]}},
        });
        let spec =
            json!({"containers": [container], "initContainers": [container], "ephemeralContainers": [container]});
        let mut pod = json!({"metadata": {"annotations": {"original": spec.to_string()}}, "spec": spec});
        hide_secrets(&mut pod);
        let shown = pod.to_string();
        assert!(!shown.contains("s3cret"), "{shown}");
        assert!(["PASSWORD", "keys", "ledger:4"].iter().all(|kept| shown.contains(kept)), "{shown}");
    }
}
