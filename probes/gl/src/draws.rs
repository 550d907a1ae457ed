//! Draw calls, and the vertices and primitives that they state.

use crate::arrays::{DEEPEST, Switch};
use crate::constants::*;
use crate::context::Context;
use crate::transfers::type_bytes;
use rprof_probe_shared::gl::Instrument::*;

/// The modes whose primitives share vertices.
const CONNECTED: [u32; 8] = [
    GL_LINE_STRIP,
    GL_LINE_LOOP,
    GL_TRIANGLE_STRIP,
    GL_TRIANGLE_FAN,
    GL_QUAD_STRIP,
    GL_POLYGON,
    GL_LINE_STRIP_ADJACENCY,
    GL_TRIANGLE_STRIP_ADJACENCY,
];

pub struct Draws {
    /// The mode of the glBegin that is open.
    block: Option<u32>,
    vertices: i64,
    patch_vertices: i64,
    /// Whether an index may restart a primitive: one of the program's choice, or the largest.
    restarts: [bool; 2],
    viewport: f64,
    /// For each glPushAttrib, the viewport if it saved that.
    saved_viewports: Vec<Option<f64>>,
    is_on_window: bool,
    /// The largest viewport of the interval, with any on the window ahead of the others.
    largest: (bool, f64),
}

impl Draws {
    pub fn new([_, _, width, height]: [i32; 4]) -> Self {
        let viewport = f64::from(width) * f64::from(height);
        Self {
            block: None,
            vertices: 0,
            patch_vertices: 3,
            restarts: [false; 2],
            viewport,
            saved_viewports: Vec::new(),
            is_on_window: true,
            largest: (false, 0.0),
        }
    }

    pub fn is_in_block(&self) -> bool {
        self.block.is_some()
    }

    /// A display list may hold half of a block.
    pub fn leave_block(&mut self) {
        self.block = None;
    }

    pub fn push_state(&mut self, mask: u32) {
        if self.saved_viewports.len() < DEEPEST {
            self.saved_viewports.push((mask & GL_VIEWPORT_BIT != 0).then_some(self.viewport));
        }
    }

    pub fn pop_state(&mut self) {
        self.viewport = self.saved_viewports.pop().flatten().unwrap_or(self.viewport);
    }

    pub fn take_area(&mut self) -> f64 {
        std::mem::take(&mut self.largest).1
    }

    fn primitives(&self, mode: u32, vertices: i64) -> i64 {
        let count = match mode {
            GL_POINTS => vertices,
            GL_LINES => vertices / 2,
            GL_LINE_STRIP => vertices - 1,
            GL_LINE_LOOP => vertices * i64::from(vertices > 1),
            GL_TRIANGLES => vertices / 3,
            GL_TRIANGLE_STRIP | GL_TRIANGLE_FAN => vertices - 2,
            GL_QUADS | GL_LINES_ADJACENCY => vertices / 4,
            GL_QUAD_STRIP => vertices / 2 - 1,
            GL_POLYGON => (vertices > 2).into(),
            GL_LINE_STRIP_ADJACENCY => vertices - 3,
            GL_TRIANGLES_ADJACENCY => vertices / 6,
            GL_TRIANGLE_STRIP_ADJACENCY => vertices / 2 - 2,
            GL_PATCHES => vertices / self.patch_vertices,
            _ => 0,
        };
        count.max(0)
    }
}

impl Context {
    #[inline]
    pub fn before_work(&mut self) {
        self.start_queries();
        let here = (self.draws.is_on_window, self.draws.viewport);
        if here > self.draws.largest {
            self.draws.largest = here;
        }
    }

    pub fn viewport(&mut self, width: i32, height: i32) {
        self.draws.viewport = f64::from(width) * f64::from(height);
    }

    pub fn bind_framebuffer(&mut self, target: u32, framebuffer: u32) {
        if target != GL_READ_FRAMEBUFFER {
            self.draws.is_on_window = framebuffer == 0;
        }
    }

    pub fn patch_parameter(&mut self, name: u32, value: i32) {
        if name == GL_PATCH_VERTICES && value > 0 {
            self.draws.patch_vertices = value.into();
        }
    }

    #[inline]
    pub fn switch(&mut self, name: u32, switch: Switch) {
        match name {
            GL_PRIMITIVE_RESTART => self.draws.restarts[0] = switch == Switch::Enable,
            GL_PRIMITIVE_RESTART_FIXED_INDEX => self.draws.restarts[1] = switch == Switch::Enable,
            _ => {}
        }
    }

    pub fn begin(&mut self, mode: u32) {
        (self.draws.block, self.draws.vertices) = (Some(mode), 0);
    }

    #[inline]
    pub fn vertex(&mut self, bytes: i64) {
        self.draws.vertices += 1;
        self.send(bytes);
    }

    /// Attribute 0 is the position.
    #[inline]
    pub fn attribute(&mut self, index: u32, bytes: i64) {
        self.draws.vertices += i64::from(index == 0);
        self.send(bytes);
    }

    pub fn array_element(&mut self) {
        self.vertex(self.arrays.bytes_per_vertex());
    }

    pub fn end(&mut self) {
        if let Some(mode) = self.draws.block.take() {
            self.count(DrawCalls, 1.0);
            self.count_vertices(mode, self.draws.vertices, 1);
        }
    }

    fn count_vertices(&mut self, mode: u32, vertices: i64, instances: i32) {
        let instances = f64::from(instances.max(0));
        self.count(ApiVertices, vertices as f64 * instances);
        self.count(ApiPrimitives, self.draws.primitives(mode, vertices) as f64 * instances);
    }

    /// `index_type` is 0 for a draw with no indices.
    pub fn draw(&mut self, mode: u32, counts: &[i32], instances: i32, index_type: u32) {
        self.count(DrawCalls, 1.0);
        // Only the indices tell how many strips there are.
        if index_type != 0 && self.draws.restarts.contains(&true) && CONNECTED.contains(&mode) {
            self.count(ApiPrimitives, f64::NAN);
        }
        let index_bytes =
            if self.arrays.has_index_buffer() { 0 } else { type_bytes(index_type).unwrap_or(0) };
        for &count in counts.iter().filter(|&&count| count > 0) {
            self.count_vertices(mode, count.into(), instances);
            self.send(i64::from(count) * (index_bytes + self.arrays.bytes_per_vertex()));
        }
    }

    /// A draw whose size only the GPU knows.
    pub fn draw_unseen(&mut self) {
        self.count(DrawCalls, 1.0);
        self.count(ApiVertices, f64::NAN);
        self.count(ApiPrimitives, f64::NAN);
    }
}
