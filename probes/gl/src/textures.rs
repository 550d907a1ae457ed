//! Texture commands, and the memory that textures take by their sizes and formats.

use crate::constants::*;
use crate::context::Context;
use crate::transfers::{components, pixel_bytes};
use rprof_probe_shared::gl::Instrument::*;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// One image of a texture.
#[derive(Clone, Copy)]
pub struct Place {
    /// None for the one that is bound.
    pub texture: Option<u32>,
    target: u32,
    level: i32,
}

impl Place {
    pub fn of(texture: impl Into<Option<u32>>, target: u32, level: i32) -> Self {
        Self { texture: texture.into(), target, level }
    }

    fn face(self) -> u32 {
        Some(self.target.wrapping_sub(GL_TEXTURE_CUBE_MAP_POSITIVE_X)).filter(|&face| face < 6).unwrap_or(0)
    }

    /// The name of the state that tells which texture is bound. A proxy has none, and no memory.
    fn binding(self) -> Option<u32> {
        Some(match self.target {
            GL_TEXTURE_1D => GL_TEXTURE_BINDING_1D,
            GL_TEXTURE_2D => GL_TEXTURE_BINDING_2D,
            GL_TEXTURE_3D => GL_TEXTURE_BINDING_3D,
            GL_TEXTURE_1D_ARRAY => GL_TEXTURE_BINDING_1D_ARRAY,
            GL_TEXTURE_2D_ARRAY => GL_TEXTURE_BINDING_2D_ARRAY,
            GL_TEXTURE_RECTANGLE => GL_TEXTURE_BINDING_RECTANGLE,
            GL_TEXTURE_CUBE_MAP | GL_TEXTURE_CUBE_MAP_POSITIVE_X..=GL_TEXTURE_CUBE_MAP_NEGATIVE_Z => {
                GL_TEXTURE_BINDING_CUBE_MAP
            }
            GL_TEXTURE_CUBE_MAP_ARRAY => GL_TEXTURE_BINDING_CUBE_MAP_ARRAY,
            GL_TEXTURE_2D_MULTISAMPLE => GL_TEXTURE_BINDING_2D_MULTISAMPLE,
            GL_TEXTURE_2D_MULTISAMPLE_ARRAY => GL_TEXTURE_BINDING_2D_MULTISAMPLE_ARRAY,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy)]
pub struct Image {
    size: [i32; 3],
    /// The width and height of a block of texels, and its bits.
    block: (u32, u32, u32),
}

impl Image {
    /// `bytes` is what the program sends for a texel, which counts if the format states no size.
    fn new(size: [i32; 3], format: u32, bytes: f64) -> Self {
        let bytes = if bytes.is_nan() { components(format) as f64 } else { bytes };
        Self {
            size: size.map(|side| side.max(0)),
            block: block_of(format).unwrap_or((1, 1, 8 * bytes as u32)),
        }
    }

    fn bytes(self) -> u64 {
        let ([width, height, depth], (across, down, bits)) = (self.size.map(|side| side as u64), self.block);
        let blocks =
            width.div_ceil(across.into()).saturating_mul(height.div_ceil(down.into())).saturating_mul(depth);
        blocks.saturating_mul(bits.into()).div_ceil(8)
    }

    /// The smaller levels. The layers of an array do not shrink.
    fn smaller(self, target: u32) -> impl Iterator<Item = Self> {
        let shrinking = match target {
            GL_TEXTURE_1D_ARRAY => 1,
            GL_TEXTURE_3D => 3,
            _ => 2,
        };
        let halve = move |image: &Self| {
            let size = std::array::from_fn(|side| {
                if side < shrinking { (image.size[side] / 2).max(1) } else { image.size[side] }
            });
            image.size[..shrinking].iter().any(|&side| side > 1).then_some(Self { size, ..*image })
        };
        std::iter::successors(halve(&self), halve)
    }
}

/// A texture's name, and for the default one of a target its binding.
type Name = (u32, u32);
/// Then a face and a level.
type Key = (Name, u32, i32);

/// What decides the levels that GL makes for a texture.
#[derive(Clone, Copy)]
struct Settings {
    /// Known only for one that was made with it.
    target: Option<u32>,
    base_level: i32,
    max_level: i32,
    /// Whether a new base image brings the smaller ones.
    is_automatic: bool,
    /// Whether its levels were given once and for all.
    is_immutable: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { target: None, base_level: 0, max_level: 1000, is_automatic: false, is_immutable: false }
    }
}

/// Those of a share group. The locks are taken only for what can change their memory.
#[derive(Default)]
pub struct Textures {
    images: Mutex<BTreeMap<Key, Image>>,
    settings: Mutex<BTreeMap<Name, Settings>>,
    bytes: AtomicU64,
}

impl Textures {
    pub fn bytes(&self) -> f64 {
        self.bytes.load(Relaxed) as f64
    }

    fn images(&self) -> MutexGuard<'_, BTreeMap<Key, Image>> {
        self.images.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn all_settings(&self) -> MutexGuard<'_, BTreeMap<Name, Settings>> {
        self.settings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn settings(&self, name: Name) -> Settings {
        self.all_settings().get(&name).copied().unwrap_or_default()
    }

    fn set(&self, key: Key, image: Image) {
        let before = self.images().insert(key, image).map_or(0, Image::bytes);
        self.bytes.fetch_add(image.bytes().wrapping_sub(before), Relaxed);
    }

    fn generate_levels(&self, name: Name, face: u32, target: u32) {
        let Settings { base_level, max_level, is_immutable, .. } = self.settings(name);
        let base = self.images().get(&(name, face, base_level)).copied().filter(|_| !is_immutable);
        let images = base.into_iter().flat_map(|base| base.smaller(target));
        (base_level..max_level)
            .zip(images)
            .for_each(|(above, image)| self.set((name, face, above + 1), image));
    }
}

impl Context {
    pub fn bind_texture(&mut self, texture: u32) {
        self.count(TextureBinds, 1.0);
        self.lists.note_texture(texture);
    }

    pub fn note_texture_memory(&mut self) {
        let (bytes, values) = (self.group.textures.bytes(), &mut self.values);
        values[TextureMemoryEnd] = bytes;
        values[TextureMemoryMin] = values[TextureMemoryMin].min(bytes);
        values[TextureMemoryMax] = values[TextureMemoryMax].max(bytes);
    }

    /// The place with its target, which a function that takes the texture's name may leave out.
    fn complete(&self, place: Place) -> Place {
        let created = || self.group.textures.settings((place.texture?, 0)).target;
        Place {
            target: Some(place.target)
                .filter(|&target| target != 0)
                .or_else(created)
                .unwrap_or(GL_TEXTURE_2D),
            ..place
        }
    }

    fn key(&self, place: Place) -> Option<Key> {
        let binding = place.binding()?;
        let name = place.texture.unwrap_or_else(|| self.gl.integers(binding)[0] as u32);
        Some(((name, if name == 0 { binding } else { 0 }), place.face(), place.level))
    }

    pub fn set_image(&mut self, place: Place, image: Image) {
        let Some(key @ (name, face, level)) = self.key(place) else { return };
        let (textures, settings) = (&self.group.textures, self.group.textures.settings(name));
        textures.set(key, image);
        if settings.is_automatic && level == settings.base_level {
            textures.generate_levels(name, face, place.target);
        }
        self.note_texture_memory();
    }

    fn define(&mut self, place: Place, image: Image) {
        if self.lists.note_image(place, image) {
            self.set_image(place, image);
        }
    }

    pub fn tex_image(
        &mut self,
        place: Place,
        size: [i32; 3],
        internal: u32,
        format: u32,
        kind: u32,
        pixels: usize,
    ) {
        if place.binding().is_some() {
            self.count(TexImages, 1.0);
            self.upload(pixel_bytes(size, format, kind), pixels);
            let is_as_sent = components(internal) == components(format);
            self.define(
                place,
                Image::new(
                    size,
                    internal,
                    if is_as_sent { pixel_bytes([1; 3], format, kind) } else { f64::NAN },
                ),
            );
        }
    }

    pub fn compressed_image(&mut self, place: Place, size: [i32; 3], internal: u32, bytes: i32, data: usize) {
        if place.binding().is_some() {
            self.count(TexImages, 1.0);
            self.upload(bytes.into(), data);
            self.define(
                place,
                Image::new(if block_of(internal).is_some() { size } else { [1, 1, bytes] }, internal, 1.0),
            );
        }
    }

    pub fn copy_image(&mut self, place: Place, size: [i32; 3], internal: u32) {
        self.count(CopyTexImages, 1.0);
        self.define(place, Image::new(size, internal, f64::NAN));
    }

    pub fn create_textures(&mut self, target: u32, names: &[u32]) {
        let settings = Settings { target: Some(target), ..Settings::default() };
        self.group.textures.all_settings().extend(names.iter().map(|&name| ((name, 0), settings)));
    }

    pub fn texture_parameter(&mut self, place: Place, parameter: u32, value: impl FnOnce() -> i32) {
        let change: fn(&mut Settings, i32) = match parameter {
            GL_TEXTURE_BASE_LEVEL => |settings, level| settings.base_level = level,
            GL_TEXTURE_MAX_LEVEL => |settings, level| settings.max_level = level,
            GL_GENERATE_MIPMAP => |settings, is_on| settings.is_automatic = is_on != 0,
            _ => return,
        };
        let Some((name, ..)) = self.key(self.complete(self.lists.with_texture(place))) else { return };
        change(self.group.textures.all_settings().entry(name).or_default(), value());
    }

    pub fn storage(
        &mut self,
        texture: Option<u32>,
        target: u32,
        levels: i32,
        size: [i32; 3],
        samples: i32,
        internal: u32,
    ) {
        let place = self.complete(Place::of(texture, target, 0));
        let Some((name, ..)) = self.key(place) else { return };
        self.group.textures.all_settings().entry(name).or_default().is_immutable = true;
        let base = Image::new([size[0], size[1], size[2].saturating_mul(samples.max(1))], internal, f64::NAN);
        for face in 0..if place.target == GL_TEXTURE_CUBE_MAP { 6 } else { 1 } {
            let images = [base].into_iter().chain(base.smaller(place.target));
            (0..levels)
                .zip(images)
                .for_each(|(level, image)| self.group.textures.set((name, face, level), image));
        }
        self.note_texture_memory();
    }

    pub fn generate_mipmap(&mut self, place: Place) {
        let place = self.complete(place);
        let Some((name, ..)) = self.key(place) else { return };
        (0..6).for_each(|face| self.group.textures.generate_levels(name, face, place.target));
        self.note_texture_memory();
    }

    pub fn delete_textures(&mut self, names: &[u32]) {
        let textures = &self.group.textures;
        for &name in names.iter().filter(|&&name| name != 0) {
            let all = ((name, 0), 0, i32::MIN)..=((name, 0), u32::MAX, i32::MAX);
            textures.bytes.fetch_sub(
                textures.images().extract_if(all, |_, _| true).map(|(_, image)| image.bytes()).sum(),
                Relaxed,
            );
            textures.all_settings().remove(&(name, 0));
        }
        self.note_texture_memory();
    }

    /// `format` is 0 for a compressed image.
    pub fn get_image(&mut self, place: Place, format: u32, kind: u32) {
        self.count_now(GetTexImages, 1.0);
        let place = self.complete(place);
        let faces = if place.target == GL_TEXTURE_CUBE_MAP { 6.0 } else { 1.0 };
        let image = self.key(place).and_then(|key| self.group.textures.images().get(&key).copied());
        let bytes = |image: Image| {
            if format == 0 { image.bytes() as f64 } else { pixel_bytes(image.size, format, kind) }
        };
        self.pack(faces * image.map_or(f64::NAN, bytes));
    }
}
