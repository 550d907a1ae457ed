//! The kernel's sockets, on a thread of their own so that they answer while Lua runs.

use super::message::{Channel, Key, Message};
use rprof_model::{Context, Result, error};
use rustix::process::{Signal, getpid, kill_process};
use serde_json::{Value, json};
use std::path::Path;
use std::sync::mpsc;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use zeromq::{PubSocket, RepSocket, RouterSocket, Socket, SocketRecv, SocketSend, ZmqMessage, ZmqResult};

struct Sockets {
    key: Key,
    shell: RouterSocket,
    control: RouterSocket,
    broadcast: PubSocket,
    heartbeat: RepSocket,
    _input: RouterSocket,
}

async fn bound<S: Socket>(connection: &Value, port: &str) -> Result<S> {
    let (mut socket, address) = (
        S::new(),
        format!("tcp://{}:{}", connection["ip"].as_str().unwrap_or("127.0.0.1"), connection[port]),
    );
    socket.bind(&address).await.context(|| format!("cannot listen on {address}"))?;
    Ok(socket)
}

impl Sockets {
    async fn bind(connection: &Value) -> Result<Self> {
        Ok(Self {
            key: Key(connection["key"].as_str().ok_or_else(|| error!("it has no key"))?.into()),
            shell: bound(connection, "shell_port").await?,
            control: bound(connection, "control_port").await?,
            broadcast: bound(connection, "iopub_port").await?,
            heartbeat: bound(connection, "hb_port").await?,
            _input: bound(connection, "stdin_port").await?,
        })
    }

    /// A client that has gone is no reason to stop.
    async fn send(&mut self, message: Message) {
        let (channel, mut frames) = (message.channel, message.encode(&self.key).into_iter());
        let mut whole = ZmqMessage::from(frames.next().unwrap_or_default());
        frames.for_each(|frame| whole.push_back(frame.into()));
        _ = match channel {
            Channel::Shell => self.shell.send(whole).await,
            Channel::Control => self.control.send(whole).await,
            Channel::Broadcast => self.broadcast.send(whole).await,
        };
    }

    async fn take(
        &mut self,
        channel: Channel,
        frames: ZmqResult<ZmqMessage>,
        requests: &mpsc::Sender<Message>,
    ) {
        let frames =
            frames.map(|frames| frames.iter().map(|frame| frame.to_vec()).collect()).unwrap_or_default();
        let Some(request) = Message::decode(channel, frames, &self.key) else { return };
        if ["interrupt_request", "shutdown_request"].contains(&request.kind()) {
            _ = kill_process(getpid(), Signal::INT);
        }
        let answer = match (request.kind(), channel) {
            ("interrupt_request", _) => json!({"status": "ok"}),
            ("kernel_info_request", Channel::Control) => super::description(),
            _ => return drop(requests.send(request)),
        };
        for message in [request.status("busy"), request.reply(answer), request.status("idle")] {
            self.send(message).await;
        }
    }

    async fn serve(mut self, requests: mpsc::Sender<Message>, mut outgoing: UnboundedReceiver<Message>) {
        loop {
            tokio::select! {
                Some(message) = outgoing.recv() => self.send(message).await,
                frames = self.shell.recv() => self.take(Channel::Shell, frames, &requests).await,
                frames = self.control.recv() => self.take(Channel::Control, frames, &requests).await,
                Ok(beat) = self.heartbeat.recv() => drop(self.heartbeat.send(beat).await),
            }
        }
    }
}

/// Listens where a connection file says. Gives the requests, and a way to send.
pub fn listen(file: &Path) -> Result<(mpsc::Receiver<Message>, UnboundedSender<Message>)> {
    let job = || format!("cannot use the connection file {}", file.display());
    let connection: Value = serde_json::from_slice(&std::fs::read(file).context(job)?).context(job)?;
    if connection["transport"] != "tcp" || connection["signature_scheme"] != "hmac-sha256" {
        return Err(error!("only the tcp transport and hmac-sha256 signatures are supported").within(job()));
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().context(job)?;
    let sockets = runtime.block_on(Sockets::bind(&connection)).map_err(|error| error.within(job()))?;
    let ((to_kernel, requests), (sender, outgoing)) = (mpsc::channel(), unbounded_channel());
    std::thread::Builder::new()
        .name("jupyter".into())
        .spawn(move || runtime.block_on(sockets.serve(to_kernel, outgoing)))
        .context(job)?;
    Ok((requests, sender))
}
