//! Reads the terminal on a thread of its own.
//!
//! Crossterm's reader spins once the terminal has hung up, and blocks within a sequence that never ends. Its async
//! stream can do both on the caller's thread, which then answers no signal.

use std::io;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossterm::event::{self, Event};
use tokio::sync::mpsc;

/// How soon the thread notices that it is no longer wanted.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const QUEUE_CAPACITY: usize = 256;
/// Fingers leave more than this between two keys, and a paste leaves less.
const MIN_KEY_GAP: Duration = Duration::from_millis(15);

/// What the screen and the commands answer when a paste would have confirmed a write.
pub const PASTE_REFUSED: &str = "Pasted text confirms nothing; use the keys.";

pub struct Input {
    pub event: Event,
    /// It arrived together with other input. That is the only sign of a paste in a terminal that does not mark them.
    pub is_in_burst: bool,
}

#[derive(Default)]
pub struct EventReader {
    last_read: Option<Instant>,
    /// More input was waiting behind the last event. Unlike the clock, this holds however late the thread runs.
    has_backlog: bool,
}

impl EventReader {
    /// Waits for the next event.
    pub fn read(&mut self) -> io::Result<Input> {
        let event = event::read()?;
        let follows_closely = self.has_backlog || self.last_read.is_some_and(|last| last.elapsed() < MIN_KEY_GAP);
        (self.last_read, self.has_backlog) = (Some(Instant::now()), event::poll(Duration::ZERO)?);
        Ok(Input { event, is_in_burst: follows_closely || self.has_backlog })
    }
}

pub struct Keyboard {
    /// Ends when the terminal cannot be read.
    pub events: mpsc::Receiver<Input>,
    reader: JoinHandle<io::Result<()>>,
}

impl Keyboard {
    pub fn open() -> Self {
        let (sender, events) = mpsc::channel(QUEUE_CAPACITY);
        let reader = thread::spawn(move || {
            let mut reader = EventReader::default();
            while !sender.is_closed() {
                if event::poll(POLL_INTERVAL)? {
                    sender.blocking_send(reader.read()?).ok();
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
