//! Names addresses in one ELF file.

use super::call_frames::CallFrames;
use super::debug_file::{Found, Search, Wanted, has_dwarf, mini_debug_info};
use super::demangle::demangle;
use super::dwarf::DebugInfo;
use super::table::{Matches, code_sections};
use super::{Named, plt};
use foldhash::HashMap;
use object::Object;
use rprof_model::{Frame, Marker, Text};

/// The kernel's trampoline that a signal handler returns to.
const SIGNAL_FRAME: &str = "[signal frame]";

/// A binary, its separate debug file, or both.
pub struct Files<'a> {
    pub binary: Option<object::File<'a>>,
    pub debug: Option<&'a Found>,
    pub wanted: &'a Wanted<'a>,
    pub search: &'a Search,
}

impl Files<'_> {
    /// Names each of the sorted `addresses` of the module called `module`.
    pub fn name(&self, module: &str, addresses: &[u64]) -> Vec<Named> {
        let debug = self.debug.and_then(Found::elf);
        let mini = self.binary.as_ref().filter(|_| debug.is_none()).and_then(mini_debug_info);
        let mini = mini.as_ref().and_then(|bytes| object::File::parse(&**bytes).ok());
        let tables: Vec<_> = [&self.binary, &debug, &mini].into_iter().flatten().collect();
        let call_frames = self.binary.as_ref().map(CallFrames::new);
        let function_at = |address| call_frames.as_ref()?.find(address);

        let mut matches = Matches::new(addresses);
        tables.iter().for_each(|elf| matches.offer_all(elf));
        let full_table = tables.iter().find(|elf| elf.symbol_table().is_some());
        let sections = full_table.map(|elf| code_sections(elf)).unwrap_or_default();
        let mut demangled: HashMap<u64, Text> = HashMap::default();
        let names = matches.finish().zip(addresses).map(|((around, before), &address)| {
            if around.is_none() && function_at(address).is_some_and(|f| f.entry().is_signal_trampoline()) {
                return Some(SIGNAL_FRAME.into());
            }
            // A label with no size reaches to the end of its function. With no call frames that
            // is the next symbol, which only a full table can show.
            let label = || {
                before.filter(|label| label.size == 0).filter(|label| match function_at(address) {
                    Some(function) => function.entry().contains(label.address),
                    None => {
                        sections.iter().any(|code| code.contains(&label.address) && code.contains(&address))
                    }
                })
            };
            self.binary.as_ref().and_then(|elf| plt::name(elf, address)).map(Text::from).or_else(|| {
                let symbol = around.or_else(label)?;
                Some(demangled.entry(symbol.address).or_insert_with(|| demangle(symbol.name).into()).clone())
            })
        });
        let names: Vec<Option<Text>> = names.collect();

        let wants_name: Vec<bool> = names.iter().map(Option::is_none).collect();
        let mut source = self.source_frames(debug.as_ref(), addresses, &wants_name).into_iter();
        let name_one = |(name, &address): (Option<Text>, &u64)| {
            let mut frames =
                source.next().filter(|frames| !frames.is_empty()).unwrap_or_else(|| vec![Frame::named("")]);
            let name = name.or_else(|| Some(frames[0].symbol.clone()).filter(|name| !name.is_empty()));
            frames[0].symbol = name.unwrap_or_else(|| match function_at(address) {
                Some(function) => format!("{module}+{:#x}", function.entry().initial_address()).into(),
                None => Marker::Unknown.name().into(),
            });
            frames
        };
        names.into_iter().zip(addresses).map(name_one).collect()
    }

    fn source_frames(
        &self,
        debug: Option<&object::File<'_>>,
        addresses: &[u64],
        wants_name: &[bool],
    ) -> Vec<Vec<Frame>> {
        let Some(main) = debug.or(self.binary.as_ref()).filter(|elf| has_dwarf(elf)) else {
            return Vec::new();
        };
        let Wanted { path, root, .. } = *self.wanted;
        let beside = self.debug.map_or_else(|| root.reach(path), |found| found.path.clone());
        let supplement = self.search.find_supplement(main, &beside, root);
        let supplement = supplement.as_ref().and_then(Found::elf);
        DebugInfo { main, supplement: supplement.as_ref(), binary: path, root }.frames(addresses, wants_name)
    }
}
