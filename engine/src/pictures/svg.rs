//! What every SVG needs: safe text, a known font, and a way to PNG.

use crate::text::printable;
use resvg::{tiny_skia, usvg};
use rprof_model::{Context, Result, error};

pub const FONT: &str = "'DejaVu Sans Mono', Menlo, Consolas, monospace";
/// The width of each character of [`FONT`], as a share of its size.
pub const CHARACTER_WIDTH: f64 = 0.603;
/// A larger picture is scaled down to this many pixels.
const MOST_PIXELS: f32 = 40e6;

/// Text for an element or an attribute.
pub fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

pub fn rasterize(svg: &str) -> Result<tiny_skia::Pixmap> {
    let fonts = usvg::FontdbResolver::new(|| {
        let mut fonts = usvg::fontdb::Database::new();
        for face in [
            dejavu::sans_mono::regular(),
            dejavu::sans_mono::bold(),
            dejavu::sans::regular(),
            dejavu::sans::bold(),
        ] {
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
    Ok(pixels)
}
