//! One logged-in connection to one metastore. No call outlasts its deadline, however slowly bytes come.

use std::io::{self, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::endpoint::{Address, Endpoint};
use super::thrift::{self, Message, Struct, Value};

/// A socket whose reads and writes all end by `deadline`.
pub struct Socket {
    stream: TcpStream,
    deadline: Instant,
}

impl Socket {
    fn connect(address: &Address, deadline: Instant) -> Result<Self> {
        let stream = crate::runtime::call(time_left(deadline)?, async {
            Ok(tokio::net::TcpStream::connect((address.host.as_str(), address.port)).await?.into_std()?)
        })?;
        stream.set_nonblocking(false)?;
        stream.set_nodelay(true)?;
        Ok(Self { stream, deadline })
    }
}

fn time_left(deadline: Instant) -> io::Result<Duration> {
    let left = deadline.saturating_duration_since(Instant::now());
    if left.is_zero() { Err(io::ErrorKind::TimedOut.into()) } else { Ok(left) }
}

/// The kernel's timer may run out just short of the deadline: go round until the deadline itself has.
fn resume_on_timeout(error: io::Error) -> io::Error {
    if error.kind() == io::ErrorKind::WouldBlock { io::ErrorKind::Interrupted.into() } else { error }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.set_read_timeout(Some(time_left(self.deadline)?))?;
        match self.stream.read(buffer).map_err(resume_on_timeout)? {
            0 => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the metastore closed the connection")),
            length => Ok(length),
        }
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.set_write_timeout(Some(time_left(self.deadline)?))?;
        self.stream.write(bytes).map_err(resume_on_timeout)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Connection {
    socket: BufReader<Socket>,
    sequence: u32,
}

impl Connection {
    pub fn open(address: &Address, endpoint: &Endpoint, deadline: Instant) -> Result<Self> {
        let socket = BufReader::new(Socket::connect(address, deadline).context("cannot connect")?);
        let mut connection = Self { socket, sequence: 0 };
        let identity = Struct::default().with(1, endpoint.user.as_str()).with(2, Value::list::<&str>([]));
        // A metastore that declines this acts as its own user, which Hive's client accepts too.
        connection.call("set_ugi", &identity, deadline).context("cannot log in")?;
        Ok(connection)
    }

    /// After an error the connection is out of step, and must be dropped.
    pub fn call(&mut self, method: &str, arguments: &Struct, deadline: Instant) -> Result<Message> {
        self.socket.get_mut().deadline = deadline;
        self.sequence = self.sequence.wrapping_add(1);
        let (method, body) = (method.to_owned(), arguments.clone());
        let request = Message { method, kind: thrift::CALL, sequence: self.sequence, body };
        self.socket.get_mut().write_all(&request.encode())?;
        let reply = Message::decode(&mut self.socket)?;
        ensure!(
            matches!(reply.kind, thrift::REPLY | thrift::EXCEPTION)
                && (&reply.method, reply.sequence) == (&request.method, request.sequence),
            "the answer is to another call"
        );
        Ok(reply)
    }
}
