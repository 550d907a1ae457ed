//! The bytes that go to the pipe and come back. What is in a buffer object has crossed already.

use crate::constants::*;
use crate::context::Context;
use rprof_probe_shared::gl::Instrument::*;

/// The bytes of one value of a plain type.
pub fn type_bytes(kind: u32) -> Option<i64> {
    Some(match kind {
        GL_BYTE | GL_UNSIGNED_BYTE => 1,
        GL_SHORT | GL_UNSIGNED_SHORT | GL_HALF_FLOAT | GL_HALF_FLOAT_OES | GL_2_BYTES => 2,
        GL_3_BYTES => 3,
        GL_INT | GL_UNSIGNED_INT | GL_FLOAT | GL_FIXED | GL_4_BYTES => 4,
        GL_DOUBLE => 8,
        _ => return None,
    })
}

/// The bytes of a type that holds all the components.
pub fn packed_bytes(kind: u32) -> Option<i64> {
    Some(match kind {
        GL_UNSIGNED_BYTE_3_3_2 | GL_UNSIGNED_BYTE_2_3_3_REV => 1,
        GL_UNSIGNED_SHORT_4_4_4_4
        | GL_UNSIGNED_SHORT_5_5_5_1
        | GL_UNSIGNED_SHORT_5_6_5..=GL_UNSIGNED_SHORT_1_5_5_5_REV => 2,
        GL_UNSIGNED_INT_8_8_8_8
        | GL_UNSIGNED_INT_10_10_10_2
        | GL_UNSIGNED_INT_8_8_8_8_REV
        | GL_UNSIGNED_INT_2_10_10_10_REV
        | GL_INT_2_10_10_10_REV
        | GL_UNSIGNED_INT_24_8
        | GL_UNSIGNED_INT_10F_11F_11F_REV
        | GL_UNSIGNED_INT_5_9_9_9_REV => 4,
        GL_FLOAT_32_UNSIGNED_INT_24_8_REV => 8,
        _ => return None,
    })
}

pub fn components(format: u32) -> i64 {
    match format {
        2 | GL_RG | GL_RG_INTEGER | GL_LUMINANCE_ALPHA => 2,
        3 | GL_RGB | GL_BGR | GL_SRGB | GL_RGB_INTEGER | GL_BGR_INTEGER => 3,
        4 | GL_RGBA | GL_BGRA | GL_SRGB_ALPHA | GL_RGBA_INTEGER | GL_BGRA_INTEGER | GL_ABGR_EXT => 4,
        _ => 1,
    }
}

/// The bytes of an image in the program's memory, less any padding. NaN for an unknown type.
pub fn pixel_bytes(size: [i32; 3], format: u32, kind: u32) -> f64 {
    let [width, height, depth] = size.map(|side| f64::from(side.max(0)));
    let row = match packed_bytes(kind).or_else(|| Some(components(format) * type_bytes(kind)?)) {
        Some(bytes) => width * bytes as f64,
        None if kind == GL_BITMAP => (width / 8.0).ceil(),
        None => f64::NAN,
    };
    row * height * depth
}

/// The buffers that are bound, other than those of vertex arrays.
#[derive(Default)]
pub struct Buffers {
    pack: u32,
    unpack: u32,
    pub query: u32,
    saved: Vec<Option<(u32, u32)>>,
}

impl Buffers {
    pub fn push(&mut self, is_saved: bool) {
        self.saved.push(is_saved.then_some((self.pack, self.unpack)));
    }

    pub fn pop(&mut self) {
        (self.pack, self.unpack) = self.saved.pop().flatten().unwrap_or((self.pack, self.unpack));
    }
}

impl Context {
    /// Data in a display list crosses once, when that is compiled.
    #[inline]
    pub fn send(&mut self, bytes: i64) {
        self.count_now(BytesSent, bytes.max(0) as f64);
    }

    pub fn receive(&mut self, bytes: i64) {
        self.count_now(BytesRead, bytes.max(0) as f64);
    }

    /// An image is read from `pointer`.
    pub fn unpack(&mut self, bytes: f64, pointer: usize) {
        if self.buffers.unpack == 0 && pointer != 0 {
            self.count_now(BytesSent, bytes);
        }
    }

    /// The same, into a texture.
    pub fn upload(&mut self, bytes: f64, pointer: usize) {
        if self.buffers.unpack != 0 || pointer != 0 {
            self.count(TextureBytes, bytes);
        }
        self.unpack(bytes, pointer);
    }

    /// An image is written out.
    pub fn pack(&mut self, bytes: f64) {
        if self.buffers.pack == 0 {
            self.count_now(BytesRead, bytes);
        }
    }

    pub fn read_pixels(&mut self, bytes: f64) {
        self.count_now(ReadPixels, 1.0);
        self.pack(bytes);
        if self.buffers.pack == 0 {
            self.after_flush();
        }
    }

    fn binding(&mut self, target: u32) -> Option<&mut u32> {
        Some(match target {
            GL_ARRAY_BUFFER => &mut self.arrays.buffer,
            GL_ELEMENT_ARRAY_BUFFER => self.arrays.index_buffer(),
            GL_PIXEL_PACK_BUFFER => &mut self.buffers.pack,
            GL_PIXEL_UNPACK_BUFFER => &mut self.buffers.unpack,
            GL_QUERY_BUFFER => &mut self.buffers.query,
            _ => return None,
        })
    }

    pub fn bind_buffer(&mut self, target: u32, buffer: u32) {
        self.binding(target).into_iter().for_each(|bound| *bound = buffer);
    }

    pub fn delete_buffers(&mut self, names: &[u32]) {
        for target in [
            GL_ARRAY_BUFFER,
            GL_ELEMENT_ARRAY_BUFFER,
            GL_PIXEL_PACK_BUFFER,
            GL_PIXEL_UNPACK_BUFFER,
            GL_QUERY_BUFFER,
        ] {
            self.binding(target)
                .into_iter()
                .filter(|bound| names.contains(bound))
                .for_each(|bound| *bound = 0);
        }
    }

    /// What the program does with a mapping cannot be seen, so all of it is counted.
    pub fn map(&mut self, length: i64, access: u32) {
        let is_sent = access & (GL_MAP_WRITE_BIT | GL_MAP_FLUSH_EXPLICIT_BIT) == GL_MAP_WRITE_BIT;
        self.send(if is_sent { length } else { 0 });
        self.receive(if access & GL_MAP_READ_BIT != 0 { length } else { 0 });
    }

    pub fn map_whole(&mut self, buffer: Option<u32>, target: u32, access: u32) {
        let access = match access {
            GL_READ_ONLY => GL_MAP_READ_BIT,
            GL_WRITE_ONLY => GL_MAP_WRITE_BIT,
            _ => GL_MAP_READ_BIT | GL_MAP_WRITE_BIT,
        };
        self.map(self.gl.buffer_size(buffer, target).into(), access);
    }
}
