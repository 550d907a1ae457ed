//! Vertex arrays in the program's own memory, which are sent with each draw.

use crate::constants::*;
use crate::context::Context;
use crate::transfers::{packed_bytes, type_bytes};
use foldhash::HashMap;

/// GL allows a stack of 16 or more.
pub const DEEPEST: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Array {
    Vertex,
    Normal,
    Color,
    SecondaryColor,
    FogCoord,
    /// That of the selected unit.
    TexCoord,
    Unit(u32),
    Generic(u32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Switch {
    Enable,
    Disable,
}

/// The state of a vertex array object.
#[derive(Clone, Default)]
struct Object {
    /// Whether each is enabled, and its bytes for a vertex if it is in the program's memory.
    arrays: Vec<(Array, bool, i64)>,
    bytes_per_vertex: i64,
    index_buffer: u32,
}

#[derive(Default)]
pub struct Arrays {
    name: u32,
    bound: Object,
    others: HashMap<u32, Object>,
    unit: u32,
    /// The buffer that new pointers are into.
    pub buffer: u32,
    /// What each push has saved: the object, the unit and the buffer.
    saved: Vec<Option<(Object, u32, u32)>>,
}

impl Arrays {
    #[inline]
    pub fn bytes_per_vertex(&self) -> i64 {
        self.bound.bytes_per_vertex
    }

    pub fn has_index_buffer(&self) -> bool {
        self.bound.index_buffer != 0
    }

    pub fn index_buffer(&mut self) -> &mut u32 {
        &mut self.bound.index_buffer
    }

    pub fn set_index_buffer(&mut self, name: u32, buffer: u32) {
        let object = if name == self.name { &mut self.bound } else { self.others.entry(name).or_default() };
        object.index_buffer = buffer;
    }

    pub fn delete(&mut self, names: &[u32]) {
        for &name in names.iter().filter(|&&name| name != 0) {
            if name == self.name {
                self.bind(0);
            }
            self.others.remove(&name);
        }
    }

    fn change(&mut self, array: Array, is_enabled: Option<bool>, bytes: Option<i64>) {
        let (array, arrays) =
            (if array == Array::TexCoord { Array::Unit(self.unit) } else { array }, &mut self.bound.arrays);
        let index = arrays.iter().position(|known| known.0 == array).unwrap_or(arrays.len());
        arrays.resize(arrays.len().max(index + 1), (array, false, 0));
        arrays[index] = (array, is_enabled.unwrap_or(arrays[index].1), bytes.unwrap_or(arrays[index].2));
        self.bound.bytes_per_vertex = arrays.iter().filter(|known| known.1).map(|known| known.2).sum();
    }

    pub fn enable(&mut self, array: Array, switch: Switch) {
        self.change(array, Some(switch == Switch::Enable), None);
    }

    pub fn enable_fixed(&mut self, name: u32, switch: Switch) {
        let array = match name {
            GL_VERTEX_ARRAY => Array::Vertex,
            GL_NORMAL_ARRAY => Array::Normal,
            GL_COLOR_ARRAY => Array::Color,
            GL_SECONDARY_COLOR_ARRAY => Array::SecondaryColor,
            GL_FOG_COORD_ARRAY => Array::FogCoord,
            GL_TEXTURE_COORD_ARRAY => Array::TexCoord,
            _ => return,
        };
        self.enable(array, switch);
    }

    pub fn select_unit(&mut self, texture: u32) {
        self.unit = texture.wrapping_sub(GL_TEXTURE0);
    }

    pub fn bind(&mut self, name: u32) {
        if name != self.name {
            let next = self.others.remove(&name).unwrap_or_default();
            self.others
                .insert(std::mem::replace(&mut self.name, name), std::mem::replace(&mut self.bound, next));
        }
    }
}

impl Context {
    /// `size` is 0 for the arrays whose size is fixed.
    pub fn pointer(&mut self, array: Array, size: i32, kind: u32) {
        let size = match (array, size as u32) {
            (Array::Normal, _) => 3,
            (Array::FogCoord, _) => 1,
            (_, GL_BGRA) => 4,
            _ => i64::from(size),
        };
        let bytes = packed_bytes(kind).unwrap_or(size * type_bytes(kind).unwrap_or(0));
        self.arrays.change(array, None, Some(if self.arrays.buffer == 0 { bytes } else { 0 }));
    }

    pub fn interleaved(&mut self, format: u32) {
        let bytes = match format {
            GL_V2F => [0, 0, 0, 8],
            GL_V3F => [0, 0, 0, 12],
            GL_C4UB_V2F => [0, 4, 0, 8],
            GL_C4UB_V3F => [0, 4, 0, 12],
            GL_C3F_V3F => [0, 12, 0, 12],
            GL_N3F_V3F => [0, 0, 12, 12],
            GL_C4F_N3F_V3F => [0, 16, 12, 12],
            GL_T2F_V3F => [8, 0, 0, 12],
            GL_T4F_V4F => [16, 0, 0, 16],
            GL_T2F_C4UB_V3F => [8, 4, 0, 12],
            GL_T2F_C3F_V3F => [8, 12, 0, 12],
            GL_T2F_N3F_V3F => [8, 0, 12, 12],
            GL_T2F_C4F_N3F_V3F => [8, 16, 12, 12],
            GL_T4F_C4F_N3F_V4F => [16, 16, 12, 16],
            _ => return,
        };
        for (array, bytes) in
            [Array::TexCoord, Array::Color, Array::Normal, Array::Vertex].into_iter().zip(bytes)
        {
            self.arrays.change(array, Some(bytes > 0), Some(if self.arrays.buffer == 0 { bytes } else { 0 }));
        }
    }

    pub fn push_client_state(&mut self, mask: u32) {
        let arrays = &mut self.arrays;
        if arrays.saved.len() < DEEPEST {
            arrays.saved.push(
                (mask & GL_CLIENT_VERTEX_ARRAY_BIT != 0)
                    .then(|| (arrays.bound.clone(), arrays.unit, arrays.buffer)),
            );
            self.buffers.push(mask & GL_CLIENT_PIXEL_STORE_BIT != 0);
        }
    }

    pub fn pop_client_state(&mut self) {
        if let Some(saved) = self.arrays.saved.pop().flatten() {
            (self.arrays.bound, self.arrays.unit, self.arrays.buffer) = saved;
        }
        self.buffers.pop();
    }
}
