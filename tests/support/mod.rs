//! What the end-to-end tests share: a real API server, the real binary, a terminal, and a network that can be broken.

#![allow(dead_code, unused_imports, unused_macros, reason = "each test binary uses its own part of this module")]

mod api;
mod assets;
mod authority;
mod crds;
mod fleet;
mod gateway;
mod issuer;
mod kubeconfig;
mod proxy;
mod sandbox;
mod server;
mod terminal;
pub mod workload;

use std::process::ExitCode;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use api::{User, path_of};
pub use assets::programs;
pub use authority::{Authority, Identity};
pub use crds::Crd;
pub use fleet::{Upgrade, failed_shoot};
pub use gateway::{Gateway, Reaction, RecordedRequest};
pub use issuer::Issuer;
pub use kubeconfig::Kubeconfig;
use libtest_mimic::{Arguments, Completion, Trial};
pub use proxy::Proxy;
pub use sandbox::{Process, RunOutput, Sandbox};
pub use server::ApiServer;
pub use terminal::Terminal;

/// How long any wait may take. It is generous, because only a failing test waits this long.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(90);

static RUNTIME: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Runtime::new().expect("a runtime for the test's own networking"));

pub type Test = (&'static str, fn());

/// Names each function after its path: `tests![outages::a_killed_server_is_stale]`.
macro_rules! tests {
    ($($test:path),* $(,)?) => { [$((stringify!($test), $test as fn())),*] };
}
pub(crate) use tests;

/// The `main` of a test binary. If no API server is available, its tests are skipped, or fail with `CI=true`.
pub fn run(tests: &[Test]) -> ExitCode {
    run_groups(&[(tests, || None)])
}

/// Returns how to install what some tests need besides the API server, if that is missing.
pub type Prerequisite = fn() -> Option<&'static str>;

/// Like [`run`], for tests with further needs.
pub fn run_groups(groups: &[(&[Test], Prerequisite)]) -> ExitCode {
    let trial = |(name, test): Test, missing: Prerequisite| {
        Trial::ignorable_test(name, move || match programs().err().or_else(missing) {
            None => {
                test();
                Ok(Completion::Completed)
            }
            Some(missing) if std::env::var("CI").is_ok_and(|value| value == "true") => Err(missing.into()),
            Some(missing) => Ok(Completion::ignored_with(missing)),
        })
    };
    let trials = groups.iter().flat_map(|&(tests, missing)| tests.iter().map(move |&test| trial(test, missing)));
    let mut arguments = Arguments::from_args();
    // These tests mostly wait, so more of them fit than there are cores.
    arguments.test_threads = arguments.test_threads.or(Some(4));
    let conclusion = libtest_mimic::run(&arguments, trials.collect());
    ApiServer::end_shared();
    conclusion.exit_code()
}

/// Calls `ask` until it returns `Some`.
#[track_caller]
pub fn eventually<T>(what: &str, mut ask: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(answer) = ask() {
            return answer;
        }
        assert!(start.elapsed() < WAIT_TIMEOUT, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Sends a signal such as `TERM` or `STOP` to a process that the test started.
fn signal(process: u32, name: &str) {
    let status = std::process::Command::new("sh").arg("-c").arg(format!("kill -{name} {process}")).status();
    assert!(status.is_ok_and(|status| status.success()), "cannot send {name} to {process}");
}

/// A test that fails while it holds a lock must not fail the others.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
