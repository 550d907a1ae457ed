//! Folded stacks: frames from the root down with `;` between them, and then a weight.

use super::builder::{Builder, Imported};
use super::text::{Decimal, for_each_line, last_word, lines};
use crate::symbols::{jit::JIT, kernel::KERNEL};
use foldhash::HashMap;
use rprof_model::{LocationId, Result, StackId, error};

/// What our own export writes for a `;` inside a name.
pub const SEMICOLON_IN_NAME: &str = "；";

fn split(line: &str) -> Option<(&str, Decimal)> {
    let (weight, stack) = last_word(line);
    // `1,234` may be a thousand or a fraction.
    Some((stack.trim_ascii_start(), Decimal::parse(weight).filter(|_| !weight.contains(','))?))
}

pub fn claims(head: &str) -> bool {
    let first: Vec<_> = lines(head).filter(|line| !line.starts_with('#')).take(50).collect();
    let stacks: Vec<_> = first
        .iter()
        .filter_map(|line| split(line))
        .map(|(stack, _)| stack)
        .filter(|stack| !stack.is_empty())
        .collect();
    let has_callers = stacks.iter().any(|stack| stack.contains(';'));
    // With no `;` at all it could be any table of numbers.
    let is_name = |stack: &&str| {
        stack.starts_with(|c: char| !c.is_ascii_digit())
            && !last_word(stack).0.starts_with(|c: char| c.is_ascii_digit())
    };
    if has_callers {
        2 * stacks.len() >= first.len()
    } else {
        !stacks.is_empty() && stacks.len() == first.len() && stacks.iter().all(is_name)
    }
}

fn shared_length(a: &[u8], b: &[u8]) -> usize {
    let whole = 32 * a.chunks_exact(32).zip(b.chunks_exact(32)).take_while(|(a, b)| a == b).count();
    whole + a[whole..].iter().zip(&b[whole..]).take_while(|(a, b)| a == b).count()
}

pub fn read(text: &str) -> Result<Imported> {
    let mut builder = Builder::default();
    let event = builder.event("samples", "count")?;
    let (stamp, mut locations) = (builder.stamp(event), HashMap::<&str, LocationId>::default());
    // Lines are mostly sorted, so each shares its first frames with the last: where each of those ends, and its stack.
    let (mut last, mut path) = ("", Vec::<(usize, StackId)>::new());
    for_each_line(text, |line, is_whole| {
        let (frames, weight) = match split(line) {
            _ if line.starts_with('#') => return Ok(()),
            Some(parts) => parts,
            None if builder.out.samples.is_empty() && !line.contains(';') => return Ok(()),
            None => {
                return builder.unless_cut(
                    Err(error!("it does not end in a space and a weight such as 12 or 0.5")),
                    is_whole,
                );
            }
        };
        let shared = shared_length(std::mem::replace(&mut last, frames).as_bytes(), frames.as_bytes());
        path.truncate(path.partition_point(|&(end, _)| end < shared));
        let mut start = path.last().map_or(0, |&(end, _)| end + 1);
        let offset = start;
        for end in memchr::memchr_iter(b';', &frames.as_bytes()[offset..])
            .map(|end| offset + end)
            .chain([frames.len()])
        {
            let name = &frames[std::mem::replace(&mut start, end + 1)..end];
            if name.is_empty() {
                continue;
            }
            let location = *locations.entry(name).or_insert_with(|| {
                let module =
                    [("_[k]", KERNEL), ("_[j]", JIT)].into_iter().find(|(suffix, _)| name.ends_with(suffix));
                builder.function(
                    &name.replace(SEMICOLON_IN_NAME, ";"),
                    module.map(|(_, module)| module),
                    None,
                    None,
                )
            });
            path.push((end, builder.child(path.last().map(|&(_, stack)| stack), location)));
        }
        let stack = path.last().map_or_else(|| builder.stack(&[]), |&(_, stack)| stack);
        builder.sample(
            stamp,
            stack,
            weight,
            weight.whole(0).filter(|&count| weight.decimals == 0 && count >= 0),
        )
    })?;
    Ok(builder.out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_share_a_start_keep_their_own_frames() {
        let mut random = fastrand::Rng::with_seed(9);
        let names = ["a", "ab", "a b", "é", "a_name_that_is_longer_than_one_block_of_bytes"];
        let stacks: Vec<Vec<_>> =
            (0..3000).map(|_| (0..random.usize(1..6)).map(|_| names[random.usize(..5)]).collect()).collect();
        let read = read(&stacks.iter().map(|stack| stack.join(";") + " 1.5\n").collect::<String>()).unwrap();
        for (sample, stack) in read.samples.iter().zip(&stacks) {
            let frames = read
                .profile
                .stacks
                .frames(sample.stack)
                .map(|location| &*read.symbols.of(location)[0].symbol);
            assert!(frames.eq(stack.iter().rev().copied()) && sample.weight == 15);
        }
        assert_eq!((read.samples.len(), read.info.decimals), (3000, 1));
    }
}
