//! One logged-in connection to one metastore: plain, framed, or framed and protected by Kerberos.

use std::io::{self, BufReader, Cursor, Read, Write};

use anyhow::{Context, Result, anyhow, ensure};

use super::endpoint::{Address, Endpoint, Identity};
use super::sasl;
use super::socket::{Deadline, Socket};
use super::thrift::{self, Message, Struct, Value};

pub struct Connection {
    socket: BufReader<Socket>,
    is_framed: bool,
    layer: Option<sasl::Layer>,
    /// What is left of the last frame.
    frame: Cursor<Vec<u8>>,
    sequence: u32,
}

impl Connection {
    pub fn open(address: &Address, endpoint: &Endpoint, deadline: Deadline) -> Result<Self> {
        let socket = BufReader::new(Socket::connect(address, deadline).context("cannot connect")?);
        let mut this = Self {
            socket,
            is_framed: endpoint.is_framed,
            layer: None,
            frame: Cursor::default(),
            sequence: 0,
        };
        match &endpoint.identity {
            Identity::Claimed => {
                let user = Struct::default().with(1, endpoint.user.as_str()).with(2, Value::list::<&str>([]));
                // A metastore that declines this acts as its own user, which Hive's client accepts too.
                this.call("set_ugi", &user, deadline).map_err(|error| match deadline.left() {
                    // One that wants SASL hangs up, or answers in it.
                    Ok(_) => anyhow!(
                        "{error:#}; if the metastore uses Kerberos, set `keytab` or `service_principal`"
                    ),
                    Err(_) => error,
                })?;
            }
            Identity::Kerberos { login, service } => {
                this.layer = sasl::log_in(&mut this.socket, login, &service.replace("_HOST", &address.host))?;
                this.is_framed = true;
            }
        }
        Ok(this)
    }

    /// After an error the connection is out of step, and must be dropped.
    pub fn call(&mut self, method: &str, arguments: &Struct, deadline: Deadline) -> Result<Message> {
        self.socket.get_mut().deadline = deadline;
        self.sequence = self.sequence.wrapping_add(1);
        let (method, body) = (method.to_owned(), arguments.clone());
        let request = Message { method, kind: thrift::CALL, sequence: self.sequence, body };
        self.send(request.encode())?;
        let reply = Message::decode(self)?;
        ensure!(
            matches!(reply.kind, thrift::REPLY | thrift::EXCEPTION)
                && (&reply.method, reply.sequence) == (&request.method, request.sequence),
            "the answer is to another call"
        );
        Ok(reply)
    }

    fn send(&mut self, message: Vec<u8>) -> Result<()> {
        let mut wire = Vec::new();
        match &mut self.layer {
            Some(layer) => layer.push_frames(&message, &mut wire)?,
            None if self.is_framed => thrift::push_sized(&message, &mut wire),
            None => wire = message,
        }
        Ok(self.socket.get_mut().write_all(&wire)?)
    }

    fn next_frame(&mut self) -> Result<Vec<u8>> {
        let frame = thrift::read_sized(&mut self.socket)?;
        match &mut self.layer {
            Some(layer) => layer.open_frame(&frame),
            None => Ok(frame),
        }
    }
}

impl Read for Connection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.is_framed {
            return self.socket.read(buffer);
        }
        if self.frame.position() == self.frame.get_ref().len() as u64 {
            self.frame = Cursor::new(self.next_frame().map_err(io::Error::other)?);
        }
        self.frame.read(buffer)
    }
}
