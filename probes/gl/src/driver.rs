//! The layer's own calls into GL, and what the current context can do.

use crate::constants::*;
use crate::lookup::resolve;
use crate::queries::Queries;
use libc::c_char;
use rprof_probe_shared::gl::{Driver, GlSource, INSTRUMENTS, InstrumentSet};
use std::ffi::{CStr, CString};

macro_rules! functions {
    ($($field:ident = $name:literal $($suffixed:ident)? ($($argument:ty),*) $(-> $result:ty)?;)*) => {
        /// One that the driver lacks is None. Each may be called only where the context has it.
        struct Functions { $($field: Option<unsafe extern "C" fn($($argument),*) $(-> $result)?>),* }

        impl Functions {
            fn load(suffix: &str) -> Self {
                let find = |name: &str, suffix: &str| resolve(&CString::new([name, suffix].concat()).ok()?);
                // SAFETY: the function of each name has the signature beside it.
                Self { $($field: find($name, [$({ stringify!($suffixed); suffix },)? ""][0]).map(|address| unsafe {
                    std::mem::transmute::<usize, unsafe extern "C" fn($($argument),*) $(-> $result)?>(address)
                })),* }
            }
        }
    };
}

functions! {
    string = "glGetString" (u32) -> *const c_char;
    nth_string = "glGetStringi" (u32, u32) -> *const c_char;
    integers = "glGetIntegerv" (u32, *mut i32);
    wide_integers = "glGetInteger64v" (u32, *mut u64);
    bind_buffer = "glBindBuffer" (u32, u32);
    buffer_parameter = "glGetBufferParameteriv" (u32, u32, *mut i32);
    named_buffer_parameter = "glGetNamedBufferParameteriv" (u32, u32, *mut i32);
    named_buffer_parameter_ext = "glGetNamedBufferParameterivEXT" (u32, u32, *mut i32);
    generate = "glGenQueries" suffixed (i32, *mut u32);
    delete = "glDeleteQueries" suffixed (i32, *const u32);
    begin = "glBeginQuery" suffixed (u32, u32);
    end = "glEndQuery" suffixed (u32);
    stamp = "glQueryCounter" suffixed (u32, u32);
    target_parameter = "glGetQueryiv" suffixed (u32, u32, *mut i32);
    narrow_result = "glGetQueryObjectuiv" suffixed (u32, u32, *mut u32);
    wide_result = "glGetQueryObjectui64v" suffixed (u32, u32, *mut u64);
}

/// Calls a function if it is there, and gives what it wrote through its last argument.
macro_rules! call {
    ($function:expr $(, $argument:expr)* => $kind:ty) => {{
        // Room for the longest answer that is asked for.
        let mut answer: [$kind; 4] = Default::default();
        call!($function $(, $argument)*, answer.as_mut_ptr());
        answer
    }};
    ($function:expr $(, $argument:expr)*) => {
        // SAFETY: the context is current, and any pointer is to a live value of the size that GL writes.
        $function.map(|function| unsafe { function($($argument),*) })
    };
}

/// The driver of one context. It is used only while that is current.
pub struct Gl {
    functions: Functions,
    /// The instruments that it has.
    pub available: InstrumentSet,
    /// Whether it tells of breaks in the GPU's clock, as GLES does.
    pub has_disjoint: bool,
    has_wide_results: bool,
    has_named_buffers: bool,
    is_llvmpipe: bool,
}

fn text(pointer: Option<*const c_char>) -> String {
    // SAFETY: GL gives null, or a string that lasts as long as the context.
    pointer
        .filter(|text| !text.is_null())
        .map(|text| unsafe { CStr::from_ptr(text) }.to_string_lossy().into())
        .unwrap_or_default()
}

impl Gl {
    pub fn of_current() -> Self {
        let plain = Functions::load("");
        let mut driver = Driver::of_version(&text(call!(plain.string, GL_VERSION)));
        driver.extensions = match driver.version {
            (3.., _) => {
                let count = call!(plain.integers, GL_NUM_EXTENSIONS => i32)[0] as u32;
                (0..count).map(|index| text(call!(plain.nth_string, GL_EXTENSIONS, index))).collect()
            }
            _ => text(call!(plain.string, GL_EXTENSIONS)).split(' ').map(String::from).collect(),
        };
        let mut gl = Self {
            is_llvmpipe: text(call!(plain.string, GL_RENDERER)).contains("llvmpipe"),
            functions: if driver.is_es { Functions::load("EXT") } else { plain },
            available: InstrumentSet::default(),
            has_disjoint: driver.is_es && driver.has(GlSource::Timestamps),
            has_wide_results: driver.has(GlSource::Timestamps),
            has_named_buffers: driver.version >= (4, 5)
                || driver.extensions.iter().any(|name| name == "GL_ARB_direct_state_access"),
        };
        // A driver may have a query with a counter of no bits, which always reads zero.
        let has_bits = |target| gl.target_parameter(target, GL_QUERY_COUNTER_BITS) > 0;
        let offered = INSTRUMENTS.iter().filter(|known| driver.has(known.source)).map(|known| known.id);
        gl.available = offered.filter(|&id| Queries::target(id).is_none_or(has_bits)).collect();
        gl
    }

    pub fn integers(&self, name: u32) -> [i32; 4] {
        call!(self.functions.integers, name => i32)
    }

    pub fn bind_buffer(&self, target: u32, buffer: u32) {
        call!(self.functions.bind_buffer, target, buffer);
    }

    /// The size of a buffer that the program has just mapped, by its name or else its target.
    pub fn buffer_size(&self, buffer: Option<u32>, target: u32) -> i32 {
        let function = match buffer {
            None => self.functions.buffer_parameter,
            Some(_) if self.has_named_buffers => self.functions.named_buffer_parameter,
            Some(_) => self.functions.named_buffer_parameter_ext,
        };
        call!(function, buffer.unwrap_or(target), GL_BUFFER_SIZE => i32)[0]
    }

    pub fn new_query(&self) -> u32 {
        call!(self.functions.generate, 1 => u32)[0]
    }

    pub fn delete_query(&self, id: u32) {
        call!(self.functions.delete, 1, &id);
    }

    pub fn begin_query(&self, target: u32, id: u32) {
        call!(self.functions.begin, target, id);
    }

    pub fn end_query(&self, target: u32) {
        call!(self.functions.end, target);
    }

    pub fn stamp(&self, id: u32) {
        call!(self.functions.stamp, id, GL_TIMESTAMP);
    }

    /// The GPU's time now, where a stamp would not tell when work began: llvmpipe takes a stamp
    /// again in each tile, and keeps the last.
    pub fn time_in_place_of_stamp(&self) -> Option<u64> {
        self.is_llvmpipe.then(|| call!(self.functions.wide_integers, GL_TIMESTAMP => u64)[0])
    }

    /// Whether the GPU's clock has broken since anyone last asked.
    pub fn take_disjoint(&self) -> bool {
        self.has_disjoint && self.integers(GL_GPU_DISJOINT_EXT)[0] != 0
    }

    pub fn target_parameter(&self, target: u32, name: u32) -> i32 {
        call!(self.functions.target_parameter, target, name => i32)[0]
    }

    /// A query's result if it is ready, or with `waits` when it is.
    pub fn result(&self, id: u32, waits: bool) -> Option<u64> {
        let narrow = |name| call!(self.functions.narrow_result, id, name => u32)[0];
        (waits || narrow(GL_QUERY_RESULT_AVAILABLE) != 0).then(|| match self.has_wide_results {
            true => call!(self.functions.wide_result, id, GL_QUERY_RESULT => u64)[0],
            false => narrow(GL_QUERY_RESULT).into(),
        })
    }
}
