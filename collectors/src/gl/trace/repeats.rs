//! Most calls repeat the last frame's to the byte. Those are recognized by comparing, and not parsed.

use super::input::Input;

/// Longer calls carry data, which seldom repeats.
const LONGEST: usize = 256;

/// Where an invocation's two events are in `Repeats::bytes`. The call's number comes between them.
#[derive(Clone, Copy, Default)]
struct Spelling {
    start: u32,
    enter: u16,
    leave: u16,
    /// The index after the last call that had it.
    last: u32,
}

#[derive(Default)]
pub struct Repeats {
    bytes: Vec<u8>,
    /// By invocation.
    spellings: Vec<Spelling>,
    /// The index of the earlier call that the next is expected to repeat.
    pub expected: usize,
    frame_start: usize,
    last_frame_start: usize,
}

impl Repeats {
    /// Passes over the next call if it is `invocation` again, with this number.
    #[inline]
    pub fn skip(&mut self, input: &mut Input, invocation: u32, number: u32) -> bool {
        let Spelling { start, enter, leave, .. } = self.spellings[invocation as usize];
        let (enter, leave) =
            self.bytes[start as usize..][..usize::from(enter + leave)].split_at(enter.into());
        let after = || {
            let (mut rest, mut number) = (input.unread().strip_prefix(enter)?, number);
            while number >= 0x80 {
                (rest, number) = (rest.strip_prefix(&[number as u8 | 0x80])?, number >> 7);
            }
            Some(rest.strip_prefix(&[number as u8])?.strip_prefix(leave)?.len())
        };
        let Some(left) = after().filter(|_| !enter.is_empty()) else { return false };
        input.skip(input.unread().len() - left);
        self.expected += 1;
        true
    }

    /// Notes a call that was parsed, which is the `count`th, with its bytes if it may be skipped next time.
    pub fn learn(&mut self, invocation: u32, count: usize, events: Option<[&[u8]; 2]>) {
        self.expected += 1;
        // The first of its kind may define signatures, which no later call does.
        let Some(spelling) = self.spellings.get_mut(invocation as usize) else {
            return self.spellings.push(Spelling { last: count as u32, ..Spelling::default() });
        };
        let is_short = |[enter, leave]: &[&[u8]; 2]| enter.len() + leave.len() <= LONGEST;
        if let (0, Some([enter, leave]), Ok(start)) =
            (spelling.enter, events.filter(is_short), u32::try_from(self.bytes.len()))
        {
            (spelling.start, spelling.enter, spelling.leave) =
                (start, enter.len() as u16, leave.len() as u16);
            self.bytes.extend(enter.iter().chain(leave));
        }
        let last = std::mem::replace(&mut spelling.last, count as u32) as usize;
        if (self.last_frame_start + 1..=self.frame_start).contains(&last) {
            self.expected = last;
        }
    }

    /// Notes that a frame has ended after so many calls.
    pub fn end_frame(&mut self, count: usize) {
        self.last_frame_start = std::mem::replace(&mut self.frame_start, count);
        self.expected = self.last_frame_start;
    }
}
