//! When to try again, and how hundreds of contexts take turns.

use std::time::{Duration, SystemTime};

use tokio::sync::{Semaphore, oneshot};

use super::trouble::Trouble;
use crate::model::Time;

/// Counting no more failures than this keeps the tries after a refusal at most 8 s apart.
pub const EAGER: u32 = 5;

/// Doubles with each failure, with jitter. It stays short where the fault may end at any moment.
pub fn back_off(failures: u32, trouble: &Trouble) -> Duration {
    let (first, longest) = match trouble {
        // A plugin may open a browser each time that it runs.
        Trouble::Login(_) => (4_000, 60_000),
        Trouble::Answered { code: 401 | 403 | 404, .. } => (500, 30_000),
        _ => (250, 4_000),
    };
    let full: u64 = (first << failures.saturating_sub(1).min(10)).min(longest);
    let asked = trouble.retry_after().unwrap_or_default().min(Duration::from_secs(30));
    asked.max(Duration::from_millis(full / 2)) + Duration::from_millis(fastrand::u64(..=full / 2))
}

/// Lets a few callers at a time do something costly. A turn runs out by itself, so one that hangs holds nobody up.
pub struct Turns(Semaphore);

/// Dropping it ends the turn.
pub type Turn = oneshot::Sender<()>;

impl Turns {
    pub const fn new() -> Self {
        Self(Semaphore::const_new(8))
    }

    pub async fn take(&'static self) -> Turn {
        let permit = self.0.acquire().await;
        let (turn, ended) = oneshot::channel();
        tokio::spawn(async move {
            tokio::time::timeout(Duration::from_secs(1), ended).await.ok();
            drop(permit);
        });
        turn
    }
}

/// Ends once this process has been asleep or stopped, with the last time at which it was not.
pub async fn woken() -> Time {
    const LONGEST_TICK: Duration = Duration::from_secs(5);
    loop {
        // Timers stand still while a laptop sleeps, and the wall clock does not.
        let (before, awake) = (SystemTime::now(), Time::now());
        tokio::time::sleep(Duration::from_secs(1)).await;
        if before.elapsed().is_ok_and(|tick| tick > LONGEST_TICK) {
            return awake;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_back_off_grows_to_its_limit_and_heeds_the_server() {
        let answer = |code, seconds| Trouble::answered(code, "", Some(Duration::from_secs(seconds)));
        for (case, failures, trouble, want) in [
            ("the first failure", 1, answer(503, 0), 125..=250),
            ("a long outage", u32::MAX, answer(503, 0), 2_000..=4_000),
            ("told to wait", 1, answer(429, 2), 2_000..=2_125),
            ("told to wait for ever", 1, answer(429, u64::MAX), 30_000..=30_125),
            ("forbidden for long", 20, answer(403, 0), 15_000..=30_000),
        ] {
            fastrand::seed(7);
            let pauses = [(); 8].map(|()| back_off(failures, &trouble).as_millis());
            assert!(pauses.iter().all(|pause| want.contains(pause)), "{case}: {pauses:?}");
            assert!(pauses.iter().any(|pause| *pause != pauses[0]), "{case}: no jitter");
        }
    }
}
