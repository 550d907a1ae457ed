//! The rules that are built in, and as much of GL's state as they need.
//!
//! A finding must be true, so state is forgotten at any call that may have changed it unseen.

use super::effects::{Effect, effect};
use foldhash::{HashMap, HashSet};
use rprof_model::gl::argument;

/// A map that does not wait takes a few microseconds.
const STALL: i64 = 100_000;
/// Smaller uploads cost no more than checking for them would.
const LEAST_UPLOAD: i64 = 256;

#[derive(Clone, Copy)]
pub enum Broken {
    MapStall,
    Readback,
    Finish,
    LateShader,
    RepeatedUpload,
    WholeMap,
    RebindMapped,
    RedundantBind,
    RedundantState,
}

/// Each rule's name and remedy, in the order of [`Broken`].
pub const RULES: [(&str, &str); 9] = [
    (
        "map-stall",
        "Orphan the buffer, or rotate among several, or map a range unsynchronized behind a fence.",
    ),
    ("readback", "Read into a pixel buffer or poll the query, and fetch the result some frames later."),
    ("finish", "Remove it, or wait on a fence from an earlier frame."),
    ("late-shader", "Compile and link while loading, or cache program binaries."),
    ("repeated-upload", "The data is there already: upload only when it changes."),
    ("whole-map", "Map only what changes, with glMapBufferRange and an invalidate bit."),
    ("rebind-mapped", "A mapped buffer is written through its pointer: bind it only to unmap."),
    ("redundant-bind", "It is bound already: track bindings, and skip the call."),
    ("redundant-state", "It has that value already: track state, and skip the call."),
];

/// The size and digest of what a call passed.
type Data = Option<(i64, i64)>;

pub struct Call<'a> {
    pub number: i64,
    pub frame: Option<i64>,
    pub duration: Option<i64>,
    pub data: Data,
    pub thread: Option<i64>,
    pub name: &'a str,
    pub args: &'a str,
    pub result: &'a str,
    /// Whether it is the tracer's, and stands for nothing that the program did.
    pub is_made_up: bool,
}

/// What is known of the context that is current in one thread.
#[derive(Default)]
struct Context<'a> {
    /// By family, target and texture unit: the function and the arguments that last set it.
    state: HashMap<(&'a str, &'a str, &'a str), (&'a str, &'a str)>,
    unit: &'a str,
    is_in_list: bool,
    mapped: HashSet<&'a str>,
    /// The addresses that whole buffers are mapped at.
    whole_maps: HashSet<&'a str>,
    /// By kind and name of object: the last upload to it.
    uploads: HashMap<(&'a str, &'a str), (&'a str, Data)>,
    renders_to_textures: bool,
    has_pack_buffer: bool,
}

impl<'a> Context<'a> {
    fn place(&self, family: &'a str, target: &'a str) -> (&'a str, &'a str, &'a str) {
        (
            family,
            target,
            if family == "glBindTexture" || target.starts_with("GL_TEXTURE") { self.unit } else { "" },
        )
    }

    /// The object that a call acts on: by its name, or by what is bound to its target.
    fn object(&self, call: &Call<'a>, family: &'a str) -> Option<&'a str> {
        let bound =
            || self.state.get(&self.place(family, argument(call.args, "target")?))?.1.rsplit(" = ").next();
        argument(call.args, "buffer").or_else(bound)
    }

    /// Notes a value, and tells whether it was the value already.
    fn set(&mut self, family: &'a str, target: &'a str, call: &Call<'a>) -> bool {
        let place = self.place(family, target);
        self.state.insert(place, (call.name, call.args)) == Some((call.name, call.args)) && !self.is_in_list
    }

    fn bind(&mut self, call: &Call<'a>, broken: &mut dyn FnMut(Broken)) {
        let family = call.name.trim_end_matches(char::is_uppercase);
        // GL_FRAMEBUFFER is two targets at once, so only the last such bind is remembered.
        let target =
            argument(call.args, "target").filter(|_| family != "glBindFramebuffer").unwrap_or_default();
        let is_redundant = self.set(family, target, call);
        if family == "glBindVertexArray" && !is_redundant {
            self.state.remove(&("glBindBuffer", "GL_ELEMENT_ARRAY_BUFFER", ""));
        }
        if target.starts_with("GL_PIXEL_PACK_BUFFER") {
            self.has_pack_buffer = argument(call.args, "buffer") != Some("0");
        }
        self.renders_to_textures |=
            family == "glBindFramebuffer" && argument(call.args, "framebuffer") != Some("0");
        if is_redundant {
            let is_mapped = argument(call.args, "buffer").is_some_and(|buffer| self.mapped.contains(buffer));
            broken(if is_mapped { Broken::RebindMapped } else { Broken::RedundantBind });
        }
    }

    fn map(&mut self, call: &Call<'a>, broken: &mut dyn FnMut(Broken)) {
        if call.duration.is_some_and(|duration| duration >= STALL) && !call.args.contains("UNSYNCHRONIZED") {
            broken(Broken::MapStall);
        }
        if !call.name.contains("Range") && !call.args.contains("GL_READ_ONLY") {
            self.whole_maps.insert(call.result);
            broken(Broken::WholeMap);
        }
        self.mapped.extend(self.object(call, "glBindBuffer").filter(|_| !call.args.contains("PERSISTENT")));
        self.uploads.retain(|(kind, _), _| *kind == "glBindTexture");
    }

    fn upload(&mut self, call: &Call<'a>, family: &'a str, broken: &mut dyn FnMut(Broken)) {
        let Some(object) = self.object(call, family) else { return self.uploads.clear() };
        let kind = if family.is_empty() { "glBindBuffer" } else { family };
        // A shader may have written to it since.
        let is_volatile =
            ["STORAGE", "ATOMIC", "FEEDBACK", "PIXEL_PACK"].iter().any(|target| call.args.contains(target))
                || kind == "glBindTexture" && self.renders_to_textures;
        let last = self.uploads.insert((kind, object), (call.args, call.data));
        if last == Some((call.args, call.data))
            && call.data.is_some_and(|(bytes, _)| bytes >= LEAST_UPLOAD)
            && !is_volatile
        {
            broken(Broken::RepeatedUpload);
        }
    }

    fn is_reading_into_a_buffer(&self, call: &Call<'a>) -> bool {
        self.has_pack_buffer && !call.name.contains("Buffer") && !call.name.contains("Query")
    }
}

#[derive(Default)]
pub struct Checker<'a> {
    effects: HashMap<&'a str, Effect>,
    contexts: HashMap<Option<i64>, Context<'a>>,
}

impl<'a> Checker<'a> {
    /// Takes the next call, and tells `broken` of each rule that it breaks.
    pub fn check(&mut self, call: &Call<'a>, broken: &mut dyn FnMut(Broken)) {
        let effect = *self.effects.entry(call.name).or_insert_with(|| effect(call.name));
        if effect == Effect::None {
            return;
        }
        let (context, is_mid_run) =
            (self.contexts.entry(call.thread).or_default(), call.frame.is_some_and(|frame| frame > 0));
        let mut breaks_if = |is_broken: bool, rule| {
            if is_broken {
                broken(rule)
            }
        };
        // Some formats name a call and give no arguments.
        let has_arguments = !call.args.is_empty();
        match effect {
            Effect::Bind if has_arguments => context.bind(call, broken),
            Effect::Set(family) if has_arguments => {
                breaks_if(context.set(family, "", call), Broken::RedundantState)
            }
            Effect::Enable if has_arguments => breaks_if(
                context.set("glEnable", argument(call.args, "cap").unwrap_or(call.args), call),
                Broken::RedundantState,
            ),
            Effect::ActiveTexture if has_arguments => {
                context.unit = call.args;
                breaks_if(context.set("glActiveTexture", "", call), Broken::RedundantState);
            }
            Effect::Map => context.map(call, broken),
            Effect::Unmap => {
                match context.object(call, "glBindBuffer") {
                    Some(buffer) => _ = context.mapped.remove(buffer),
                    None => context.mapped.clear(),
                }
                context.whole_maps.retain(|_| !context.mapped.is_empty());
            }
            Effect::Copy => breaks_if(
                argument(call.args, "dest").is_some_and(|address| context.whole_maps.remove(address)),
                Broken::WholeMap,
            ),
            Effect::Upload(family) => context.upload(call, family, broken),
            Effect::Readback => {
                let only_polls = call.name.contains("Query")
                    && argument(call.args, "pname").is_none_or(|name| {
                        name.contains("AVAILABLE")
                            || name.contains("NO_WAIT")
                            || call.duration.is_none_or(|duration| duration < STALL)
                    });
                breaks_if(
                    call.frame.is_some() && !only_polls && !context.is_reading_into_a_buffer(call),
                    Broken::Readback,
                );
            }
            Effect::Finish => breaks_if(call.frame.is_some(), Broken::Finish),
            Effect::Compile => {
                context.state.remove(&("glUseProgram", "", ""));
                breaks_if(is_mid_run, Broken::LateShader);
            }
            Effect::Writes => context.uploads.clear(),
            Effect::Forgets(start) => {
                context.state.retain(|(family, ..), _| !family.starts_with(start));
                context.is_in_list =
                    call.name == "glNewList" || context.is_in_list && call.name != "glEndList";
                if start.is_empty() {
                    context.unit = "";
                    context.uploads.clear();
                }
            }
            _ => {}
        }
    }
}
