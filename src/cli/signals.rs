//! Waits for the signals that ask the program to stop.

use std::io;

/// Resolves on Ctrl-C, SIGTERM or a hang-up. The handlers are in place when this returns, before it is awaited.
pub fn interrupted() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate, mut hangup) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    crate::source::live::leave_signals_to_caller();
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}
