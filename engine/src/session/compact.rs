//! Leaves out the rows that no sample refers to, and orders the rest so that they pack well.

use rprof_model::{Location, Profile, StackId, StackTree, Symbols};

/// A profile with new ids.
pub struct Compacted {
    pub profile: Profile,
    pub symbols: Symbols,
    /// By old id.
    pub stack_ids: Vec<u32>,
    pub task_ids: Vec<u32>,
}

/// The new id of each of `count` old ones, given the old ids in their new order.
fn renumber(order: &[u32], count: usize) -> Vec<u32> {
    let mut ids = vec![u32::MAX; count];
    order.iter().zip(0..).for_each(|(&old, new)| ids[old as usize] = new);
    ids
}

fn distinct(ids: impl Iterator<Item = u32>, count: usize) -> Vec<u32> {
    let mut is_used = vec![false; count];
    ids.for_each(|id| is_used[id as usize] = true);
    (0..count as u32).filter(|&id| is_used[id as usize]).collect()
}

/// `stack_counts` and `task_counts` are the samples of each.
pub fn compact(profile: &Profile, symbols: &Symbols, stack_counts: &[i64], task_counts: &[i64]) -> Compacted {
    let tree = &profile.stacks;
    let mut is_used: Vec<bool> = stack_counts.iter().map(|&count| count > 0).collect();
    for (stack, (parent, _)) in tree.iter().enumerate().rev() {
        if let Some(parent) = parent.filter(|_| is_used[stack]) {
            is_used[parent as usize] = true;
        }
    }
    let mut stacks: Vec<StackId> =
        (0..tree.len() as StackId).filter(|&stack| is_used[stack as usize]).collect();

    let place = |location: u32| match profile.locations[location as usize] {
        Location::Code { module, address } => Some((module, address)),
        Location::Marker(_) => None,
    };
    let mut locations = distinct(stacks.iter().map(|&stack| tree.location(stack)), profile.locations.len());
    locations.sort_by_key(|&location| place(location));
    let modules =
        distinct(locations.iter().filter_map(|&location| Some(place(location)?.0)), profile.modules.len());
    let tasks: Vec<u32> =
        (0..).zip(task_counts).filter(|(_, count)| **count > 0).map(|(task, _)| task).collect();
    let (location_ids, module_ids) =
        (renumber(&locations, profile.locations.len()), renumber(&modules, profile.modules.len()));

    // Breadth first, parents only ever rise, and siblings lie together in address order.
    stacks.sort_unstable_by_key(|&stack| (tree.parent(stack), location_ids[tree.location(stack) as usize]));
    let children = |parent: Option<StackId>| {
        let first = stacks.partition_point(|&stack| tree.parent(stack) < parent);
        stacks[first..].iter().copied().take_while(move |&stack| tree.parent(stack) == parent)
    };
    let (mut order, mut next): (Vec<StackId>, _) = (children(None).collect(), 0);
    while let Some(&parent) = order.get(next) {
        order.extend(children(Some(parent)));
        next += 1;
    }
    let stack_ids = renumber(&order, tree.len());
    let mut new_tree = StackTree::default();
    for &stack in &order {
        new_tree.push(
            tree.parent(stack).map(|parent| stack_ids[parent as usize]),
            location_ids[tree.location(stack) as usize],
        );
    }

    let moved = |&location: &u32| match profile.locations[location as usize] {
        Location::Code { module, address } => Location::Code { module: module_ids[module as usize], address },
        marker => marker,
    };
    Compacted {
        profile: Profile {
            events: profile.events.clone(),
            tasks: tasks.iter().map(|&task| profile.tasks[task as usize].clone()).collect(),
            modules: modules.iter().map(|&module| profile.modules[module as usize].clone()).collect(),
            locations: locations.iter().map(moved).collect(),
            stacks: new_tree,
            diagnostics: profile.diagnostics.clone(),
        },
        symbols: locations.iter().map(|&location| symbols.of(location).to_vec()).collect(),
        stack_ids,
        task_ids: renumber(&tasks, profile.tasks.len()),
    }
}
