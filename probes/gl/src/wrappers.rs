//! The generated wrappers, and the table of them by name.

#![allow(non_snake_case, unused_mut, unused_assignments, clippy::all)]

use crate::arrays::{Array, Switch};
use crate::call::Call;
use crate::constants::*;
use crate::lists::Step;
use crate::textures::Place;
use crate::transfers::pixel_bytes;
use crate::{items, lookup, window};
use rprof_probe_shared::gl::Instrument::*;
use std::ffi::CStr;

// What each glGet writes, by its name.
type GLBoolean = u8;
type GLInteger = i32;
type GLInteger64 = i64;
type GLFloat = f32;

pub struct Function {
    pub name: &'static CStr,
    pub wrapper: *const (),
    /// Whether its wrapper does more than time it.
    pub is_hooked: bool,
}

// SAFETY: the pointer is to code.
unsafe impl Sync for Function {}

macro_rules! wrapper {
    ($index:literal, $name:ident($($parameter:ident: $kind:ty),*) -> $returns:ty,
     $call:ident { $($before:tt)* } $result:ident { $($after:tt)* }) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $kind),*) -> $returns {
            // SAFETY: the real function has this signature, and hooks read only what it reads.
            unsafe {
                let mut $call = Call::enter($index);
                $($before)*
                let real = std::mem::transmute::<usize, unsafe extern "C" fn($($kind),*) -> $returns>($call.begin());
                let mut $result = real($($parameter),*);
                $call.end();
                $($after)*
                $result
            }
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/wrappers.rs"));
