//! Jupyter's messages, and their signed form on the wire.

use hmac::{Hmac, KeyInit, Mac};
use rprof_model::{hex, unhex};
use serde_json::{Value, json};
use sha2::Sha256;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub const PROTOCOL: &str = "5.3";
const DELIMITER: &[u8] = b"<IDS|MSG>";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Channel {
    #[default]
    Shell,
    Control,
    Broadcast,
}

#[derive(Clone, Default)]
pub struct Message {
    pub channel: Channel,
    /// Who it is from or for.
    route: Vec<Vec<u8>>,
    header: Value,
    parent: Value,
    pub content: Value,
}

/// Signs and checks messages. With an empty key, the client has asked for neither.
#[derive(Clone)]
pub struct Key(pub String);

impl Key {
    fn digest(&self, parts: &[Vec<u8>]) -> Option<Hmac<Sha256>> {
        let mut digest = Hmac::new_from_slice(self.0.as_bytes()).ok().filter(|_| !self.0.is_empty())?;
        parts.iter().for_each(|part| Mac::update(&mut digest, part));
        Some(digest)
    }
}

impl Message {
    pub fn kind(&self) -> &str {
        self.header["msg_type"].as_str().unwrap_or_default()
    }

    /// None unless it is well formed and was signed with the key.
    pub fn decode(channel: Channel, mut frames: Vec<Vec<u8>>, key: &Key) -> Option<Self> {
        let body = frames.split_off(frames.iter().position(|frame| frame == DELIMITER)?);
        let (signature, parts) = (body.get(1)?, body.get(2..6)?);
        if let Some(digest) = key.digest(parts) {
            digest.verify_slice(&unhex(str::from_utf8(signature).ok()?)?).ok()?;
        }
        let json = |index: usize| serde_json::from_slice(&parts[index]).ok();
        Some(Self { channel, route: frames, header: json(0)?, parent: json(1)?, content: json(3)? })
    }

    pub fn encode(self, key: &Key) -> Vec<Vec<u8>> {
        let parts =
            [self.header, self.parent, json!({}), self.content].map(|part| part.to_string().into_bytes());
        let signature =
            key.digest(&parts).map(|digest| hex(&digest.finalize().into_bytes())).unwrap_or_default();
        self.route.into_iter().chain([DELIMITER.into(), signature.into_bytes()]).chain(parts).collect()
    }

    /// A message to every client, caused by this one.
    pub fn broadcast(&self, kind: &str, content: Value) -> Self {
        static SENT: AtomicU64 = AtomicU64::new(0);
        static SESSION: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
            format!("{}-{}", std::process::id(), jiff::Timestamp::now().as_nanosecond())
        });
        let header = json!({
            "msg_id": format!("{}-{}", *SESSION, SENT.fetch_add(1, Relaxed)),
            "session": *SESSION,
            "username": "kernel",
            "date": format!("{:.6}", jiff::Timestamp::now()),
            "msg_type": kind,
            "version": PROTOCOL,
        });
        let parent = if self.header.is_null() { json!({}) } else { self.header.clone() };
        Self { channel: Channel::Broadcast, route: vec![kind.into()], header, parent, content }
    }

    /// Tells every client how far the kernel is with this.
    pub fn status(&self, state: &str) -> Self {
        self.broadcast("status", json!({"execution_state": state}))
    }

    /// The answer to this request.
    pub fn reply(&self, content: Value) -> Self {
        Self {
            channel: self.channel,
            route: self.route.clone(),
            ..self.broadcast(&self.kind().replace("_request", "_reply"), content)
        }
    }
}
