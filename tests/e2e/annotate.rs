//! Weight by line and by instruction.

use crate::sandbox::Sandbox;

fn recorded() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile("inlined.c", "app", "");
    sandbox.record("./app");
    sandbox
}

/// The share on the line that has a comment.
fn share(sandbox: &Sandbox, annotation: &str, comment: &str) -> f64 {
    sandbox.number(&format!("{annotation}:filter('source like ?', '%{comment} */')[1].self_pct"))
}

#[test]
fn inlined_code_counts_on_its_own_line_or_on_request_on_its_callers() {
    let sandbox = recorded();
    for subject in ["'outer'", "'inlined.c'"] {
        let (plain, folded) =
            (format!("s:annotate({subject})"), format!("s:annotate({subject}, {{fold_inlined = true}})"));
        let (inlined, own) =
            (share(&sandbox, &plain, "the inlined line"), share(&sandbox, &plain, "its own line"));
        // On a busy machine, the kernel has some of the time.
        assert!(inlined + own > 80.0, "{inlined} and {own}");
        assert_near!(inlined / (inlined + own), 0.75, 0.06);
        assert_eq!(share(&sandbox, &plain, "the calling line"), 0.0);
        assert_near!(share(&sandbox, &folded, "the calling line"), inlined, 3.0);
    }
    assert_eq!(sandbox.lua("s:annotate('outer'):agg'sum(self) as n'[1].n == s:top()[1].self"), "true");
    assert_eq!(
        sandbox.lua("table.concat(s:annotate{file = 'inlined.c'}:column('source'), '\\n')"),
        sandbox.read("inlined.c").trim_end()
    );
    assert_has!(sandbox.ok("rprof-shell annotate s"), "outer, in ", "the inlined line");
}

#[test]
fn instructions_are_those_of_objdump_and_hold_all_the_weight() {
    let sandbox = recorded();
    let theirs = sandbox.ok(
        "objdump --disassemble=outer --no-show-raw-insn app | awk -F: '/^ +[0-9a-f]+:/ {print $1}' | xargs",
    );
    let ours = sandbox.rows("s:annotate('outer', {asm = true})");
    assert_eq!(
        ours.iter()
            .map(|row| format!("{:x}", row["address"].as_u64().unwrap()))
            .collect::<Vec<_>>()
            .join(" "),
        theirs
    );
    assert_eq!(
        ours.iter().map(|row| row["self"].as_f64().unwrap()).sum::<f64>(),
        sandbox.number("s:top()[1].self")
    );
    assert_has!(sandbox.ok("rprof-shell annotate s outer --asm"), "<clock_gettime@plt>");
    assert!(
        sandbox.number("s:annotate('main', {asm = true}):filter[[instruction like '%<outer>']][1].total_pct")
            > 90.0
    );
    sandbox.compile("inlined.c", "app", "-O1");
    assert_has!(
        sandbox.lua_error("s:annotate('outer', {asm = true})"),
        "does not have the file that was recorded"
    );
}

#[test]
fn source_that_has_moved_or_changed_is_said_to_have() {
    let sandbox = recorded();
    assert_eq!(sandbox.try_lua("s:annotate('outer')").stderr, "");
    // The copy has a mark and line ends as an editor on Windows leaves them.
    sandbox.ok("mkdir moved; { printf '\\xef\\xbb\\xbf'; sed 's/$/\\r/' inlined.c; } > moved/inlined.c; rm inlined.c");
    let lost = sandbox.try_lua("r = s:annotate('outer'):sort('-self')[1]; r.line > 0, r.source");
    assert_eq!(lost.stdout, "true\tnil");
    assert_has!(lost.stderr, "cannot read", "remap");
    let found = sandbox.run("rprof-shell annotate s inlined.c --remap $PWD=moved");
    assert_has!(found.stdout, "  /* outer() spends", "the inlined line */\n");
    assert_has!(found.stderr, "moved/inlined.c is newer than app");
}
