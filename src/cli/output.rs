//! Writes results to stdout, and progress and warnings to stderr.

use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::time::{Duration, Instant};

/// Returns a buffered stdout that ignores a closed pipe, so that piping into `head` does not change the exit code.
pub fn stdout() -> impl Write {
    BufWriter::new(IgnoreClosedPipe(io::stdout()))
}

struct IgnoreClosedPipe(io::Stdout);

impl Write for IgnoreClosedPipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(self.0.write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(self.0.flush(), ())
    }
}

fn unless_closed<T>(result: io::Result<T>, otherwise: T) -> io::Result<T> {
    result.or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(otherwise) } else { Err(error) })
}

/// Prints a line on stderr. Unlike `eprintln`, it does not panic once the terminal has gone.
pub fn print_stderr(line: impl std::fmt::Display) {
    writeln!(io::stderr(), "{line}").ok();
}

/// Returns a function that shows how many bytes a long read has got through. Dropping it clears the line.
pub fn start_read_progress() -> Box<dyn FnMut(u64)> {
    let mut progress = ReadProgress { width: None, due: Instant::now() + ReadProgress::INTERVAL };
    Box::new(move |bytes| progress.show(bytes))
}

struct ReadProgress {
    width: Option<usize>,
    due: Instant,
}

impl ReadProgress {
    const INTERVAL: Duration = Duration::from_secs(1);

    fn show(&mut self, bytes: u64) {
        if Instant::now() < self.due {
            return;
        }
        let line = format!("reading: {} MiB", bytes >> 20);
        if io::stderr().is_terminal() {
            write!(io::stderr(), "\r{line}").ok();
            (self.width, self.due) = (Some(line.len()), Instant::now() + Self::INTERVAL / 5);
        } else {
            print_stderr(line);
            self.due = Instant::now() + Self::INTERVAL * 5;
        }
    }
}

impl Drop for ReadProgress {
    fn drop(&mut self) {
        if let Some(width) = self.width {
            write!(io::stderr(), "\r{:width$}\r", "").ok();
        }
    }
}
