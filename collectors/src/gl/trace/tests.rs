//! Traces that no tool here writes: old versions, threads, and damage. Real ones are tested end to end.

use super::read_from;
use std::io::{Cursor, Write};

fn text(text: &str) -> Vec<u8> {
    [&[text.len() as u8], text.as_bytes()].concat()
}

/// Two threads whose calls return out of order, with a backtrace, an output argument and a blob.
fn threaded() -> Vec<u8> {
    #[rustfmt::skip]
    let parts: &[&[u8]] = &[
        &[5],
        &[0, 1, 7], &text("glUpload"), &[2], &text("data"), &text("out"), &[1, 0, 8], &text("abc"),
        &[4, 1, 9, 1], &text("app"), &[4, 12, 0, 0],
        &[0, 2, 8], &text("glXSwapBuffers"), &[2], &text("dpy"), &text("drawable"), &[1, 0, 13, 16, 1, 1, 4, 5, 0],
        &[1, 1, 0],
        &[1, 0, 1, 1, 11, 1, 3, 2, 2, 5], &1.5f32.to_le_bytes(), &[0],
    ];
    parts.concat()
}

fn snappy(bytes: &[u8], block: usize) -> Vec<u8> {
    let blocks = bytes.chunks(block).map(|block| snap::raw::Encoder::new().compress_vec(block).unwrap());
    blocks.fold(b"at".into(), |file: Vec<u8>, block| {
        [&file[..], &(block.len() as u32).to_le_bytes(), &block].concat()
    })
}

fn listing(file: Vec<u8>) -> Result<Vec<String>, String> {
    let log = read_from(Cursor::new(file)).map_err(|error| error.message)?.log;
    let line = |index: usize| {
        let (number, call) = (log.calls[index].number, log.invocation(index));
        format!(
            "{number} @{} {}({}) {:?}",
            call.thread.unwrap(),
            call.name,
            call.args.as_ref().unwrap(),
            call.result
        )
    };
    Ok((0..log.calls.len()).map(line).chain(log.diagnostics.0.iter().map(|row| row.kind.clone())).collect())
}

#[test]
fn every_container_gives_the_same_calls_wherever_its_blocks_end() {
    let expected = [
        "1 @2 glXSwapBuffers(dpy = 0x10, drawable = 5) None",
        "0 @1 glUpload(data = blob(3), out = &-2) Some(\"1.5\")",
    ];
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&threaded()).unwrap();
    let streams = [gzip.finish().unwrap(), zstd::encode_all(&threaded()[..], 1).unwrap()];
    for file in (1..20).map(|block| snappy(&threaded(), block)).chain(streams) {
        assert_eq!(listing(file).unwrap(), expected);
    }
}

#[test]
fn version_2_has_one_name_for_an_enum_and_no_thread_at_entry() {
    let call = |number: u8, signature: &[u8], constant: &[u8]| {
        [&[0, 0], signature, &[1, 0, 9, 3], constant, &[3, 4, 0, 1, number, 0]].concat()
    };
    let first =
        call(0, &[text("glEnable"), vec![1], text("cap")].concat(), &[text("GL_BLEND"), vec![4, 9]].concat());
    let file = snappy(&[vec![2], first, call(1, &[], &[])].concat(), 100);
    assert_eq!(
        listing(file).unwrap(),
        [0, 1].map(|number| format!("{number} @4 glEnable(cap = GL_BLEND) None"))
    );
}

#[test]
fn a_trace_that_is_cut_or_damaged_anywhere_says_so() {
    let (whole, mut random) = (threaded(), fastrand::Rng::with_seed(10));
    for length in 0..whole.len() {
        match listing(snappy(&whole[..length], 16)) {
            Ok(lines) => assert!(
                ["cut-short", "incomplete-calls"].contains(&&**lines.last().unwrap()),
                "{length}: {lines:?}"
            ),
            Err(message) => assert_eq!(message, "the trace is empty"),
        }
    }
    for _ in 0..20_000 {
        let mut bytes = whole.clone();
        (0..random.usize(1..4)).for_each(|_| {
            bytes[random.usize(..whole.len())] = [random.u8(..), random.u8(..16)][random.usize(..2)]
        });
        assert!(
            listing(snappy(&bytes, 64)).map_or_else(
                |message| message.starts_with("the trace is"),
                |lines| lines.len() < whole.len()
            )
        );
    }
}

/// No call lies whole in a block of 3 bytes, so there each is parsed.
#[test]
fn calls_that_are_recognized_as_repeats_read_as_those_that_are_parsed() {
    let (names, mut random) =
        (["glXSwapBuffers", "glUseProgram", "glDrawArrays", "glUniform1i"], fastrand::Rng::with_seed(12));
    for _ in 0..30 {
        let frame: Vec<[u8; 2]> =
            (0..12).map(|_| [random.u8(1..4), random.u8(..3)]).chain([[0, 0]]).collect();
        let (mut bytes, mut is_defined) = (vec![5], [false; 4]);
        for (number, &usual) in frame.iter().cycle().take(400).enumerate() {
            let [function, value] =
                if random.u8(..10) == 0 { [random.u8(..4), random.u8(..3)] } else { usual };
            bytes.extend([0, 0, function]);
            if !std::mem::replace(&mut is_defined[function as usize], true) {
                bytes.extend([text(names[function as usize]), vec![1], text("value")].concat());
            }
            let number = if number < 128 {
                vec![number as u8]
            } else {
                vec![number as u8 | 0x80, (number >> 7) as u8]
            };
            bytes.extend(
                [&[1, 0, 4, value, 0, 1], &number[..], &[2, 4, u8::from(random.u8(..10) == 0), 0]].concat(),
            );
        }
        let [parsed, recognized] =
            [3, 1000].map(|block| read_from(Cursor::new(snappy(&bytes, block))).unwrap().log);
        assert_eq!((parsed.calls.len(), &parsed), (400, &recognized));
    }
}
