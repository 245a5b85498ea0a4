//! Keeps hundreds of contexts from starting something expensive at the same moment.

use std::time::Duration;

use tokio::sync::{Semaphore, oneshot};

pub struct StartLimiter(Semaphore);

impl StartLimiter {
    pub const fn new() -> Self {
        Self(Semaphore::const_new(8))
    }

    /// Returns a permit. It ends when it is dropped or after a second, so a caller that hangs blocks nobody.
    pub async fn acquire(&'static self) -> oneshot::Sender<()> {
        let permit = self.0.acquire().await;
        let (handle, dropped) = oneshot::channel();
        tokio::spawn(async move {
            tokio::time::timeout(Duration::from_secs(1), dropped).await.ok();
            drop(permit);
        });
        handle
    }
}
