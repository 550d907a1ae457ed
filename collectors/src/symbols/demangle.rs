//! Linker names as their source spells them.

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// Templates nest deeper than the demangler's default allows.
const NESTING: u32 = 192;

/// The function that a linker name stands for. The pieces and specialized copies that a compiler
/// makes of a function, such as `f.cold` and `f.isra.0`, are named as the function.
pub fn demangle(name: &[u8]) -> String {
    let name = String::from_utf8_lossy(name);
    let unversioned = name.split_once('@').map_or(&*name, |(bare, _)| bare);
    let name = without_clone_suffix(unversioned);
    if let Ok(rust) = rustc_demangle::try_demangle(name)
        && (name.starts_with("_R") || ends_with_rust_hash(name))
    {
        return format!("{rust:#}");
    }
    let cpp = || {
        let symbol =
            Symbol::new_with_options(name, &ParseOptions::default().recursion_limit(NESTING)).ok()?;
        symbol
            .demangle_with_options(&DemangleOptions::new().no_return_type().recursion_limit(NESTING * 2))
            .ok()
    };
    name.starts_with("_Z").then(cpp).flatten().unwrap_or_else(|| name.into())
}

fn ends_with_rust_hash(name: &str) -> bool {
    name.rsplit_once("17h").is_some_and(|(_, hash)| hash.len() >= 17 && hash.as_bytes()[16] == b'E')
}

fn without_clone_suffix(name: &str) -> &str {
    const KINDS: [&str; 8] =
        ["cold", "part", "isra", "constprop", "lto_priv", "llvm", "localalias", "__uniq"];
    let is_suffix = |piece: &str| KINDS.contains(&piece) || piece.bytes().all(|byte| byte.is_ascii_digit());
    // Go's names hold dots too, so each piece after the cut must be a known one.
    let starts_suffix = |&dot: &usize| {
        let mut pieces = name[dot + 1..].split('.');
        dot > 0 && pieces.next().is_some_and(|kind| KINDS.contains(&kind)) && pieces.all(is_suffix)
    };
    name.match_indices('.').map(|(dot, _)| dot).find(starts_suffix).map_or(name, |dot| &name[..dot])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_come_out_as_the_source_has_them() {
        for (linker, source) in [
            ("_ZN3foo3barERKSt6vectorIiSaIiEE", "foo::bar(std::vector<int, std::allocator<int> > const&)"),
            ("_Z4workv.isra.0.cold", "work()"),
            ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
            ("_RNvCs1234_7mycrate4main", "mycrate::main"),
            ("memcpy@@GLIBC_2.14", "memcpy"),
            ("finish_task_switch.isra.0", "finish_task_switch"),
            ("main.work.func1", "main.work.func1"),
            ("f", "f"),
        ] {
            assert_eq!(demangle(linker.as_bytes()), source);
        }
    }
}
