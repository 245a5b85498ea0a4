//! Decides when to retry after a failure, and notices when the process was suspended.

use std::time::{Duration, SystemTime};

use super::error::{RequestError, Status};
use crate::model::Time;

/// Caps the failure count, so that the delay after a 401 or 403 stays within 8 s.
pub const FAST_RETRY_CAP: u32 = 5;

/// Returns a delay that doubles with each failure, with jitter. It stays short for faults that may end at any moment.
pub fn delay(failures: u32, error: &RequestError) -> Duration {
    let (first, longest) = match error {
        // A plugin may open a browser each time that it runs.
        RequestError::Login(_) => (4_000, 60_000),
        RequestError::Status(Status { code: 401 | 403 | 404, .. }) => (500, 30_000),
        _ => (250, 4_000),
    };
    let full: u64 = (first << failures.saturating_sub(1).min(10)).min(longest);
    let asked = error.retry_after().unwrap_or_default().min(Duration::from_secs(30));
    asked.max(Duration::from_millis(full / 2)) + Duration::from_millis(fastrand::u64(..=full / 2))
}

/// Returns once this process has been suspended and resumed, with the last time at which it was running.
pub async fn wait_for_resume() -> Time {
    const MAX_TICK: Duration = Duration::from_secs(5);
    loop {
        // Timers stand still while a laptop sleeps, and the wall clock does not.
        let (before, awake) = (SystemTime::now(), Time::now());
        tokio::time::sleep(Duration::from_secs(1)).await;
        if before.elapsed().is_ok_and(|tick| tick > MAX_TICK) {
            return awake;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_grows_to_its_limit_and_obeys_retry_after() {
        let status =
            |code, seconds| Status { code, retry_after: Some(Duration::from_secs(seconds)), ..Status::default() };
        for (case, failures, status, want) in [
            ("the first failure", 1, status(503, 0), 125..=250),
            ("a long outage", u32::MAX, status(503, 0), 2_000..=4_000),
            ("told to wait", 1, status(429, 2), 2_000..=2_125),
            ("told to wait for ever", 1, status(429, u64::MAX), 30_000..=30_125),
            ("forbidden for long", 20, status(403, 0), 15_000..=30_000),
        ] {
            fastrand::seed(7);
            let delays = [(); 8].map(|()| delay(failures, &RequestError::Status(status.clone())).as_millis());
            assert!(delays.iter().all(|delay| want.contains(delay)), "{case}: {delays:?}");
            assert!(delays.iter().any(|delay| *delay != delays[0]), "{case}: no jitter");
        }
    }
}
