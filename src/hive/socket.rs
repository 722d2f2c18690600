//! A TCP connection on which nothing outlasts the deadline, however slowly bytes come.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::endpoint::Address;

#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    start: Instant,
    timeout: Duration,
}

impl Deadline {
    pub fn after(timeout: Duration) -> Self {
        Self { start: Instant::now(), timeout }
    }

    pub fn left(self) -> io::Result<Duration> {
        self.timeout.checked_sub(self.start.elapsed()).filter(|left| !left.is_zero()).ok_or_else(|| {
            let timeout = humantime::format_duration(self.timeout);
            io::Error::new(io::ErrorKind::TimedOut, format!("no answer within {timeout}"))
        })
    }

    /// Runs `work` on the network thread. Its timeout is reported as the whole call's.
    pub fn run<T>(self, work: impl Future<Output = Result<T>>) -> Result<T> {
        crate::runtime::call(self.left()?, work).map_err(|error| self.left().err().map_or(error, Into::into))
    }
}

pub struct Socket {
    stream: TcpStream,
    pub deadline: Deadline,
}

impl Socket {
    pub fn connect(address: &Address, deadline: Deadline) -> Result<Self> {
        let stream = deadline.run(async {
            Ok(tokio::net::TcpStream::connect((address.host.as_str(), address.port)).await?.into_std()?)
        })?;
        stream.set_nonblocking(false)?;
        stream.set_nodelay(true)?;
        Ok(Self { stream, deadline })
    }
}

/// Makes `read_exact` and `write_all` go round again, and so meet the deadline's own error.
fn resume_on_timeout(error: io::Error) -> io::Error {
    if error.kind() == io::ErrorKind::WouldBlock { io::ErrorKind::Interrupted.into() } else { error }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.set_read_timeout(Some(self.deadline.left()?))?;
        match self.stream.read(buffer).map_err(resume_on_timeout)? {
            0 => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the metastore closed the connection")),
            length => Ok(length),
        }
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.set_write_timeout(Some(self.deadline.left()?))?;
        self.stream.write(bytes).map_err(resume_on_timeout)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
