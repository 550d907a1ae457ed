//! The manual's examples run, and the reference is that of the code.

use crate::sandbox::{Sandbox, checkout};

/// The language and the text of each fenced block of a page.
fn examples(page: &str) -> Vec<(String, String)> {
    let text = std::fs::read_to_string(checkout().join(page)).unwrap();
    let blocks = text.split("\n```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    blocks.map(|(language, block)| (language.into(), block.into())).collect()
}

#[test]
fn the_reference_is_current() {
    let written = std::fs::read_to_string(checkout().join("docs/reference.md")).unwrap();
    assert!(written.trim_end() == Sandbox::new().ok("rprof-shell --reference"), "run `make docs`");
}

#[test]
fn every_example_of_the_reference_runs() {
    let sandbox = Sandbox::with_session(0.3);
    sandbox.ok("mkdir rprof_data; cp -r s rprof_data/s");
    let examples = examples("docs/reference.md");
    assert!(examples.len() > 50);
    examples.iter().for_each(|(_, example)| _ = sandbox.lua(example));
}

/// A page is followed from the top: `sh` blocks in the shell, and `lua` blocks as entries on the newest session.
/// A `c` block is saved as `example.c`.
#[test]
fn every_example_of_the_other_pages_runs() {
    for page in [
        "README.md",
        "docs/tutorial.md",
        "docs/recording.md",
        "docs/symbols.md",
        "docs/queries.md",
        "docs/gl.md",
        "docs/instruments.md",
        "docs/timers.md",
        "docs/formats.md",
        "docs/scripting.md",
        "docs/sessions.md",
        "docs/plots.md",
        "docs/notebooks.md",
        "docs/regressions.md",
        "docs/fleet.md",
        "CONTRIBUTING.md",
    ] {
        let sandbox = Sandbox::new();
        sandbox.compile("split.c", "app", "");
        sandbox.ok("ln -s $CHECKOUT/{tests,examples} .; rprof-shell record ./app 0.3");
        for (language, block) in examples(page) {
            match &*language {
                "sh" => sandbox.ok(&block),
                "lua" => {
                    sandbox.write("entries", block);
                    sandbox.ok("rprof-shell < entries")
                }
                "c" => {
                    sandbox.write("example.c", block);
                    continue;
                }
                _ => continue,
            };
        }
    }
}
