//! `gmon.out`: a histogram of addresses and counts of calls, which its program's symbols give names to.

use super::Source;
use super::builder::{Builder, Imported};
use super::cursor::Cursor;
use crate::symbols::binary::{map, open_regular};
use crate::symbols::demangle::demangle;
use memmap2::Mmap;
use object::{Object, ObjectSymbol, SymbolKind};
use rprof_model::edges::{Edge, cycles};
use rprof_model::{Result, error};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub fn claims(head: &[u8]) -> bool {
    head.starts_with(b"gmon\x01\0\0\0") || head.starts_with(b"gmon\0\0\0\x01")
}

#[derive(Default)]
struct Records {
    /// The lowest and highest address of the histograms.
    range: Option<(u64, u64)>,
    /// The middle of each bin that was hit, its hits, and their nanoseconds.
    bins: Vec<(u64, i64, f64)>,
    /// A return address, an address in the callee, and a count.
    arcs: Vec<(u64, u64, i64)>,
    is_cut: bool,
}

fn records(bytes: &[u8], is_64_bit: bool) -> Result<Records> {
    let mut file =
        Cursor { rest: bytes.get(20..).unwrap_or_default(), is_big_endian: bytes.get(4) == Some(&0) };
    let (mut records, address) =
        (
            Records::default(),
            |file: &mut Cursor<'_>| if is_64_bit { file.u64() } else { file.u32().map(u64::from) },
        );
    while let Some(tag) = file.u8() {
        let offset = bytes.len() - file.rest.len() - 1;
        let mut read = || {
            match tag {
                0 => {
                    let (low, high, count, rate) =
                        (address(&mut file)?, address(&mut file)?, file.u32()?, file.u32()?);
                    file.take(16)?;
                    records.range = Some(
                        records.range.map_or((low, high), |range| (range.0.min(low), range.1.max(high))),
                    );
                    // The C library counts in pairs of bytes, by a scale that it rounds to 16 bits.
                    let scale = (2.0 * count as f32 / high.saturating_sub(low).max(1) as f32 * 65536.0)
                        .floor()
                        .clamp(1.0, 65536.0);
                    for bin in 0..count {
                        if let hits @ 1.. = file.u16()? {
                            let middle = low
                                .wrapping_add(((f64::from(bin) + 0.5) * 131_072.0 / f64::from(scale)) as u64);
                            records.bins.push((
                                middle,
                                hits.into(),
                                f64::from(hits) * 1e9 / f64::from(rate.max(1)),
                            ));
                        }
                    }
                }
                1 => records.arcs.push((address(&mut file)?, address(&mut file)?, file.u32()?.into())),
                _ => {
                    _ = file
                        .u32()
                        .and_then(|count| file.take(count as usize * if is_64_bit { 16 } else { 8 }))?
                }
            }
            Some(())
        };
        if tag > 2 {
            return Err(error!("byte {offset}: {tag} is no kind of record"));
        } else if read().is_none() {
            return Ok(Records { is_cut: true, ..records });
        }
    }
    Ok(records)
}

/// The records, if the program is the one that wrote them: the histogram ends where its code does.
fn records_of(source: &Source<'_>, program: &Mmap) -> Option<Records> {
    let elf = object::File::parse(&**program).ok()?;
    let records = records(source.bytes, elf.is_64()).ok()?;
    let end = ["etext", "_etext", "__etext"].iter().find_map(|name| elf.symbol_by_name(name))?.address();
    records.range.is_some_and(|(_, high)| high.abs_diff(end) < 16).then_some(records)
}

fn find_program(source: &Source<'_>) -> Result<(PathBuf, Mmap, Records)> {
    let open = |path: PathBuf| {
        let bytes = map(&open_regular(&path)?)?;
        Some((records_of(source, &bytes)?, bytes)).map(|(records, bytes)| (path, bytes, records))
    };
    if let Some(binary) = source.binary {
        return open(binary.into()).ok_or_else(|| {
            error!("{} is not the program that wrote it, or has no symbols", binary.display())
        });
    }
    records(source.bytes, true).or_else(|_| records(source.bytes, false))?;
    let folder = source.path.map(|path| Path::new(".").join(path).with_file_name("."));
    let mut found: Vec<_> = folder
        .iter()
        .flat_map(|folder| folder.read_dir())
        .flatten()
        .flatten()
        .filter_map(|entry| open(entry.path()))
        .collect();
    found.dedup_by(|a, b| *a.1 == *b.1);
    let help = "name it, as in rprof.open(\"gmon.out\", {binary = \"./app\"})";
    match found.pop() {
        Some(only) if found.is_empty() => Ok(only),
        Some(_) => Err(error!("several programs in its folder could have written it").help(help)),
        None => {
            Err(error!("a gmon.out needs the program that wrote it, and that is not in its folder")
                .help(help))
        }
    }
}

/// The time of each call: as gprof has it, a function's time goes to its callers by their shares of its
/// calls, and a cycle counts as one function.
fn propagate(own: &[f64], calls: &BTreeMap<(usize, usize), i64>) -> BTreeMap<(usize, usize), f64> {
    let cycle = cycles(own.len(), calls.keys().copied());
    let (mut totals, mut entries) = (vec![0.0; own.len()], vec![0.0; own.len()]);
    own.iter().zip(&cycle).for_each(|(own, &cycle)| totals[cycle] += own);
    let mut outward: Vec<_> = calls.iter().filter(|((from, to), _)| cycle[*from] != cycle[*to]).collect();
    outward.iter().for_each(|&(&(_, to), &count)| entries[cycle[to]] += count as f64);
    outward.sort_by_key(|((from, _), _)| cycle[*from]);
    let share = |(&(from, to), &count): (&(usize, usize), &i64)| {
        let time = totals[cycle[to]] * count as f64 / f64::max(entries[cycle[to]], 1.0);
        totals[cycle[from]] += time;
        ((from, to), time)
    };
    outward.into_iter().map(share).collect()
}

pub fn read(source: &Source<'_>) -> Result<Imported> {
    let (path, bytes, records) = find_program(source)?;
    let (elf, path) =
        (object::File::parse(&*bytes).map_err(|cause| error!("{cause}"))?, path.to_string_lossy());
    let mut functions: Vec<_> =
        elf.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition()).collect();
    functions.sort_by_key(|symbol| (symbol.address(), symbol.is_global()));
    // The last index stands for an address in no function. An arc's is rounded down, so `slack` bytes on may be meant.
    let find = |address: u64, slack: u64| {
        let holder = |address: u64| {
            let index = functions.partition_point(|symbol| symbol.address() <= address).checked_sub(1)?;
            (functions[index].size() == 0 || address - functions[index].address() < functions[index].size())
                .then_some(index)
        };
        holder(address).or_else(|| holder(address.saturating_add(slack))).unwrap_or(functions.len())
    };
    let name = |index: usize| {
        functions
            .get(index)
            .map_or("[unknown]".into(), |symbol| demangle(symbol.name_bytes().unwrap_or_default()))
    };
    let (mut own, mut hits, mut calls) =
        (vec![0.0; functions.len() + 1], vec![0; functions.len() + 1], BTreeMap::new());
    for &(address, count, time) in &records.bins {
        own[find(address, 1)] += time;
        hits[find(address, 1)] += count;
    }
    records
        .arcs
        .iter()
        .for_each(|&(from, to, count)| *calls.entry((find(from, 15), find(to, 0))).or_default() += count);

    let mut builder = Builder::default();
    let event = builder.event("time", "ns")?;
    let (stamp, times) = (builder.stamp(event), propagate(&own, &calls));
    for (index, &time) in own.iter().enumerate().filter(|(_, time)| **time > 0.0) {
        let location = builder.function(&name(index), Some(&path), None, None);
        let stack = builder.child(None, location);
        builder.sample(stamp, stack, (time.round() as i64).into(), Some(hits[index]))?;
    }
    for (ends, count) in calls {
        let [caller, callee] = [ends.0, ends.1].map(|index| builder.end_of_edge(&name(index), Some(&path)));
        let weight = times.get(&ends).map(|time| time.round() as i64);
        builder.out.edges.push(Edge { caller: Some(caller), callee, event, weight, calls: Some(count) });
    }
    (builder.out.info.command, builder.out.info.edges_only) = (Some(path.into()), true);
    builder.out.count_cut(records.is_cut);
    Ok(builder.out)
}
