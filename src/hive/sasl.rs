//! Kerberos over Thrift's SASL transport (RFC 4752).
//!
//! The metastore proves its identity, and gets the strongest protection that it offers. The offer is
//! signed, so nobody in between can weaken it.

use std::io::{BufReader, Read, Write};
use std::sync::Arc;

use anyhow::{Context as _, Result, bail, ensure};

use super::calls::summary;
use super::socket::Socket;
use super::thrift::{push_sized, read_sized};
use crate::hadoop::gssapi::{Context, Login, Protection};

const START: u8 = 1;
const OK: u8 = 2;
const BAD: u8 = 3;
const ERROR: u8 = 4;
const COMPLETE: u8 = 5;

/// The bit of each level in an offer, strongest first: privacy, integrity, authentication.
const LEVELS: [(u8, Option<Protection>); 3] =
    [(4, Some(Protection::Sealed)), (2, Some(Protection::Signed)), (1, None)];
/// More than any cipher adds to a message.
const WRAPPING: usize = 128;

/// What protects each frame after the handshake.
pub struct Layer {
    context: Context,
    protection: Protection,
    longest_frame: usize,
}

impl Layer {
    pub fn push_frames(&mut self, message: &[u8], out: &mut Vec<u8>) -> Result<()> {
        for piece in message.chunks(self.longest_frame - WRAPPING) {
            push_sized(&self.context.wrap(piece, self.protection)?, out);
        }
        Ok(())
    }

    pub fn open_frame(&mut self, frame: &[u8]) -> Result<Vec<u8>> {
        self.context.unwrap(frame, self.protection)
    }
}

/// Logs in to the principal `service`. `None` means that frames go unprotected.
pub fn log_in(socket: &mut BufReader<Socket>, login: &Arc<Login>, service: &str) -> Result<Option<Layer>> {
    let start = {
        let (login, service) = (Arc::clone(login), service.to_owned());
        move || Context::start(&login, &service).inspect_err(|_| login.forget_tickets())
    };
    let (context, token) = (socket.get_ref().deadline)
        .run(async { tokio::task::spawn_blocking(start).await? })
        .with_context(|| format!("cannot get a Kerberos ticket for {service}"))?;
    handshake(socket, context, &token)
        .inspect_err(|_| login.forget_tickets())
        .with_context(|| format!("cannot log in to {service} with Kerberos"))
}

fn handshake(socket: &mut BufReader<Socket>, mut context: Context, token: &[u8]) -> Result<Option<Layer>> {
    send(socket, START, b"GSSAPI")?;
    send(socket, OK, token)?;
    let proof = receive(socket, OK)?;
    send(socket, OK, &context.step(&proof)?)?;
    ensure!(context.is_established(), "the metastore did not prove its identity");

    let offer = context.unwrap(&receive(socket, OK)?, Protection::Signed)?;
    let &[offered, high, middle, low] = offer.as_slice() else {
        bail!("its offer of protection is malformed")
    };
    let (level, protection) = LEVELS
        .into_iter()
        .find(|(level, _)| offered & level != 0)
        .context("it offers no known protection")?;
    let longest_frame = u32::from_be_bytes([0, high, middle, low]) as usize;
    ensure!(
        protection.is_none() || longest_frame > WRAPPING,
        "it takes frames of only {longest_frame} bytes"
    );
    // Our own longest frame: 8 MiB less a byte, or zero with no layer.
    let choice = if protection.is_some() { [level, 0x7f, 0xff, 0xff] } else { [level, 0, 0, 0] };
    send(socket, COMPLETE, &context.wrap(&choice, Protection::Signed)?)?;
    receive(socket, COMPLETE)?;
    tracing::debug!(?protection, "logged in to the metastore with kerberos");
    Ok(protection.map(|protection| Layer { context, protection, longest_frame }))
}

fn send(socket: &mut BufReader<Socket>, status: u8, payload: &[u8]) -> Result<()> {
    let mut message = vec![status];
    push_sized(payload, &mut message);
    Ok(socket.get_mut().write_all(&message)?)
}

fn receive(socket: &mut BufReader<Socket>, expected: u8) -> Result<Vec<u8>> {
    const IS_SASL_ON: &str = "if the metastore does not use Kerberos, remove the Kerberos keys from `hive`";
    let mut status = [0];
    if let Err(error) = socket.read_exact(&mut status) {
        bail!("{error}; {IS_SASL_ON}");
    }
    match status {
        [BAD | ERROR] => bail!(
            "the metastore said {:?}; check that `service_principal` is its hive.metastore.kerberos.principal, \
             and that its clock and this machine's are within five minutes; its log has the cause",
            summary(&String::from_utf8_lossy(&read_sized(socket)?))
        ),
        [status] if status == expected => read_sized(socket),
        _ => bail!("the answer is not SASL; {IS_SASL_ON}"),
    }
}
