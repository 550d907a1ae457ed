//! A recording that is running.

use super::instruments::CONTROL;
use super::recording::{Voice, announce};
use super::{Exposed, Object};
use crate::call::Call;
use crate::declare::{Class, Function, field};
use crate::errors::FromLuaError;
use crate::progress::Busy;
use mlua::{Lua, MultiValue, Value};
use rprof_collectors::cpu::{Options, Recorder};
use rprof_engine::{Recording, Session};
use rprof_model::{Result, error, with_separators};
use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

struct Shared {
    pid: Option<i32>,
    started: Instant,
    delay: Duration,
    duration: Option<Duration>,
    voice: Voice,
    running: RefCell<Option<Recording>>,
    saved: RefCell<Option<Result<Session>>>,
}

#[derive(Clone)]
pub struct Handle(Rc<Shared>);

impl Handle {
    pub fn new(recording: Recording, options: &Options, voice: Voice) -> Self {
        Self(Rc::new(Shared {
            pid: recording.recorder.pid(),
            started: Instant::now(),
            delay: options.delay,
            duration: options.duration,
            voice,
            running: Some(recording).into(),
            saved: None.into(),
        }))
    }

    pub fn is_running(&self) -> bool {
        self.0.running.borrow().is_some()
    }

    pub fn with<T>(&self, act: impl FnOnce(&Recording) -> Result<T>) -> Result<T> {
        act(self.0.running.borrow().as_ref().ok_or_else(|| error!("the recording has been stopped"))?)
    }

    fn status(&self, recorder: &Recorder) -> String {
        let Shared { started, delay, duration, .. } = &*self.0;
        let seconds_to = |end: Duration| end.saturating_sub(started.elapsed()).as_secs_f64().ceil();
        if started.elapsed() < *delay {
            return format!("sampling starts in {} s", seconds_to(*delay));
        }
        let left = duration
            .map(|duration| format!(", {} s to go", seconds_to(delay.saturating_add(duration))))
            .unwrap_or_default();
        format!("recording: {} samples{left}", with_separators(recorder.samples() as i64))
    }

    pub fn wait(&self) -> Result<Session> {
        let busy = (!self.0.voice.is_quiet).then(|| Busy::with("recording"));
        // Ctrl-C is an error of the wait, and only ends the recording sooner.
        while let Ok(false) = self.with(|Recording { recorder, .. }| {
            busy.iter().for_each(|busy| busy.update(self.status(recorder) + "; Ctrl-C keeps them"));
            recorder.wait(Duration::from_millis(500))
        }) {}
        drop(busy);
        self.stop()
    }

    pub fn stop(&self) -> Result<Session> {
        if let Some(recording) = self.0.running.take() {
            let _busy = (!self.0.voice.is_quiet).then(|| Busy::with("naming functions and saving"));
            let session = self.0.saved.borrow_mut().insert(recording.stop()).clone()?;
            announce(&session, self.0.voice)?;
        }
        self.0.saved.borrow().clone().unwrap_or_else(|| Err(error!("the recording failed")))
    }
}

fn set_paused(call: &mut Call<'_>, is_paused: bool) -> Result<MultiValue> {
    call.this::<Handle>()?.with(|recording| recording.set_paused(is_paused))?;
    call.give(())
}

pub static CLASS: Class = Class {
    name: "Recording",
    receiver: "recording:",
    doc: "A recording that `rprof.start` began.",
    fields: &[field("pid", "integer?", "The process that was launched or attached to.")],
    functions: &[
        &[
            Function {
                name: "pause",
                parameters: &[],
                options: &[],
                returns: "",
                doc: "Stops taking samples, timers and instruments. The program runs on.",
                example: "local recording = rprof.start{\"./app\", 30}\nrecording:pause()",
                call: |call| set_paused(call, true),
            },
            Function {
                name: "resume",
                parameters: &[],
                options: &[],
                returns: "",
                doc: "Takes them again.",
                example: "local recording = rprof.start{\"./app\", 30}\nrecording:pause()\nrecording:resume()",
                call: |call| set_paused(call, false),
            },
            Function {
                name: "wait",
                parameters: &[],
                options: &[],
                returns: "Session",
                doc: "Waits for the program to end or the time to be up, and saves the session.",
                example: "rprof.start{\"./app\", 0.1}:wait()",
                call: |call| call.this::<Handle>()?.wait().and_then(|session| call.give(Object(session))),
            },
            Function {
                name: "stop",
                parameters: &[],
                options: &[],
                returns: "Session",
                doc: "Ends the recording and any command that it launched, and saves the session.",
                example: "rprof.start{\"./app\", 30}:stop()",
                call: |call| call.this::<Handle>()?.stop().and_then(|session| call.give(Object(session))),
            },
        ],
        CONTROL,
    ],
};

impl Exposed for Handle {
    const CLASS: &'static Class = &CLASS;

    fn text(&self) -> Result<String> {
        Ok(self
            .with(|Recording { recorder, .. }| Ok(self.status(recorder)))
            .unwrap_or_else(|_| "a recording that has been stopped".into()))
    }

    fn field(&self, lua: &Lua, key: &Value) -> Result<Option<Value>> {
        key.as_string().filter(|key| **key == "pid").map(|_| lua.pack(self.0.pid).ours()).transpose()
    }

    fn close(&self) -> Result<()> {
        self.stop().map(drop)
    }
}
