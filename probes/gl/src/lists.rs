//! Display lists. What a list holds is counted each time that it is called, with the lists that it
//! calls as they are then.

use crate::constants::*;
use crate::context::Context;
use crate::items;
use crate::textures::{Image, Place};
use crate::transfers::type_bytes;
use foldhash::HashMap;
use rprof_probe_shared::gl::{INSTRUMENTS, Instrument, Values};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock};

/// GL ignores calls that are nested deeper than its limit, which is this in Mesa and at least this elsewhere.
const DEEPEST: u32 = 64;
/// The most images that one call of a list is followed through.
const MOST_IMAGES: usize = 4096;

#[derive(Clone, Copy)]
pub enum Step {
    Call(u32),
    /// A call of the list at this offset from the base.
    CallFromBase(u32),
    SetBase(u32),
    Define(Place, Image),
}

#[derive(Default)]
struct List {
    counts: Vec<(Instrument, f64)>,
    steps: Vec<Step>,
    has_queries: bool,
}

/// Those of a share group.
#[derive(Default)]
pub struct SharedLists {
    lists: RwLock<BTreeMap<u32, List>>,
    /// Counts the changes.
    version: AtomicU64,
}

/// What one call of a list comes to.
#[derive(Default)]
struct Effect {
    counts: Vec<(Instrument, f64)>,
    images: Vec<(Place, Image)>,
    has_queries: bool,
    base: u32,
}

struct Compilation {
    name: u32,
    also_executes: bool,
    counts: Values,
    list: List,
    /// The texture that it has bound last.
    texture: Option<u32>,
}

/// A context's side of them.
#[derive(Default)]
pub struct Lists {
    compilation: Option<Box<Compilation>>,
    base: u32,
    /// By name, base and depth, as of a version of the shared lists. A call that is here takes no lock.
    effects: HashMap<(u32, u32, u32), Arc<Effect>>,
    version: u64,
    has_run_queries: bool,
}

fn nonzero(counts: &Values) -> Vec<(Instrument, f64)> {
    INSTRUMENTS
        .iter()
        .map(|known| (known.id, counts[known.id]))
        .filter(|&(_, amount)| amount != 0.0)
        .collect()
}

impl Lists {
    #[inline]
    pub fn is_compiling(&self) -> bool {
        self.compilation.is_some()
    }

    /// Adds a step to the list being compiled, and tells whether it is also carried out.
    fn note(&mut self, step: Step) -> bool {
        self.compilation.as_mut().is_none_or(|compilation| {
            compilation.list.steps.push(step);
            compilation.also_executes
        })
    }

    /// The place with the texture that the list being compiled has bound, unless it names its own.
    pub fn with_texture(&self, mut place: Place) -> Place {
        place.texture =
            place.texture.or(self.compilation.as_ref().and_then(|compilation| compilation.texture));
        place
    }

    pub fn note_image(&mut self, place: Place, image: Image) -> bool {
        self.note(Step::Define(self.with_texture(place), image))
    }

    #[inline]
    pub fn note_texture(&mut self, texture: u32) {
        self.compilation.iter_mut().for_each(|compilation| compilation.texture = Some(texture));
    }

    /// Tells whether a query's begin or end has gone into a list.
    pub fn note_query(&mut self) -> bool {
        self.compilation.as_mut().map(|compilation| compilation.list.has_queries = true).is_some()
    }

    fn effect(&mut self, lists: &BTreeMap<u32, List>, name: u32, base: u32, depth: u32) -> Arc<Effect> {
        if let Some(known) = self.effects.get(&(name, base, depth)) {
            return Arc::clone(known);
        }
        let (mut effect, mut counts) = (Effect { base, ..Effect::default() }, Values::default());
        if let Some(list) = lists.get(&name).filter(|_| depth < DEEPEST) {
            effect.has_queries = list.has_queries;
            list.counts.iter().for_each(|&(instrument, amount)| counts[instrument] += amount);
            for &step in &list.steps {
                let inner = match step {
                    Step::Call(name) => name,
                    Step::CallFromBase(offset) => effect.base.wrapping_add(offset),
                    Step::SetBase(base) => {
                        effect.base = base;
                        continue;
                    }
                    Step::Define(place, image) => {
                        effect.images.push((place, image));
                        continue;
                    }
                };
                let inner = self.effect(lists, inner, effect.base, depth + 1);
                inner.counts.iter().for_each(|&(instrument, amount)| counts[instrument] += amount);
                effect
                    .images
                    .extend(inner.images.iter().take(MOST_IMAGES.saturating_sub(effect.images.len())));
                (effect.has_queries, effect.base) = (effect.has_queries || inner.has_queries, inner.base);
            }
        }
        let effect = Arc::new(Effect { counts: nonzero(&counts), ..effect });
        self.effects.insert((name, base, depth), Arc::clone(&effect));
        effect
    }
}

impl Context {
    /// Counts a command, now or whenever the list that it goes into is called.
    #[inline]
    pub fn count(&mut self, instrument: Instrument, amount: f64) {
        if let Some(compilation) = &mut self.lists.compilation {
            compilation.counts[instrument] += amount;
            if !compilation.also_executes {
                return;
            }
        }
        self.count_now(instrument, amount);
    }

    pub fn new_list(&mut self, name: u32, mode: u32) {
        if name != 0 && !self.lists.is_compiling() && [GL_COMPILE, GL_COMPILE_AND_EXECUTE].contains(&mode) {
            let also_executes = mode == GL_COMPILE_AND_EXECUTE;
            // The list may begin an occlusion query, and ours could not be ended from inside it.
            if also_executes {
                self.start_queries();
                self.yield_target(GL_SAMPLES_PASSED);
            }
            let (counts, list) = Default::default();
            self.lists.compilation =
                Some(Box::new(Compilation { name, also_executes, counts, list, texture: None }));
        }
    }

    pub fn end_list(&mut self) {
        let Some(compilation) = self.lists.compilation.take() else { return };
        let Compilation { name, also_executes, counts, list, .. } = *compilation;
        self.draws.leave_block();
        if also_executes
            && (list.has_queries || !list.steps.is_empty() || counts[Instrument::DrawCalls] != 0.0)
        {
            self.lose_samples_passed();
        }
        if also_executes && (list.has_queries || std::mem::take(&mut self.lists.has_run_queries)) {
            self.yield_all_targets();
            self.find_holders();
        }
        self.change_lists(|lists| _ = lists.insert(name, List { counts: nonzero(&counts), ..list }));
    }

    pub fn delete_lists(&mut self, first: u32, range: i32) {
        let names = first..first.saturating_add(range.max(0) as u32);
        self.change_lists(|lists| lists.extract_if(names, |_, _| true).for_each(drop));
    }

    fn change_lists(&mut self, change: impl FnOnce(&mut BTreeMap<u32, List>)) {
        change(&mut self.group.lists.lists.write().unwrap_or_else(PoisonError::into_inner));
        self.group.lists.version.fetch_add(1, Relaxed);
    }

    pub fn list_base(&mut self, base: u32) {
        if self.lists.note(Step::SetBase(base)) {
            self.lists.base = base;
        }
    }

    pub fn call_list(&mut self, step: Step) {
        let (shared, lists) = (&self.group.lists, &mut self.lists);
        let name = match step {
            _ if !lists.note(step) => return,
            Step::Call(name) => name,
            Step::CallFromBase(offset) => lists.base.wrapping_add(offset),
            Step::SetBase(_) | Step::Define(..) => return,
        };
        let version = shared.version.load(Relaxed);
        if std::mem::replace(&mut lists.version, version) != version {
            lists.effects.clear();
        }
        let effect = lists.effects.get(&(name, lists.base, 0)).cloned().unwrap_or_else(|| {
            lists.effect(&shared.lists.read().unwrap_or_else(PoisonError::into_inner), name, lists.base, 0)
        });
        lists.base = effect.base;
        lists.has_run_queries |= effect.has_queries;
        if self.lists.has_run_queries {
            self.yield_all_targets()
        } else {
            self.before_work()
        }
        effect.counts.iter().for_each(|&(instrument, amount)| self.count_now(instrument, amount));
        effect.images.iter().for_each(|&(place, image)| self.set_image(place, image));
    }

    /// # Safety
    /// `offsets` has `count` values of that type.
    pub unsafe fn call_lists(&mut self, count: i32, kind: u32, offsets: usize) {
        let Some(size) = type_bytes(kind).filter(|&size| size <= 4) else { return };
        // SAFETY: see above.
        let offsets = unsafe { items::<u8>(offsets, count.saturating_mul(size as i32)) };
        for bytes in offsets.chunks_exact(size as usize) {
            let word = |value: u32, &byte: &u8| value << 8 | u32::from(byte);
            let native = bytes.iter().rev().fold(0, word);
            self.call_list(Step::CallFromBase(match kind {
                GL_BYTE => native as i8 as u32,
                GL_SHORT => native as i16 as u32,
                GL_FLOAT => f32::from_bits(native) as i32 as u32,
                GL_2_BYTES | GL_3_BYTES | GL_4_BYTES => bytes.iter().fold(0, word),
                _ => native,
            }));
        }
    }

    #[inline]
    pub fn after_lists(&mut self) {
        if !self.lists.is_compiling() && std::mem::take(&mut self.lists.has_run_queries) {
            self.find_holders();
        }
    }
}
