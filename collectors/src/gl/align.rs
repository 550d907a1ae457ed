//! Matches the calls that a replay made with those of its trace.
//!
//! The probe does not know apitrace's numbers. But the two sequences of functions are nearly the
//! same: glretrace leaves out a few calls, and adds a few. So each frame is matched by a diff.

use super::functions::{self, CREATE_CONTEXT, MAKE_CURRENT, SWAPS};
use foldhash::HashMap;
use imara_diff::{Algorithm, Diff, Token};
use rprof_model::gl::{GlLog, Invocation};
use rprof_probe_shared::replay::{COPY, ENDS_FRAME, Entry, ExpectedCopy, MAPS, MOST_FUNCTIONS, POLLS};
use std::collections::BTreeMap;

/// What calls are compared by. A replay may swap, or make a context, by another function than the trace.
const SWAP: Token = Token(0);
const CURRENT: Token = Token(1);
const CONTEXT: Token = Token(2);
const MEMCPY: Token = Token(3);

/// What to time in a replay of a trace.
pub struct Plan<'t> {
    pub functions: Vec<(&'t str, u32)>,
    pub copies: Vec<ExpectedCopy>,
    /// By function.
    tokens: Vec<Token>,
    /// By invocation. None for one that cannot be timed.
    expected: Vec<Option<Token>>,
}

fn pointer(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}

fn present(tokens: &[Token]) -> [bool; MOST_FUNCTIONS] {
    let mut is_present = [false; _];
    tokens.iter().for_each(|token| is_present[token.0 as usize] = true);
    is_present
}

impl<'t> Plan<'t> {
    pub fn new(log: &'t GlLog) -> Self {
        let fixed =
            [(&SWAPS[..], ENDS_FRAME, SWAP), (&MAKE_CURRENT, 0, CURRENT), (&CREATE_CONTEXT, 0, CONTEXT)];
        let fixed = fixed
            .into_iter()
            .flat_map(|(names, flags, token)| names.iter().map(move |&name| ((name, flags), token)));
        let (mut functions, mut tokens): (Vec<_>, Vec<_>) = fixed.unzip();
        let mut by_name: HashMap<&str, Option<Token>> = HashMap::default();
        let mut token = |name: &'t str| match name {
            "memcpy" => Some(MEMCPY),
            _ if functions::is_swap(name) => Some(SWAP),
            _ if functions::makes_current(name) => Some(CURRENT),
            _ if functions::creates_context(name) => Some(CONTEXT),
            _ if functions::is_replayed_as_it_is(name) && functions.len() < MOST_FUNCTIONS => {
                let flag = |is_so: bool, flag: u32| if is_so { flag } else { 0 };
                functions.push((
                    name,
                    flag(functions::maps(name), MAPS) | flag(name.starts_with("glClientWaitSync"), POLLS),
                ));
                tokens.push(Token(tokens.len() as u32));
                tokens.last().copied()
            }
            _ => None,
        };
        let expected = |call: &'t Invocation| {
            by_name
                .entry(&call.name)
                .or_insert_with(|| token(&call.name))
                .filter(|_| call.note != Some("incomplete"))
        };
        let expected = log.invocations.iter().map(expected).collect();
        let mut plan = Self { functions, copies: Vec::new(), tokens, expected };
        plan.expect_copies(log);
        plan
    }

    /// A copy is placed by the nearest mapping below it, as glretrace places it.
    fn expect_copies(&mut self, log: &GlLog) {
        let maps: Vec<Token> = self
            .functions
            .iter()
            .zip(&self.tokens)
            .filter(|((_, flags), _)| flags & MAPS != 0)
            .map(|(_, &token)| token)
            .collect();
        let mut mappings: BTreeMap<u64, u64> = BTreeMap::new();
        for (index, call) in log.calls.iter().enumerate().filter(|_| !maps.is_empty()) {
            let invocation = log.invocation(index);
            match self.expected[call.invocation as usize] {
                Some(MEMCPY) => {
                    let (to, length) = (
                        invocation.argument("dest").and_then(pointer).unwrap_or(0),
                        invocation.data.map_or(0, |(size, _)| size),
                    );
                    // A mapping that a later one lies over is gone.
                    let newest = mappings
                        .range(..=to)
                        .rev()
                        .take(8)
                        .filter(|&(_, &end)| to < end)
                        .map(|(&start, _)| start)
                        .next();
                    self.copies.extend(
                        newest
                            .filter(|_| length > 0)
                            .map(|start| ExpectedCopy { offset: to - start, length }),
                    );
                }
                Some(token) if maps.contains(&token) => {
                    let Some(start) = invocation.result.as_deref().and_then(pointer) else { continue };
                    let end = invocation
                        .argument("length")
                        .and_then(|length| start.checked_add(length.parse().ok()?));
                    let covered: Vec<u64> =
                        mappings.range(start..end.unwrap_or(start)).map(|(&inside, _)| inside).collect();
                    covered.iter().for_each(|inside| _ = mappings.remove(inside));
                    mappings.insert(start, end.unwrap_or(u64::MAX));
                }
                _ => {}
            }
        }
    }

    fn token_of(&self, entry: &Entry) -> Token {
        if entry.function == COPY {
            MEMCPY
        } else {
            self.tokens.get(entry.function as usize).copied().unwrap_or(CONTEXT)
        }
    }

    /// Passes each call that was replayed to `take`, by its index and with its entry. Gives the
    /// number of calls that should have been replayed and were not: up to the last swap, or if the replay `is_complete` in all.
    pub fn align(
        &self,
        log: &GlLog,
        entries: &[Entry],
        is_complete: bool,
        mut take: impl FnMut(usize, &Entry),
    ) -> u64 {
        let mut wanted = (0..log.calls.len())
            .filter_map(|index| Some((index, self.expected[log.calls[index].invocation as usize]?)));
        let (mut diff, mut missed) = (Diff::default(), 0);
        let (mut indexes, mut ours, mut theirs) = (Vec::new(), Vec::new(), Vec::new());
        for frame in entries.split_inclusive(|entry| self.token_of(entry) == SWAP) {
            theirs.clear();
            theirs.extend(frame.iter().map(|entry| self.token_of(entry)));
            indexes.clear();
            ours.clear();
            for (index, token) in wanted.by_ref() {
                // Waits that follow each other are one entry, which goes to the last of them.
                if ours.last() == Some(&token)
                    && self.functions.get(token.0 as usize).is_some_and(|(_, flags)| flags & POLLS != 0)
                {
                    indexes.pop();
                    ours.pop();
                }
                indexes.push(index);
                ours.push(token);
                if token == SWAP {
                    break;
                }
            }
            let (wanted_count, is_whole) = (ours.len(), is_complete || theirs.last() == Some(&SWAP));
            // Among functions that only one side has, the diff would give up on frequent ones too.
            let (in_ours, in_theirs) = (present(&ours), present(&theirs));
            let mut is_shared = ours.iter().map(|token| in_theirs[token.0 as usize]);
            indexes.retain(|_| is_shared.next() == Some(true));
            ours.retain(|token| in_theirs[token.0 as usize]);
            theirs.retain(|token| in_ours[token.0 as usize]);
            diff.compute_with(Algorithm::Myers, &ours, &theirs, MOST_FUNCTIONS as u32);
            let kept = (0..)
                .zip(&indexes)
                .filter(|&(position, _)| !diff.is_removed(position))
                .map(|(_, &index)| index);
            let shared = frame.iter().filter(|entry| in_ours[self.token_of(entry).0 as usize]);
            let made =
                (0..).zip(shared).filter(|&(position, _)| !diff.is_added(position)).map(|(_, entry)| entry);
            kept.zip(made).for_each(|(index, entry)| take(index, entry));
            missed += if is_whole {
                (wanted_count - ours.len()) as u64 + u64::from(diff.count_removals())
            } else {
                0
            };
        }
        missed + if is_complete { wanted.count() as u64 } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rprof_model::gl::GlCall;

    #[test]
    fn calls_that_are_left_out_or_added_shift_no_other() {
        let names = [
            "glClear",
            "glUniform1i",
            "glDrawArrays",
            "glXSwapBuffers",
            "glFlush",
            "glUnsupported",
            "glGetError",
        ];
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..200 {
            let log = GlLog {
                invocations: names
                    .map(|name| Invocation { name: name.into(), ..Invocation::default() })
                    .into(),
                calls: (0..60)
                    .map(|number| GlCall { number, invocation: [0, 1, 1, 2, 2, 3, 5, 6][random.usize(..8)] })
                    .collect(),
                ..GlLog::default()
            };
            let plan = Plan::new(&log);
            let entry = |name: &str, start: i64| {
                Some(Entry {
                    start,
                    end: 0,
                    function: plan.functions.iter().position(|known| known.0 == name)? as u32,
                })
            };
            let replayed: Vec<usize> = (0..60).filter(|&index| log.calls[index].invocation < 4).collect();
            let made = |&index: &usize| {
                [
                    entry("glFlush", -1).filter(|_| random.u8(..5) == 0),
                    entry(&log.invocation(index).name, index as i64),
                ]
            };
            let entries: Vec<_> = replayed.iter().flat_map(made).flatten().collect();
            let mut matched = Vec::new();
            plan.align(&log, &entries, true, |index, entry| matched.push((index, entry.start as usize)));
            assert_eq!(matched, replayed.iter().map(|&index| (index, index)).collect::<Vec<_>>());
        }
    }
}
