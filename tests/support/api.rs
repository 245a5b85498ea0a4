//! Reads and writes objects as the administrator. An object is identified by a value with its type and metadata.

use kube::client::Body;
use serde_json::{Value, json};

use super::{ApiServer, RUNTIME, WAIT_TIMEOUT, eventually};

const RBAC: &str = "rbac.authorization.k8s.io";

#[derive(Clone, Debug)]
pub struct User {
    pub name: String,
    pub token: String,
}

impl User {
    pub fn admin() -> Self {
        Self::named("admin")
    }

    pub(super) fn numbered(number: usize) -> Self {
        Self::named(&format!("user-{number}"))
    }

    fn named(name: &str) -> Self {
        Self { name: name.to_owned(), token: format!("s3cret-of-{name}") }
    }
}

pub fn path_of(object: &Value) -> String {
    format!("{}/{}", collection_of(object), text(object, "/metadata/name"))
}

fn collection_of(object: &Value) -> String {
    let version = text(object, "/apiVersion");
    let root = if version.contains('/') { "apis" } else { "api" };
    let namespace = object["metadata"]["namespace"].as_str().map(|name| format!("/namespaces/{name}"));
    format!("/{root}/{version}{}/{}s", namespace.unwrap_or_default(), text(object, "/kind").to_lowercase())
}

fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_else(|| panic!("no {pointer} in {object}"))
}

impl ApiServer {
    /// Returns the status code and the body, or `None` if there was no response. `PATCH` sends a merge patch.
    pub fn try_request(&self, method: &str, path: &str, body: Option<&Value>) -> Option<(u16, Value)> {
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("authorization", format!("Bearer {}", User::admin().token))
            .header("content-type", if method == "PATCH" { "application/merge-patch+json" } else { "application/json" })
            .body(body.map_or_else(Body::empty, |body| body.to_string().into_bytes().into()))
            .expect("a request");
        let exchange = async {
            let response = self.client.send(request).await.ok()?;
            let code = response.status().as_u16();
            let bytes = response.into_body().collect_bytes().await.ok()?;
            Some((code, serde_json::from_slice(&bytes).unwrap_or_else(|_| json!(String::from_utf8_lossy(&bytes)))))
        };
        RUNTIME.block_on(async { tokio::time::timeout(WAIT_TIMEOUT, exchange).await.ok().flatten() })
    }

    /// Asks again while the server is too busy to answer.
    pub fn request(&self, method: &str, path: &str, body: Option<&Value>) -> (u16, Value) {
        eventually(&format!("an answer to {method} {path}"), || {
            self.try_request(method, path, body).filter(|(code, _)| *code != 429)
        })
    }

    /// Creates or replaces an object, then its status, and makes its namespace if need be. Returns what is stored.
    pub fn apply(&self, object: &Value) -> Value {
        let path = path_of(object);
        let replace = |path: &str, stored: &Value| {
            let mut object = object.clone();
            object["metadata"]["resourceVersion"] = stored["metadata"]["resourceVersion"].clone();
            object["metadata"]["uid"] = stored["metadata"]["uid"].clone();
            self.request("PUT", path, Some(&object))
        };
        let create = || self.request("POST", &collection_of(object), Some(object));
        let mut answer = self.get(object).map_or_else(create, |stored| replace(&path, &stored));
        if let (404, Some(namespace)) = (answer.0, object["metadata"]["namespace"].as_str()) {
            let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}});
            self.request("POST", "/api/v1/namespaces", Some(&namespace));
            answer = create();
        }
        let stored = accepted(&path, answer);
        if object.get("status").is_none_or(|status| *status == stored["status"]) {
            return stored;
        }
        accepted(&path, replace(&format!("{path}/status"), &stored))
    }

    pub fn apply_all<'a>(&self, objects: impl IntoIterator<Item = &'a Value>) {
        for object in objects {
            self.apply(object);
        }
    }

    pub fn get(&self, object: &Value) -> Option<Value> {
        let path = path_of(object);
        Some(self.request("GET", &path, None)).filter(|(code, _)| *code != 404).map(|answer| accepted(&path, answer))
    }

    /// Sends a merge patch, which cannot change the status.
    pub fn patch(&self, object: &Value, patch: &Value) -> Value {
        let path = path_of(object);
        accepted(&path, self.request("PATCH", &path, Some(patch)))
    }

    /// Merges `status` into the object's status.
    pub fn patch_status(&self, object: &Value, status: &Value) -> Value {
        let path = format!("{}/status", path_of(object));
        accepted(&path, self.request("PATCH", &path, Some(&json!({"status": status}))))
    }

    pub fn delete(&self, object: &Value) {
        let path = path_of(object);
        accepted(&path, self.request("DELETE", &path, None));
    }

    /// Sets a user's rights in one namespace or all, in place of the earlier ones, and waits until they hold.
    /// `resources` are plurals of any group, or `*`. With no `verbs`, all is revoked.
    pub fn grant(&self, user: &User, namespace: Option<&str>, verbs: &[&str], resources: &[&str]) {
        let kind = if namespace.is_some() { "Role" } else { "ClusterRole" };
        let object = |kind: &str, mut body: Value| {
            body["apiVersion"] = json!(format!("{RBAC}/v1"));
            body["kind"] = json!(kind);
            body["metadata"] = json!({"name": user.name, "namespace": namespace});
            body
        };
        // Only this version of the role grants the marker verb, so it shows when the authorizer has caught up.
        let mark = format!("mark-{}", fastrand::u64(..));
        let mut rules = vec![json!({"apiGroups": [""], "resources": ["marks"], "verbs": [mark]})];
        rules.extend((!verbs.is_empty()).then(|| json!({"apiGroups": ["*"], "resources": resources, "verbs": verbs})));
        self.apply(&object(kind, json!({"rules": rules})));
        let binding = json!({
            "roleRef": {"apiGroup": RBAC, "kind": kind, "name": user.name},
            "subjects": [{"apiGroup": RBAC, "kind": "User", "name": user.name}],
        });
        self.apply(&object(&format!("{kind}Binding"), binding));
        let attributes = json!({"namespace": namespace, "resource": "marks", "verb": mark});
        let review = json!({"spec": {"user": user.name, "resourceAttributes": attributes}});
        eventually("the new rights to hold", || {
            let (_, answer) = self.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", Some(&review));
            (answer["status"]["allowed"] == true).then_some(())
        });
    }
}

fn accepted(path: &str, (code, body): (u16, Value)) -> Value {
    assert!((200..300).contains(&code), "{path}: the server answered {code}: {body}");
    body
}
