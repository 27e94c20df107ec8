//! The names that SQL sees for what a file nests or repeats.

use std::collections::HashSet;

use crate::nd::row::Dimension;

/// The name of a variable, dimension or attribute of `group`, which is empty for the root.
pub(crate) fn in_group(group: &str, name: &str) -> String {
    match group {
        "" => name.into(),
        _ => format!("{group}/{name}"),
    }
}

/// The group in such a name, and the rest.
pub(crate) fn split_group(name: &str) -> (&str, &str) {
    name.rsplit_once('/').unwrap_or(("", name))
}

/// A generated name, with underscores until it is free.
pub(crate) fn free_name(mut name: String, is_taken: impl Fn(&str) -> bool) -> String {
    while is_taken(&name) {
        name.push('_');
    }
    name
}

/// Numbers the later uses of a dimension. Returns the names before that, if there was one.
pub(super) fn number_repeats(
    dims: &mut [Dimension],
    taken: &HashSet<String>,
) -> Option<Vec<String>> {
    let uses = |dims: &[Dimension], name: &str| dims.iter().filter(|it| it.name == name).count();
    dims.iter().find(|dim| uses(dims, &dim.name) > 1)?;
    let original = dims.iter().map(|dim| dim.name.clone()).collect();
    for axis in (1..dims.len()).rev() {
        let name = &dims[axis].name;
        if let number @ 2.. = uses(&dims[..=axis], name) {
            dims[axis].name = free_name(format!("{name}_{number}"), |it| taken.contains(it));
        }
    }
    Some(original)
}
