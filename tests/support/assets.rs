//! Finds `kube-apiserver`, `etcd` and `kubectl`, or installs them from conda-forge into the user's cache.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use etcetera::BaseStrategy;

const REMEDY: &str = "set KUBEBUILDER_ASSETS to a folder with kube-apiserver, etcd and kubectl, or install micromamba";

/// Returns the folder with the programs, or else how to get them.
pub fn programs() -> Result<&'static Path, &'static str> {
    static FOUND: LazyLock<Result<PathBuf, String>> =
        LazyLock::new(|| find().map_err(|cause| format!("{cause}: {REMEDY}")));
    FOUND.as_deref().map_err(String::as_str)
}

fn find() -> anyhow::Result<PathBuf> {
    let is_complete =
        |folder: &Path| ["kube-apiserver", "etcd", "kubectl"].iter().all(|name| folder.join(name).is_file());
    if let Some(folder) = std::env::var_os("KUBEBUILDER_ASSETS").map(PathBuf::from) {
        anyhow::ensure!(is_complete(&folder), "{} lacks kube-apiserver, etcd or kubectl", folder.display());
        return Ok(folder);
    }
    let cache = etcetera::choose_base_strategy()?.cache_dir();
    let prefix = cache.join("fleetwatch-lab");
    fs::create_dir_all(&cache)?;
    // Several test binaries may start at once.
    let lock_file = File::create(prefix.with_extension("lock"))?;
    lock_file.lock()?;
    let folder = prefix.join("bin");
    let mut cause = "there is no API server to test against".to_owned();
    for installer in ["micromamba", "mamba", "conda"] {
        if is_complete(&folder) {
            break;
        }
        let mut command = Command::new(installer);
        command.args(["create", "-y", "-q", "-c", "conda-forge", "-p"]).arg(&prefix);
        if let Ok(output) = command.args(["kubernetes-server=1.34", "kubernetes-client=1.34", "etcd"]).output() {
            cause = format!("{installer} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
        }
    }
    anyhow::ensure!(is_complete(&folder), cause);
    Ok(folder)
}
