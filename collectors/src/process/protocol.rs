//! What the shell and a keeper say to each other.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::io::{Error, Read, Result, Write};
use std::os::unix::net::UnixStream;

/// The first message.
#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub words: Vec<OsString>,
    pub environment: Vec<(OsString, Option<OsString>)>,
    pub folder: Option<OsString>,
    pub in_background: bool,
    pub file_limit: Option<u64>,
}

/// The later messages. The end of the stream asks for everything to be stopped.
#[derive(Serialize, Deserialize)]
pub enum Request {
    Go,
    Signal(i32),
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Ready { pid: i32 },
    Running,
    Failed { errno: i32 },
    Exited(Exit),
}

/// How a command ended.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Exit {
    /// Its exit code, or 128+N for signal N.
    pub status: i32,
    /// The signal that killed it.
    pub signal: Option<i32>,
    pub(crate) usage: Option<Usage>,
}

/// What a command used, with the children that it waited for. Times are nanoseconds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Usage {
    pub wall: i64,
    pub user: i64,
    pub system: i64,
    pub peak_bytes: i64,
    pub page_faults: i64,
    pub context_switches: i64,
}

pub fn send(mut socket: &UnixStream, message: &impl Serialize) -> Result<()> {
    let body = postcard::to_stdvec(message).map_err(Error::other)?;
    socket.write_all(&[&(body.len() as u32).to_ne_bytes()[..], &body].concat())
}

pub fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> Result<T> {
    let mut length = [0; 4];
    socket.read_exact(&mut length)?;
    let mut body = vec![0; u32::from_ne_bytes(length) as usize];
    socket.read_exact(&mut body)?;
    postcard::from_bytes(&body).map_err(Error::other)
}
