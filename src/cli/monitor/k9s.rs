//! Opens an object in k9s. The program is started directly, so no name ever passes through a shell.

use std::ffi::OsString;
use std::io;

use tokio::process::Command;

use crate::model::Text;
use crate::source::live;
use crate::ui::Subject;

/// Returns the arguments that show `subject` with the same kubeconfig and identity as the monitor's own.
pub fn arguments(subject: &Subject, options: &live::Options, is_read_only: bool) -> Result<Vec<OsString>, Text> {
    let Subject { source, object } = subject;
    // k9s parses its command, in which a space could start another context or filter.
    let is_plain = |word: &str| word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:/".contains(&byte));
    // This is the only form that k9s takes for every resource. No kind that a reason names has an irregular plural.
    let resource = format!("{}/{}s", object.api_version, object.kind.to_lowercase());
    if !is_plain(&resource) || !is_plain(&object.name) {
        return Err(format!("k9s cannot look for {}", object.title()).into());
    }
    let mut words = vec![format!("--context={source}"), format!("--command={resource} /{}", object.name)];
    words.extend(object.namespace.iter().map(|namespace| format!("--namespace={namespace}")));
    words.extend(options.as_user.iter().map(|user| format!("--as={user}")));
    words.extend(options.as_groups.iter().map(|group| format!("--as-group={group}")));
    if is_read_only {
        words.push("--readonly".into());
    }
    let kubeconfig = options.kubeconfig.iter().flat_map(|path| ["--kubeconfig".into(), path.into()]);
    Ok(words.into_iter().map(OsString::from).chain(kubeconfig).collect())
}

/// Runs k9s on the terminal, which the caller must have released.
pub async fn run(arguments: Vec<OsString>) -> Result<(), Text> {
    match Command::new("k9s").args(arguments).kill_on_drop(true).status().await {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("k9s ended with {status}; `k9s info` names its log").into()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err("k9s is not on the PATH; install it from k9scli.io".into())
        }
        Err(error) => Err(format!("cannot start k9s: {error}").into()),
    }
}
