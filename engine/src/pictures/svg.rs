//! What every SVG needs: safe text, a known font, and a way to PNG.

use crate::output::{extension, write_bytes};
use crate::text::printable;
use resvg::{tiny_skia, usvg};
use rprof_model::{Context, Error, Result, error};
use std::path::Path;

pub const FONT: &str = "'DejaVu Sans Mono', Menlo, Consolas, monospace";
/// The width of each character of [`FONT`], as a share of its size.
pub const CHARACTER_WIDTH: f64 = 0.603;
/// A larger picture is scaled down to this many pixels.
const MOST_PIXELS: f32 = 40e6;

/// Text for an element or an attribute.
pub fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// The extension of `path`, which has to be one of `known`.
pub fn format_of(path: &Path, known: &[&str]) -> Result<String> {
    let format = extension(path);
    match known.contains(&&*format) {
        true => Ok(format),
        false => Err(Error::unknown("picture format", &format, known)
            .within(format!("cannot write {}", path.display()))),
    }
}

/// Writes the picture as it is, or as PNG if the file's name says so.
pub fn save(path: &Path, svg: &str) -> Result<()> {
    match &*extension(path) {
        "png" => write_bytes(
            path,
            &rasterize(svg).map_err(|error| error.within(format!("cannot draw {}", path.display())))?,
        ),
        _ => write_bytes(path, svg.as_bytes()),
    }
}

fn rasterize(svg: &str) -> Result<Vec<u8>> {
    let fonts = usvg::FontdbResolver::new(|| {
        let mut fonts = usvg::fontdb::Database::new();
        for face in [dejavu::sans_mono::regular(), dejavu::sans_mono::bold()] {
            fonts.load_font_source(usvg::fontdb::Source::Binary(std::sync::Arc::new(face)));
        }
        fonts
    });
    let resolvers = usvg::Resolvers { font: &fonts, ..usvg::Resolvers::default() };
    let tree = usvg::Tree::from_str(svg, &usvg::Options::default(), &resolvers)
        .context(|| "the SVG is not valid")?;
    let (width, height) = (tree.size().width(), tree.size().height());
    let scale = (MOST_PIXELS / (width * height)).sqrt().min(1.0);
    let pixels = tiny_skia::Pixmap::new((width * scale).ceil() as u32, (height * scale).ceil() as u32);
    let mut pixels = pixels.ok_or_else(|| error!("it is too large"))?;
    resvg::render(&tree, tiny_skia::Transform::from_scale(scale, scale), &mut pixels.as_mut());
    pixels.encode_png().context(|| "cannot make the PNG")
}
