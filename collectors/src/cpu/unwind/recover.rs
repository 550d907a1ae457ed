//! Ways past a frame that call frame information cannot unwind. Each checks its answer against
//! the call instruction, and gives up sooner than name a caller that may be wrong.

use super::{Reach, Registers, Rule, Step, Walk};
use crate::arch::CallSite;
use rprof_model::LocationId;

impl Walk<'_> {
    /// Whether the instruction before `return_address` can be the call that entered `callee`,
    /// which has no call frame information.
    fn may_have_called(&mut self, return_address: u64, callee: LocationId) -> bool {
        let Some(caller) = self.code.locate(self.space, return_address.wrapping_sub(1)) else { return false };
        if self.code.is_generated(caller) {
            return true;
        }
        match self.code.call_site(caller) {
            CallSite::None => false,
            CallSite::Indirect => true,
            CallSite::Direct(target) if self.code.is_stub(caller, target) => {
                !self.code.is_generated(callee) && self.code.module_of(caller) != self.code.module_of(callee)
            }
            // A target with no call frames is the callee, or a runtime's trampoline that jumped to
            // it. If it has them, the pointer is a stale one from a frame further out.
            CallSite::Direct(target) => !self.code.is_described(caller, target),
        }
    }

    /// Generated code and assembly often keep a frame pointer.
    pub(super) fn step_by_frame_pointer(
        &mut self,
        callee: LocationId,
        registers: &mut Registers,
    ) -> Option<()> {
        let architecture = self.code.architecture;
        let record =
            registers.get(architecture.frame_pointer).filter(|&at| at >= registers.floor && at % 8 == 0)?;
        let outer_record = self.stack.word(record)?;
        let return_address = self.stack.word(record + 8)? & architecture.address_mask;
        self.may_have_called(return_address, callee).then_some(())?;
        registers.forget_all();
        registers.program_counter = return_address;
        registers.floor = record + 16;
        registers.set(architecture.frame_pointer, Some(outer_record));
        // Where a call pushes the return address, the record is at the top of its frame.
        registers
            .set(architecture.stack_pointer, architecture.link_register.is_none().then_some(record + 16));
        Some(())
    }

    /// A running function with no frame pointer may not have touched the stack at all.
    pub(super) fn assume_frameless(&mut self, callee: LocationId, registers: &Registers) -> Reach {
        let (architecture, mut caller) = (self.code.architecture, registers.clone());
        let is_right =
            Rule::after_pushing(architecture, 0).apply(architecture, &mut caller, self.stack).is_ok()
                && self.may_have_called(caller.program_counter, callee)
                && self.keep_if_whole(&mut caller);
        if is_right { Reach::Entry } else { Reach::Lost }
    }

    /// `/proc` gives no frame pointer for a waiting thread, so look for the record that it points to.
    pub(super) fn search_for_frame_record(&mut self, callee: LocationId, registers: &Registers) -> Reach {
        let architecture = self.code.architecture;
        let first = registers.floor.next_multiple_of(16);
        let mut passed_a_call = false;
        for record in (first..).step_by(16) {
            if self.stack.word(record + 8).is_none() {
                break;
            }
            let mut caller = registers.clone();
            caller.set(architecture.frame_pointer, Some(record));
            let Step::Rule(rule) = self.code.step(callee) else { break };
            let function = rule.function;
            if rule.apply(architecture, &mut caller, self.stack).is_err() {
                continue;
            }
            let Some(site) = self.code.locate(self.space, caller.program_counter.wrapping_sub(1)) else {
                continue;
            };
            let is_same_file = self.code.module_of(site) == self.code.module_of(callee);
            let fits = match self.code.call_site(site) {
                CallSite::None => continue,
                CallSite::Direct(target) if is_same_file && Some(target) == function => true,
                // A record that was passed may have been the right one, behind a tail call.
                CallSite::Direct(target) => !passed_a_call && self.code.is_stub(site, target),
                CallSite::Indirect => !passed_a_call,
            };
            if fits && self.keep_if_whole(&mut caller) {
                return Reach::Entry;
            }
            passed_a_call |=
                caller.get(architecture.frame_pointer).is_some_and(|outer| outer > record) && !fits;
        }
        Reach::Lost
    }

    fn keep_if_whole(&mut self, registers: &mut Registers) -> bool {
        let length = self.frames.len();
        let is_whole = self.walk(registers, false) == Reach::Entry;
        if !is_whole {
            self.frames.truncate(length);
        }
        is_whole
    }

    /// Goes on past the end of the copy along the kernel's `chain`, for as long as each
    /// function's own call frame information says that it keeps a frame pointer.
    pub(super) fn continue_by_chain(
        &mut self,
        sampled: &Registers,
        last: &Registers,
        chain: &[u64],
    ) -> Option<Reach> {
        let architecture = self.code.architecture;
        let wanted = last.get(architecture.frame_pointer)?;
        let records =
            std::iter::successors(sampled.get(architecture.frame_pointer), |&at| self.stack.word(at));
        let position = records.take(chain.len()).position(|record| record == wanted)?;
        for return_address in &chain[position..] {
            match self.code.step(*self.frames.last()?) {
                Step::Rule(rule) if rule.keeps_frame_record(architecture) => {}
                _ => break,
            }
            let address = (return_address & architecture.address_mask).wrapping_sub(1);
            self.frames.push(self.code.locate(self.space, address)?);
        }
        matches!(self.code.step(*self.frames.last()?), Step::Outermost).then_some(Reach::Entry)
    }
}
