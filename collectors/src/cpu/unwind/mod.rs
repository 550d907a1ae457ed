//! Walks a copy of a stack from the sampled instruction out to the thread's entry.

mod recover;
mod rule;
mod state;
#[cfg(test)]
mod tests;

pub use rule::{Rule, Step};
pub use state::{Registers, StackCopy};

use super::code::Code;
use super::space::AddressSpace;
use rprof_model::LocationId;
use rule::Failure;

/// More frames than fit in any stack copy: only a loop through signal frames gets here.
const MOST_FRAMES: usize = 10_000;

/// How a walk ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// At a frame that says it has no caller.
    Entry,
    /// At a return address of zero, which some runtimes use to say the same.
    NullReturn,
    /// At the end of the copy.
    OutOfStack,
    /// At code that gives no sure way to its caller.
    Lost,
}

/// One walk.
pub struct Walk<'a> {
    pub code: &'a mut Code,
    pub space: &'a mut AddressSpace,
    pub stack: StackCopy<'a>,
    /// Gains the frames, innermost first.
    pub frames: &'a mut Vec<LocationId>,
    /// Gains the stack pointer of the outermost frame, if call frame information leads there.
    pub outermost: Option<u64>,
}

impl Walk<'_> {
    /// Walks by call frame information. `chain` holds the return addresses that the kernel found
    /// by frame pointers, which can reach past the copy.
    pub fn unwind(&mut self, sampled: &Registers, chain: &[u64]) -> Reach {
        let mut registers = sampled.clone();
        match self.walk(&mut registers, true) {
            Reach::OutOfStack => {
                self.continue_by_chain(sampled, &registers, chain).unwrap_or(Reach::OutOfStack)
            }
            reach => reach,
        }
    }

    /// Takes the kernel's walk by frame pointers as it is, for as long as it stays in code.
    pub fn follow(&mut self, program_counter: u64, chain: &[u64]) -> Reach {
        let addresses =
            std::iter::once(program_counter).chain(chain.iter().map(|after| after.wrapping_sub(1)));
        for address in addresses {
            let Some(location) = self.code.locate(self.space, address) else { break };
            self.frames.push(location);
            if matches!(self.code.step(location), Step::Outermost) {
                return Reach::Entry;
            }
        }
        Reach::Lost
    }

    /// `was_interrupted` tells the address of a running instruction from a return address.
    fn walk(&mut self, registers: &mut Registers, mut was_interrupted: bool) -> Reach {
        let architecture = self.code.architecture;
        while self.frames.len() < MOST_FRAMES {
            if registers.program_counter == 0 && !was_interrupted {
                return Reach::NullReturn;
            }
            // A return address points past the call, possibly into the next function.
            let address = registers.program_counter - u64::from(!was_interrupted);
            let Some(location) = self.code.locate(self.space, address) else { break };
            self.frames.push(location);
            let floor = registers.floor;
            was_interrupted = match self.code.step(location) {
                Step::Outermost => {
                    self.outermost = Some(floor);
                    return Reach::Entry;
                }
                Step::Rule(rule) => match rule.apply(architecture, registers, self.stack) {
                    // Only a function that has called nothing can be without a frame.
                    Ok(()) if registers.floor == floor && !was_interrupted => break,
                    Ok(()) => rule.is_signal_frame,
                    Err(Failure::OutOfStack) => return Reach::OutOfStack,
                    Err(Failure::UnknownFramePointer) => {
                        return self.search_for_frame_record(location, registers);
                    }
                    Err(Failure::Inconsistent) => break,
                },
                Step::Undescribed => match self.step_by_frame_pointer(location, registers) {
                    Some(()) => false,
                    None if was_interrupted => return self.assume_frameless(location, registers),
                    None => break,
                },
            };
        }
        Reach::Lost
    }
}
