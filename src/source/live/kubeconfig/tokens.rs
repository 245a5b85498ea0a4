//! Writes refreshed OIDC tokens back into the kubeconfig files, and changes nothing else in them.
//!
//! An issuer may rotate refresh tokens, so that each works only once. Whoever uses one must store its replacement, or
//! kubectl is logged out.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use serde_saphyr::Spanned;

use super::KubeconfigFiles;
use super::schema::{Kubeconfig, Oidc, read_text};

/// How long to wait for kubectl, which holds its lock only while it writes.
const KUBECTL_LOCK_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Tokens<'a> {
    pub id: &'a str,
    pub refresh: &'a str,
}

/// Keeps other contexts, and other runs of this program, from refreshing until it is dropped.
pub struct TokenStore<'a> {
    files: &'a KubeconfigFiles,
    _locks: Vec<File>,
}

impl<'a> TokenStore<'a> {
    /// The system drops these locks when the process ends. kubectl's lock file would stay behind and block kubectl.
    pub fn lock(files: &'a KubeconfigFiles) -> Self {
        // Everybody locks the files in the same order and only once, so there is no deadlock.
        let mut paths: Vec<_> = files.regular().filter_map(|path| path.canonicalize().ok()).collect();
        paths.sort();
        paths.dedup();
        let locks = paths.iter().filter_map(|path| File::open(path).ok()).filter(|file| file.lock().is_ok());
        Self { files, _locks: locks.collect() }
    }

    /// Fails unless a replacement for `refresh_token` could be stored. Only then may the token be used.
    pub fn check(&self, refresh_token: &str) -> anyhow::Result<()> {
        let edits = self.edits(refresh_token, &Tokens { id: "id.token", refresh: "refresh.token" })?;
        ensure!(!edits.is_empty(), "the kubeconfig is not a regular file");
        for (path, _) in edits {
            open_for_writing(path)?;
            KubectlLock::take(path)?;
        }
        Ok(())
    }

    /// Stores `tokens` for every user that holds `old_token`, since one login is often copied to several.
    pub fn replace(&self, old_token: &str, tokens: &Tokens) -> anyhow::Result<()> {
        for (path, text) in self.edits(old_token, tokens)? {
            // The old token is used up by now, so the new one is written even without the lock.
            let _lock = KubectlLock::take(path);
            // Writing in place, as kubectl does, keeps the owner, the mode, links and mounts.
            let mut file = open_for_writing(path)?;
            let written = file.write_all(text.as_bytes()).and_then(|()| file.set_len(text.len() as u64));
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }

    /// Returns the new text of each file that changes.
    fn edits(&self, old_token: &str, tokens: &Tokens) -> anyhow::Result<Vec<(&'a Path, String)>> {
        let mut edits = Vec::new();
        for path in self.files.regular() {
            let old = read_text(path)?;
            let new = with_tokens(&old, path, old_token, tokens)?;
            if new != old {
                edits.push((path, new));
            }
        }
        Ok(edits)
    }
}

fn open_for_writing(path: &Path) -> anyhow::Result<File> {
    File::options().write(true).open(path).with_context(|| format!("cannot write {}", path.display()))
}

fn with_tokens(text: &str, path: &Path, old_token: &str, tokens: &Tokens) -> anyhow::Result<String> {
    let kubeconfig = Kubeconfig::parse(text, path)?;
    let mut text = text.to_owned();
    for (index, user) in kubeconfig.oidc_users().enumerate() {
        if user.refresh_token.as_ref().is_some_and(|token| token.value == old_token) {
            // A user with no `id-token` gets none, and kubectl fetches its own.
            text = with_value(text, path, index, |user| user.id_token.clone(), tokens.id)?;
            text = with_value(text, path, index, |user| user.refresh_token.clone(), tokens.refresh)?;
        }
    }
    Ok(text)
}

/// Replaces one scalar of the OIDC user at `index`, and verifies the edit by parsing it again.
fn with_value(
    text: String,
    path: &Path,
    index: usize,
    field: fn(&Oidc) -> Option<Spanned<String>>,
    value: &str,
) -> anyhow::Result<String> {
    let find = |text: &str| field(Kubeconfig::parse(text, path).ok()?.oidc_users().nth(index)?);
    let Some(old) = find(&text).filter(|old| old.value != value) else { return Ok(text) };
    let span = old.defined.span();
    let byte_at = |characters| {
        text.char_indices().zip(0u64..).find(|(_, at)| *at == characters).map_or(text.len(), |((byte, _), _)| byte)
    };
    let (start, end) = (byte_at(span.offset()), byte_at(span.offset() + span.len()));
    let scalar = &text[start..end];
    let (before, after) = (&text[..end - scalar.trim_start().len()], &text[start + scalar.trim_end().len()..]);
    // Quotes suit any value in YAML and in JSON, except inside a block scalar.
    let edits = [serde_json::to_string(value)?, value.to_owned()].map(|spelling| format!("{before}{spelling}{after}"));
    let edit = edits.into_iter().find(|edit| find(edit).is_some_and(|new| new.value == value));
    edit.with_context(|| format!("cannot replace the token in {}, line {}", path.display(), old.defined.line()))
}

/// The file `NAME.lock`, which kubectl holds while it changes `NAME`.
struct KubectlLock(PathBuf);

impl KubectlLock {
    /// Returns `None` if the lock file cannot be created. kubectl cannot write there either.
    fn take(kubeconfig: &Path) -> anyhow::Result<Option<Self>> {
        let (path, started) = (kubeconfig.with_added_extension("lock"), Instant::now());
        loop {
            match File::create_new(&path) {
                Ok(_) => return Ok(Some(Self(path))),
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Ok(None),
                Err(_) if started.elapsed() > KUBECTL_LOCK_TIMEOUT => {
                    bail!("{} is in the way; remove it if no kubectl is running", path.display())
                }
                Err(_) => std::thread::sleep(Duration::from_millis(20)),
            }
        }
    }
}

impl Drop for KubectlLock {
    fn drop(&mut self) {
        fs::remove_file(&self.0).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_tokens_change_however_they_are_written() {
        let user = |config: &str| format!("- user:\n    auth-provider:\n      config:\n{config}");
        for (case, old, new) in [
            (
                "plain, between comments",
                user("        # é old\n        refresh-token: old # mine\n        id-token: 'a.b.c'\n"),
                user("        # é old\n        refresh-token: \"new\" # mine\n        id-token: \"x.y.z\"\n"),
            ),
            (
                "folded, with CRLF",
                user("        refresh-token: >-\r\n          old\r\n        id-token: \"\"\r\n"),
                user("        refresh-token: >-\r\n          new\r\n        id-token: \"x.y.z\"\r\n"),
            ),
            (
                "by an alias, a copy, and another login",
                ["&token old", "*token", "old", "older"]
                    .map(|token| user(&format!("        refresh-token: {token}\n")))
                    .concat(),
                ["&token \"new\"", "*token", "\"new\"", "older"]
                    .map(|token| user(&format!("        refresh-token: {token}\n")))
                    .concat(),
            ),
        ] {
            let tokens = Tokens { id: "x.y.z", refresh: "new" };
            let edited = with_tokens(&format!("users:\n{old}"), Path::new("config"), "old", &tokens).unwrap();
            assert_eq!(edited, format!("users:\n{new}"), "{case}");
        }
    }
}
