//! One row of call frame information, compiled once and applied to many samples.

use super::state::{Registers, StackCopy};
use crate::arch::{Architecture, Register, SCRATCH};
use crate::symbols::call_frames::{CallFrames, Described, Entry};
use crate::symbols::dwarf::Reader;
use gimli::{CfaRule, EvaluationResult, RegisterRule, UnwindContext, UnwindSection, Value};

/// How to get from the code at one address to its caller.
pub enum Step {
    /// There is no caller: this is where the thread began.
    Outermost,
    Rule(Rule),
    /// No call frame information covers the address.
    Undescribed,
}

/// The canonical frame address: the stack pointer before the call.
enum Cfa {
    Offset(Register, i64),
    Expression(Box<[u8]>),
}

/// The rarer ways to recover a register.
enum Computed {
    Unknown,
    Copy(Register),
    CfaPlus(i64),
    At(Box<[u8]>),
    Value(Box<[u8]>),
}

pub struct Rule {
    cfa: Cfa,
    return_column: Register,
    /// Registers saved at an offset from the CFA.
    saved: Box<[(Register, i32)]>,
    computed: Box<[(Register, Computed)]>,
    /// Whether the caller was interrupted, so that its address is not a return address.
    pub is_signal_frame: bool,
    /// The start of the function, where that is known.
    pub function: Option<u64>,
}

/// Why a rule gave no caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    OutOfStack,
    UnknownFramePointer,
    Inconsistent,
}

impl Step {
    /// The step that call frame information gives at `address`.
    pub fn compile(frames: &CallFrames<'_>, context: &mut UnwindContext<usize>, address: u64) -> Self {
        let step = frames.find(address).and_then(|described| match described {
            Described::Eh(section, entry) => Self::from_entry(frames, &section, &entry, context, address),
            Described::Debug(section, entry) => Self::from_entry(frames, &section, &entry, context, address),
        });
        step.unwrap_or(Self::Undescribed)
    }

    fn from_entry<'a>(
        frames: &CallFrames<'_>,
        section: &impl UnwindSection<Reader<'a>>,
        entry: &Entry<'a>,
        context: &mut UnwindContext<usize>,
        address: u64,
    ) -> Option<Self> {
        let row = entry.unwind_info_for_address(section, &frames.bases, context, address).ok()?;
        let tracked =
            |register: gimli::Register| Register::try_from(register.0).ok().filter(|&r| r <= SCRATCH);
        let code = |expression: &gimli::UnwindExpression<usize>| {
            Some(expression.get(section).ok()?.0.slice().into())
        };
        let return_column = tracked(entry.cie().return_address_register())?;
        let (mut saved, mut computed) = (Vec::new(), Vec::new());
        for (register, rule) in
            row.registers().filter_map(|(register, rule)| Some((tracked(*register)?, rule)))
        {
            match rule {
                RegisterRule::Undefined if register == return_column => return Some(Self::Outermost),
                RegisterRule::SameValue => {}
                RegisterRule::Offset(offset) => saved.push((register, i32::try_from(*offset).ok()?)),
                RegisterRule::ValOffset(offset) => computed.push((register, Computed::CfaPlus(*offset))),
                RegisterRule::Register(from) => {
                    computed.push((register, tracked(*from).map_or(Computed::Unknown, Computed::Copy)));
                }
                RegisterRule::Expression(at) => computed.push((register, Computed::At(code(at)?))),
                RegisterRule::ValExpression(value) => {
                    computed.push((register, Computed::Value(code(value)?)))
                }
                _ => computed.push((register, Computed::Unknown)),
            }
        }
        Some(Self::Rule(Rule {
            cfa: match row.cfa() {
                CfaRule::RegisterAndOffset { register, offset } => Cfa::Offset(tracked(*register)?, *offset),
                CfaRule::Expression(expression) => Cfa::Expression(code(expression)?),
            },
            return_column,
            saved: saved.into(),
            computed: computed.into(),
            is_signal_frame: entry.is_signal_trampoline(),
            function: Some(entry.initial_address()),
        }))
    }
}

impl Rule {
    fn from_stack_pointer(
        architecture: &Architecture,
        offset: i64,
        return_column: Register,
        saved: Box<[(Register, i32)]>,
    ) -> Self {
        let cfa = Cfa::Offset(architecture.stack_pointer, offset);
        Self { cfa, return_column, saved, computed: [].into(), is_signal_frame: false, function: None }
    }

    /// For code that has done nothing to the stack since it was called but push `words`.
    pub fn after_pushing(architecture: &Architecture, words: i64) -> Self {
        match architecture.link_register {
            Some(link) => Self::from_stack_pointer(architecture, words * 8, link, [].into()),
            None => Self::from_stack_pointer(architecture, words * 8 + 8, SCRATCH, [(SCRATCH, -8)].into()),
        }
    }

    /// For the trampoline that a signal handler returns to.
    pub fn signal_frame(architecture: &Architecture) -> Self {
        let frame = &architecture.signal_frame;
        let saved = frame.registers.iter().copied().zip((0..).step_by(8)).collect();
        Self { is_signal_frame: true, ..Self::from_stack_pointer(architecture, frame.offset, SCRATCH, saved) }
    }

    /// Whether the frame pointer points at this frame's saved frame pointer and return address.
    pub fn keeps_frame_record(&self, architecture: &Architecture) -> bool {
        let offsets = (self.saved_at(architecture.frame_pointer), self.saved_at(self.return_column));
        let is_based_on_it = matches!(self.cfa, Cfa::Offset(base, _) if base == architecture.frame_pointer);
        matches!(offsets, (Some(frame), Some(link)) if link == frame + 8)
            && (is_based_on_it || architecture.link_register.is_some())
    }

    fn saved_at(&self, wanted: Register) -> Option<i64> {
        self.saved.iter().find(|(register, _)| *register == wanted).map(|&(_, offset)| offset.into())
    }

    /// Turns `registers` into the caller's. On failure they are as they were.
    #[inline]
    pub fn apply(
        &self,
        architecture: &Architecture,
        registers: &mut Registers,
        stack: StackCopy<'_>,
    ) -> Result<(), Failure> {
        let cfa = match &self.cfa {
            Cfa::Offset(base, offset) => match registers.get(*base) {
                Some(base) => base.wrapping_add_signed(*offset),
                None => self.cfa_from_frame_record(architecture, registers)?,
            },
            Cfa::Expression(code) => evaluate(code, None, registers, stack)?,
        };
        if !self.is_signal_frame && cfa < registers.floor {
            return Err(Failure::Inconsistent);
        }
        let stack_end = stack.start.saturating_add(stack.bytes.len() as u64);
        if cfa > stack_end
            && self
                .saved_at(self.return_column)
                .is_some_and(|at| stack.word(cfa.wrapping_add_signed(at)).is_none())
        {
            return Err(Failure::OutOfStack);
        }
        let before = (!self.computed.is_empty()).then(|| registers.clone());
        if architecture.link_register != Some(self.return_column) {
            registers.set(self.return_column, None);
        }
        registers.set(architecture.stack_pointer, Some(cfa));
        for &(register, offset) in &self.saved {
            // Compilers leave the rule in place after an epilogue has popped the register.
            let address = cfa.wrapping_add_signed(offset.into());
            if address >= stack.start {
                registers.set(register, stack.word(address));
            }
        }
        if let Some(before) = &before {
            for (register, how) in &self.computed {
                registers.set(*register, how.value(cfa, before, stack));
            }
        }
        let return_address = registers.get(self.return_column).ok_or(Failure::Inconsistent)?;
        registers.program_counter = return_address & architecture.address_mask;
        registers.floor = registers.get(architecture.stack_pointer).unwrap_or(cfa);
        Ok(())
    }

    /// A step by frame pointer does not give AArch64's stack pointer, but the frame's record does.
    #[cold]
    fn cfa_from_frame_record(
        &self,
        architecture: &Architecture,
        registers: &Registers,
    ) -> Result<u64, Failure> {
        let offset =
            self.saved_at(architecture.frame_pointer).filter(|_| self.keeps_frame_record(architecture));
        let offset = offset.ok_or(Failure::Inconsistent)?;
        let record = registers.get(architecture.frame_pointer).ok_or(Failure::UnknownFramePointer)?;
        Ok(record.wrapping_add_signed(-offset))
    }
}

impl Computed {
    fn value(&self, cfa: u64, registers: &Registers, stack: StackCopy<'_>) -> Option<u64> {
        match self {
            Self::Unknown => None,
            Self::Copy(from) => registers.get(*from),
            Self::CfaPlus(offset) => Some(cfa.wrapping_add_signed(*offset)),
            Self::At(code) => stack.word(evaluate(code, Some(cfa), registers, stack).ok()?),
            Self::Value(code) => evaluate(code, Some(cfa), registers, stack).ok(),
        }
    }
}

#[cold]
fn evaluate(
    code: &[u8],
    cfa: Option<u64>,
    registers: &Registers,
    stack: StackCopy<'_>,
) -> Result<u64, Failure> {
    // The PLT's expression reads x86-64's instruction pointer.
    const RIP: gimli::Register = gimli::X86_64::RA;
    let encoding = gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 4 };
    let mut evaluation = gimli::Evaluation::new(Reader::new(code, gimli::LittleEndian), encoding);
    evaluation.set_max_iterations(1000);
    if let Some(cfa) = cfa {
        evaluation.set_initial_value(cfa);
    }
    let mut state = evaluation.evaluate();
    loop {
        state = match state {
            Ok(EvaluationResult::Complete) => {
                return evaluation
                    .value_result()
                    .and_then(|v| v.to_u64(u64::MAX).ok())
                    .ok_or(Failure::Inconsistent);
            }
            Ok(EvaluationResult::RequiresMemory { address, size: size @ 1..=8, .. }) => {
                let word = stack.word(address).ok_or(Failure::OutOfStack)?;
                evaluation.resume_with_memory(Value::Generic(word & u64::MAX >> (64 - 8 * size)))
            }
            Ok(EvaluationResult::RequiresRegister { register, .. }) => {
                let value = match register {
                    RIP => Some(registers.program_counter),
                    _ => Register::try_from(register.0).ok().and_then(|register| registers.get(register)),
                };
                evaluation.resume_with_register(Value::Generic(value.ok_or(Failure::Inconsistent)?))
            }
            _ => return Err(Failure::Inconsistent),
        };
    }
}
