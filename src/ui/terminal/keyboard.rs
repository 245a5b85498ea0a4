//! Reads the terminal on a thread of its own.
//!
//! Crossterm's reader spins once the terminal has hung up, and blocks within a sequence that never ends. Its async
//! stream can do both on the caller's thread, which then answers no signal.

use std::io;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossterm::event::{self, Event};
use tokio::sync::mpsc;

/// How soon the thread notices that it is no longer wanted.
const PATIENCE: Duration = Duration::from_millis(250);
const QUEUE: usize = 256;

pub struct Keyboard {
    /// Ends when the terminal cannot be read.
    pub events: mpsc::Receiver<Event>,
    reader: JoinHandle<io::Result<()>>,
}

impl Keyboard {
    pub fn open() -> Self {
        let (sender, events) = mpsc::channel(QUEUE);
        let reader = thread::spawn(move || {
            while !sender.is_closed() {
                if event::poll(PATIENCE)? {
                    sender.blocking_send(event::read()?).ok();
                }
            }
            Ok(())
        });
        Self { events, reader }
    }

    /// Once this returns, what is typed goes to whoever reads next.
    pub async fn close(self) {
        drop(self.events);
        tokio::task::spawn_blocking(move || self.reader.join()).await.ok();
    }
}
