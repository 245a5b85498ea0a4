//! Standard output for results.

use std::io::{self, BufWriter, ErrorKind, Write};

/// A reader that stops early, such as `head`, is no error. The command goes on, so its exit code stays true.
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
