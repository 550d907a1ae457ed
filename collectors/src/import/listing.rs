//! Listings of calls, as `s:frame` and `apitrace dump` print them:
//! `507217 [3431.36 usec] glMapBufferARB(target = GL_ARRAY_BUFFER) = 0xc8406400`.

use super::text::for_each_line;
use crate::gl::functions::ends_frame;
use rprof_model::gl::{GlCall, GlFrame, GlLog, Invocation};
use rprof_model::{Result, error};

const UNITS: [(&str, f64); 4] = [("nsec", 1.0), ("usec", 1e3), ("msec", 1e6), ("sec", 1e9)];

/// The start of a call's line: its number, its time in brackets, its name, and what follows the bracket.
fn split(line: &str) -> Option<(u32, Option<&str>, &str, &str)> {
    let (number, rest) = line.split_once(char::is_whitespace)?;
    let (time, rest) = match rest.trim_start().strip_prefix('[') {
        Some(timed) => timed.split_once(']').map(|(time, rest)| (Some(time), rest))?,
        None => (None, rest),
    };
    let (name, rest) = rest.trim_start().split_once('(')?;
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then_some((number.parse().ok()?, time, name, rest))
}

pub fn is_call(line: &str) -> bool {
    split(line).is_some_and(|(_, _, name, _)| name.to_lowercase().contains("gl") || name == "memcpy")
}

fn nanoseconds(time: &str) -> Result<i64> {
    let value = time.trim().split_once(char::is_whitespace).and_then(|(number, unit)| {
        let (_, scale) = UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit.trim()))?;
        number
            .parse::<f64>()
            .ok()
            .filter(|number| number.is_finite() && *number >= 0.0)
            .map(|number| (number * scale).round() as i64)
    });
    value.ok_or_else(|| error!("[{time}] is not a time such as [3431.36 usec]"))
}

/// The arguments and what follows them, unless a bracket or a string is still open.
fn split_arguments(text: &str) -> Option<(&str, &str)> {
    let (mut depth, mut is_quoted, mut is_escaped) = (1, false, false);
    let end = text.find(|c| {
        match c {
            _ if std::mem::take(&mut is_escaped) => {}
            '\\' => is_escaped = true,
            '"' => is_quoted = !is_quoted,
            '(' | ')' if !is_quoted => depth += if c == '(' { 1 } else { -1 },
            _ => {}
        }
        depth == 0
    })?;
    Some((&text[..end], text[end + 1..].trim()))
}

fn invocation(name: &str, args: &str, after: &str) -> Invocation {
    let note = ["incomplete", "fake"].into_iter().find(|note| after.ends_with(&format!("// {note}")));
    let result =
        note.map_or(after, |note| &after[..after.len() - note.len() - 3]).trim_end().strip_prefix("= ");
    let blobs = args.split("blob(").skip(1).filter_map(|rest| rest.split_once(')')?.0.parse::<u64>().ok());
    let data = blobs.reduce(u64::saturating_add).map(|size| (size, None));
    Invocation {
        name: name.into(),
        args: Some(args.into()),
        result: result.map(Box::from),
        data,
        note,
        ..Invocation::default()
    }
}

pub fn read(input: &str) -> Result<GlLog> {
    // A shader's source spans lines. This has the call so far.
    let (mut log, mut open) = (GlLog::default(), String::new());
    for_each_line(input, |line, _| {
        let line = line.trim_start();
        if !open.is_empty() && split(line).is_some_and(|(_, time, ..)| time.is_some()) {
            return Err(error!("the call before this one does not end"));
        }
        open.extend([if open.is_empty() { "" } else { "\\n" }, line]);
        let Some((number, time, name, rest)) = split(&open) else {
            // Headings and comments are passed over, but not a call that cannot be read.
            let is_call = line.starts_with(|c: char| c.is_ascii_digit()) && line.contains("sec]");
            open.clear();
            return if is_call {
                Err(error!("it is not a call such as `12 [1.5 usec] glClear(mask = 0)`"))
            } else {
                Ok(())
            };
        };
        let Some((args, after)) = line.contains(')').then(|| split_arguments(rest)).flatten() else {
            return Ok(());
        };
        time.map(nanoseconds)
            .transpose()?
            .inspect(|&duration| log.call_times.duration.set(log.calls.len(), duration));
        log.calls.push(GlCall { number, invocation: log.invocations.len() as u32 });
        log.invocations.push(invocation(name, args, after));
        log.frames.extend(ends_frame(name).then_some(GlFrame { end: log.calls.len(), surface: None }));
        open.clear();
        Ok(())
    })?;
    log.diagnostics.add(
        "cut-short",
        (!open.is_empty()).into(),
        "the last call does not end, and is left out",
    );
    Ok(log)
}
