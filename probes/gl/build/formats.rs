//! The size of a texel in each sized internal format, which its name tells.

use regex_lite::Regex;
use std::collections::BTreeMap;

/// The width and height of a block, and its bits.
type Block = (u32, u32, u32);

struct Patterns {
    plain: Regex,
    channels: Regex,
    astc: Regex,
}

fn compressed(name: &str, patterns: &Patterns) -> Option<Block> {
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    if let Some(sides) = patterns.astc.captures(name) {
        Some((sides[1].parse().ok()?, sides[2].parse().ok()?, 128))
    } else if has(&["DXT3", "DXT5", "RGTC2", "LATC2", "BPTC", "ETC2_EAC", "RG11_EAC"]) {
        Some((4, 4, 128))
    } else {
        has(&["DXT1", "RGTC1", "LATC1", "ETC1_RGB8", "ETC2", "R11_EAC"]).then_some((4, 4, 64))
    }
}

fn plain(name: &str, patterns: &Patterns) -> Option<Block> {
    let bits = match name {
        "GL_RGB565" => 16,
        _ if patterns.plain.is_match(name) => {
            let bits = |channel: regex_lite::Captures<'_>| {
                let letters = channel[1].trim_start_matches('S');
                let count = if letters.chars().all(|letter| "RGBA".contains(letter)) {
                    letters.len() as u32
                } else {
                    1
                };
                count * channel[2].parse::<u32>().unwrap_or(0)
            };
            patterns.channels.captures_iter(name).map(bits).sum()
        }
        _ => return None,
    };
    Some((1, 1, bits))
}

/// A function from a format's number to its block.
pub fn table(constants: &BTreeMap<String, u32>) -> String {
    const CHANNEL: &str =
        "(S?[RGB]+A?|[AE]|ALPHA|S?LUMINANCE|INTENSITY|DEPTH|DEPTH_COMPONENT|STENCIL|STENCIL_INDEX)";
    let patterns = Patterns {
        plain: Regex::new(&format!(r"^GL(_{CHANNEL}\d+(F|I|UI)?)+(_SNORM)?(_EXT|_ARB|_OES)?$")).unwrap(),
        channels: Regex::new(r"([A-Z]+)(\d+)").unwrap(),
        astc: Regex::new(r"_ASTC_(\d+)x(\d+)_KHR").unwrap(),
    };
    let block = |(name, value): (&String, &u32)| {
        Some((*value, compressed(name, &patterns).or_else(|| plain(name, &patterns))?))
    };
    let blocks: BTreeMap<u32, Block> = constants.iter().filter_map(block).collect();
    let arms: String = blocks.iter().map(|(value, block)| format!("{value:#x} => {block:?},\n")).collect();
    format!(
        "pub fn block_of(format: u32) -> Option<(u32, u32, u32)> {{ Some(match format {{\n{arms}_ => return None }}) }}\n"
    )
}
