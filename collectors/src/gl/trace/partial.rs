//! What is left of a Snappy block that is cut short. The library takes only whole ones.

/// The packed and the unpacked length of the element at the start of `bytes`.
fn element(bytes: &[u8]) -> Option<(usize, usize)> {
    let (kind, length) = (bytes.first()? & 3, usize::from(bytes[0] >> 2));
    Some(match kind {
        0 if length < 60 => (length + 2, length + 1),
        0 => {
            let digits = bytes.get(1..length - 58)?;
            let literal = digits.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte)) + 1;
            (1 + digits.len() + literal, literal)
        }
        1 => (2, (length & 7) + 4),
        2 => (3, length + 1),
        _ => (5, length + 1),
    })
}

/// A valid block of the elements that are whole, or nothing if none is.
pub fn whole_part(packed: &[u8]) -> Vec<u8> {
    let header = packed.iter().position(|&byte| byte < 0x80).map_or(packed.len(), |last| last + 1);
    let (mut end, mut unpacked) = (header, 0);
    while let Some((size, length)) = element(&packed[end..]).filter(|(size, _)| end + size <= packed.len()) {
        (end, unpacked) = (end + size, unpacked + length);
    }
    let mut block = Vec::new();
    while unpacked > 0 {
        block.push(unpacked as u8 & 0x7f | u8::from(unpacked > 0x7f) << 7);
        unpacked >>= 7;
    }
    block.extend(&packed[header..end]);
    block
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_longer_cut_unpacks_to_more_of_the_start() {
        let mut random = fastrand::Rng::with_seed(4);
        let mut bytes: Vec<u8> = (0..300).map(|_| random.u8(..)).collect();
        while bytes.len() < 6000 {
            let start = random.usize(..bytes.len() - 100);
            bytes.extend_from_within(start..start + random.usize(..100));
            bytes.extend((0..random.usize(..80)).map(|_| random.u8(..)));
        }
        let (packed, mut reached) = (snap::raw::Encoder::new().compress_vec(&bytes).unwrap(), 0);
        for block in
            (0..=packed.len()).map(|cut| whole_part(&packed[..cut])).filter(|block| !block.is_empty())
        {
            let start = snap::raw::Decoder::new().decompress_vec(&block).unwrap();
            assert!(bytes.starts_with(&start) && start.len() >= reached);
            reached = start.len();
        }
        assert_eq!(reached, bytes.len());
    }
}
