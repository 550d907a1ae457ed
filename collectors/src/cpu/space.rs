//! The executable mappings of one process.

use rprof_model::ModuleId;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    /// Adding `bias` to an address of the process gives the address in the module.
    Module {
        id: ModuleId,
        bias: u64,
    },
    Generated,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Mapping {
    start: u64,
    end: u64,
    content: Content,
}

pub struct AddressSpace {
    pub pid: i32,
    /// The module of this process's generated code, once it has any.
    pub generated: Option<ModuleId>,
    /// Sorted, and without overlaps.
    mappings: Vec<Mapping>,
}

impl AddressSpace {
    pub fn new(pid: i32) -> Self {
        Self { pid, generated: None, mappings: Vec::new() }
    }

    /// The copy that a child starts with.
    pub fn fork(&self, pid: i32) -> Self {
        Self { mappings: self.mappings.clone(), ..Self::new(pid) }
    }

    /// Maps a range over whatever was there. The kernel never tells of an unmap.
    pub fn map(&mut self, start: u64, end: u64, content: Content) {
        let first = self.mappings.partition_point(|mapping| mapping.end <= start);
        let past = self.mappings.partition_point(|mapping| mapping.start < end).max(first);
        let covered = &self.mappings[first..past];
        let below = covered.first().filter(|old| old.start < start).map(|&old| Mapping { end: start, ..old });
        let above = covered.last().filter(|old| old.end > end).map(|&old| Mapping { start: end, ..old });
        self.mappings
            .splice(first..past, [below, Some(Mapping { start, end, content }), above].into_iter().flatten());
    }

    pub fn is_empty(&self) -> bool {
        self.mappings.is_empty()
    }

    #[inline]
    pub fn find(&self, address: u64) -> Option<Content> {
        let mapping = self.mappings.get(self.mappings.partition_point(|mapping| mapping.end <= address))?;
        (mapping.start <= address).then_some(mapping.content)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_mapping_of_each_address_wins() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..100 {
            let (mut space, mut by_address) = (AddressSpace::new(1), [None; 80]);
            for id in 0..20 {
                let start = random.usize(..60);
                let end = start + random.usize(1..20);
                let content = Content::Module { id, bias: 0 };
                space.map(start as u64, end as u64, content);
                by_address[start..end].fill(Some(content));
                assert!((0..80).all(|address| space.find(address as u64) == by_address[address]));
            }
        }
    }
}
