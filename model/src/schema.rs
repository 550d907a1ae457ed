//! Each table's columns, declared once. Files, empty tables, units, help and the reference all
//! come from here.

use crate::Unit;

/// How a column's values are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// A signed 64-bit integer.
    Integer,
    /// A 64-bit float.
    Float,
    /// UTF-8.
    Text,
    /// True or false.
    Boolean,
}

/// A column of a [`Table`].
#[derive(Clone, Copy, Debug)]
pub struct Column {
    /// Its name in queries.
    pub name: &'static str,
    /// How it is stored.
    pub kind: Type,
    /// What its numbers measure.
    pub unit: Option<Unit>,
    /// Whether it is looked up when a query needs it, and so is not in the file.
    pub joined: bool,
    /// What it means.
    pub doc: &'static str,
}

/// A table that every session has.
#[derive(Debug)]
pub struct Table {
    /// Its name as a field of a session, in SQL and on disk.
    pub name: &'static str,
    /// What one row is.
    pub row: &'static str,
    /// Its columns, in order.
    pub columns: &'static [Column],
}

impl Table {
    /// The columns that its file holds.
    pub fn stored(&self) -> impl Iterator<Item = &'static Column> + use<> {
        self.columns.iter().filter(|column| !column.joined)
    }

    /// Its columns that have a unit.
    pub fn units(&self) -> Vec<(&'static str, Unit)> {
        self.columns.iter().filter_map(|column| Some((column.name, column.unit?))).collect()
    }

    /// Whether it has a column of this name.
    pub fn has(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column.name == name)
    }
}

const fn column(name: &'static str, kind: Type, doc: &'static str) -> Column {
    Column { name, kind, unit: None, joined: false, doc }
}

const fn id(name: &'static str, doc: &'static str) -> Column {
    column(name, Type::Integer, doc)
}

const fn text(name: &'static str, doc: &'static str) -> Column {
    column(name, Type::Text, doc)
}

const fn measure(name: &'static str, unit: Unit, doc: &'static str) -> Column {
    Column { unit: Some(unit), ..column(name, Type::Integer, doc) }
}

const fn time(name: &'static str, doc: &'static str) -> Column {
    measure(name, Unit::Timestamp, doc)
}

const fn duration(name: &'static str, doc: &'static str) -> Column {
    measure(name, Unit::Duration, doc)
}

const fn joined(column: Column) -> Column {
    Column { joined: true, ..column }
}

/// Every table, in the order that help lists them.
pub const TABLES: &[&Table] = &[
    &SAMPLES,
    &DIAGNOSTICS,
    &STACKS,
    &LOCATIONS,
    &MODULES,
    &THREADS,
    &EVENTS,
    &EDGES,
    &GL_CALLS,
    &FRAMES,
    &SPANS,
    &TIMERS,
    &COUNTERS,
];

/// The `samples` table.
pub const SAMPLES: Table = Table {
    name: "samples",
    row: "a sample, a wait, or an imported stack",
    columns: &[
        time("time", "When it was taken; for a wait, when it began."),
        id("pid", "The process id."),
        id("tid", "The thread id."),
        joined(text("process", "The name of the process.")),
        joined(text("thread", "The name of the thread.")),
        id("cpu", "The CPU that it ran on, or left."),
        text("event", "What was counted, such as `cpu-clock` or `off-cpu`."),
        column(
            "weight",
            Type::Integer,
            "How much of the event it stands for: ns for CPU time and waits. It has a fraction if an imported file's had.",
        ),
        measure("count", Unit::Count, "The samples that the row stands for. Null if a file does not say."),
        id("stack", "Its row in `stacks`."),
        joined(text("symbol", "The function that was running.")),
        joined(text("inlined", "The innermost function inlined at that address.")),
        joined(text("module", "A file's base name, or `[kernel]`, `[vdso]`, `[jit]`.")),
        joined(text("file", "The source file of the instruction.")),
        joined(id("line", "The line in that file.")),
        text("state", "For a wait: `blocked` or `preempted`."),
        duration("duration", "For a wait: its whole length, however `weight` is clipped."),
        id("task", "Its row in `threads`."),
        joined(text("labels", "A pprof file's labels.")),
    ],
};

/// The `diagnostics` table.
pub const DIAGNOSTICS: Table = Table {
    name: "diagnostics",
    row: "something lost or doubtful",
    columns: &[
        text("kind", "A fixed name, such as `lost-samples` or `truncated-stacks`."),
        measure("count", Unit::Count, "How often it happened."),
        text("message", "What it means, and what to do about it."),
    ],
};

/// The `stacks` table.
pub const STACKS: Table = Table {
    name: "stacks",
    row: "a distinct stack",
    columns: &[
        id("stack", "Its id, which holds only within one session."),
        id("parent", "The stack of its caller, always a lower id. Null at a root."),
        id("location", "Its innermost frame, in `locations`."),
    ],
};

/// The `locations` table.
pub const LOCATIONS: Table = Table {
    name: "locations",
    row: "a function at a code address",
    columns: &[
        id("location", "The id of the address. Inlining gives it several rows."),
        id("depth", "0 for the function itself; 1 and up for each function inlined there."),
        id("module_id", "Its row in `modules`."),
        measure("address", Unit::Address, "The address in the ELF file. For a caller, inside its call."),
        text("symbol", "The demangled name."),
        text("file", "The source file."),
        id("line", "The line: of the instruction, or of the call that was inlined."),
    ],
};

/// The `modules` table.
pub const MODULES: Table = Table {
    name: "modules",
    row: "a file or region that code ran in",
    columns: &[
        id("module_id", "Its id."),
        text("module", "A file's base name, or `[kernel]`, `[vdso]`, `[jit]`."),
        text("kind", "`file`, `kernel`, `vdso` or `jit`."),
        text("path", "The file, as its process saw it."),
        text("build_id", "The ELF build id."),
        column("modified", Type::Integer, "When the file was last written, in ns since 1970."),
        column("unread", Type::Boolean, "Whether the file was gone, so that addresses are file offsets."),
    ],
};

/// The `threads` table.
pub const THREADS: Table = Table {
    name: "threads",
    row: "a thread under one name",
    columns: &[
        id("task", "Its id. An exec or a rename starts another."),
        id("pid", "The process id."),
        id("tid", "The thread id."),
        text("process", "The name of the process."),
        text("thread", "The name of the thread."),
        text("labels", "A pprof file's other labels, as `key=value` with commas between."),
    ],
};

/// The `events` table.
pub const EVENTS: Table = Table {
    name: "events",
    row: "something that was counted",
    columns: &[
        text("event", "Its name."),
        text("unit", "The unit of its weights: `ns`, `bytes`, `count`, or an imported file's own."),
        column("scale", Type::Float, "What its weights were multiplied by, if the counter was shared."),
        measure("samples", Unit::Count, "Its samples in the saved session."),
    ],
};

/// The `edges` table.
pub const EDGES: Table = Table {
    name: "edges",
    row: "a caller and a callee, in a file that has no stacks",
    columns: &[
        text("caller", "The function that calls. Null if the file does not say."),
        text("caller_module", "Its module."),
        text("callee", "The function that is called."),
        text("callee_module", "Its module."),
        text("event", "What `weight` counts."),
        column("weight", Type::Integer, "The cost of those calls, with all that they call."),
        measure("calls", Unit::Count, "How many there were."),
    ],
};

const LEAST: Column = duration("duration_min", "Over repeated runs, the least `duration`.");
const MEDIAN: Column = duration("duration_median", "Their median.");
const MOST: Column = duration("duration_max", "The most.");

/// The `gl_calls` table.
pub const GL_CALLS: Table = Table {
    name: "gl_calls",
    row: "a GL call",
    columns: &[
        column("call", Type::Integer, "apitrace's number for it. Calls that were timed live count from 0."),
        id("frame", "Its frame, counted from 0. Null after the last swap."),
        text("name", "The function."),
        text("args", "Its arguments."),
        time("time", "When it began."),
        duration("duration", "How long it took on the CPU."),
        duration("gpu_time", "When the GPU began it, from the start of the GPU pass."),
        duration("gpu_duration", "How long it took on the GPU."),
        measure("pixels", Unit::Count, "The pixels that it drew."),
        id("program", "For a draw, the shader program in use."),
        measure("bytes", Unit::Bytes, "The size of the data passed."),
        text("result", "What it returned when it was traced."),
        id("digest", "The CRC-32 of the data passed."),
        id("gl_thread", "The trace's number for its thread, or if it was timed live the thread id."),
        text("note", "`fake` if the tracer made it up, `incomplete` if it never returned."),
        LEAST,
        MEDIAN,
        MOST,
    ],
};

/// The `frames` table.
pub const FRAMES: Table = Table {
    name: "frames",
    row: "a rendered frame",
    columns: &[
        id("frame", "Its number, counted from 0."),
        id("pid", "The process id."),
        time("time", "When it began."),
        duration("duration", "How long it took."),
        text("source", "What marked its end, such as `swap` or `RPROF_FRAME`."),
        text("surface", "The window that it was drawn to."),
        measure("calls", Unit::Count, "Its GL calls."),
        duration("unattributed", "The part of `duration` that is in no call."),
        duration("gpu_duration", "The GPU time of its draws."),
        LEAST,
        MEDIAN,
        MOST,
    ],
};

/// The `spans` table.
pub const SPANS: Table = Table {
    name: "spans",
    row: "one run of a timer, or a trace span",
    columns: &[
        time("time", "When it began."),
        duration("duration", "How long it lasted."),
        id("pid", "The process id."),
        id("tid", "The thread id."),
        text("context", "The context of its timer."),
        text("name", "Its name."),
        id("depth", "How many spans enclose it."),
        column("async", Type::Boolean, "Whether it may end on another thread."),
        duration("self", "Its time, less any suspension and the spans inside it."),
        duration("suspended", "The part of `duration` that `timers` leaves out."),
        column("recursive", Type::Boolean, "Whether a run of the same timer encloses it."),
        id("timer", "Its row in `timers`."),
    ],
};

/// The `timers` table.
pub const TIMERS: Table = Table {
    name: "timers",
    row: "a node of the timer tree",
    columns: &[
        text("context", "Its context."),
        text("name", "Its name."),
        text("path", "The names from the root down to it, with `/` between them."),
        measure("count", Unit::Count, "How often it ran to its end."),
        duration("total", "Its time, with its children's. Recursion counts once."),
        duration("self", "Its time, less its children's."),
        duration("min", "Its fastest run."),
        duration("max", "Its slowest run."),
        id("depth", "How many nodes are above it."),
        id("timer", "Its id."),
        id("parent", "The id of the node above it."),
    ],
};

/// The `counters` table.
pub const COUNTERS: Table = Table {
    name: "counters",
    row: "a counter's amount in one frame or interval",
    columns: &[
        time("time", "When the interval began."),
        duration("duration", "How long it lasted."),
        id("frame", "Its frame."),
        id("pid", "The process id."),
        text("context", "The counter's context. Each GL context is one: `gl1`, `gl2` and so on."),
        text("marker", "The marker of the first snapshot after it."),
        text("name", "The counter."),
        Column { unit: Some(Unit::PerRow), ..column("value", Type::Float, "Its amount or level.") },
        text("unit", "The unit of `value`."),
        text("kind", "`amount`, which adds up, or `level`."),
        text("surface", "The window of its frame."),
    ],
};

/// The table that only many sessions together have.
pub const SESSIONS: Table = Table {
    name: "sessions",
    row: "one of many sessions",
    columns: &[
        text("session", "Its path. In a dataset, its name and the start of its id."),
        text("host", "The machine's name."),
        text("date", "When it began, in RFC 3339."),
        text("day", "The `YYYY-MM-DD` of that."),
        text("command", "The command that was launched, or the trace."),
        duration("duration", "How long it was recorded for."),
        measure("samples", Unit::Count, "Its samples."),
        id("exit_status", "The status of a command that ended by itself."),
        text("kernel", "The kernel's release."),
        text("arch", "The processor architecture."),
    ],
};
