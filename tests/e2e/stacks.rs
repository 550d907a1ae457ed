//! Stacks reach their thread's entry from anywhere, and never have a caller that is made up.

use crate::sandbox::{Sandbox, is_root};

#[test]
fn every_way_of_linking_gives_the_same_names() {
    let sandbox = Sandbox::new();
    let only_debug_frame = "-fno-asynchronous-unwind-tables -fno-unwind-tables";
    for flags in [
        "-pie",
        "-no-pie",
        "-fuse-ld=lld",
        "-fuse-ld=lld -no-pie",
        "-fuse-ld=mold",
        "-static",
        "-static-pie",
        only_debug_frame,
    ] {
        if flags.contains("static") && !is_root() {
            continue;
        }
        sandbox.compile("split.c", "app", flags);
        sandbox.record("./app 0.3");
        let share = sandbox
            .share(|stack| stack.starts_with("_start ") && stack.contains(" main worker round_of_work half"));
        assert!((share - 50.0).abs() < 8.0, "{flags}: {share}");
        assert_eq!(
            sandbox.lua("r = s:focus('^half$'):top{by = 'line'}[1]; r.file:match('[^/]*$'), r.line"),
            "split.c\t30",
            "{flags}"
        );
    }
}

#[test]
fn stubs_prologues_and_the_vdso_unwind() {
    let sandbox = Sandbox::new();
    for flags in ["", "-fuse-ld=lld", "-fuse-ld=mold", "-fcf-protection -Wl,-z,ibtplt"]
        .into_iter()
        .take(if cfg!(target_arch = "x86_64") { 4 } else { 3 })
    {
        sandbox.compile("stacks.c", "app", &format!("-fno-builtin {flags}"));
        sandbox.record("-F 4000 ./app calls");
        // The loader and the kernel have functions with "vdso" in their names, which run before main.
        let stacks = sandbox.stacks(r"s:focus([[^labs|clock_gettime|^\[vdso]])");
        let strays: Vec<_> = stacks
            .iter()
            .filter(|(stack, _)| !stack.contains(" main busy_caller ") && !stack.contains("_dl_"))
            .collect();
        assert!(strays.is_empty(), "{flags}: {strays:?}");
        assert!(
            stacks.iter().any(|(stack, _)| stack.ends_with("busy_caller labs@plt")),
            "{flags}: {stacks:?}"
        );
        assert!(sandbox.by("s:top{by = 'module'}", "module", "total_pct")["[vdso]"] > 1.0);
    }
}

#[test]
fn stack_crosses_a_signal_frame() {
    let sandbox = Sandbox::new();
    sandbox.compile("stacks.c", "app", "");
    sandbox.record("./app signal");
    assert!(
        sandbox.share(|stack| stack.contains(" main raiser raise ") && stack.contains(" handler in_handler"))
            > 95.0
    );
}

#[test]
fn a_realigned_frame_unwinds() {
    let sandbox = Sandbox::new();
    sandbox.compile("stacks.c", "app", "");
    sandbox.record("./app realigned");
    assert!(sandbox.share(|stack| stack.contains(" main realigned in_handler")) > 95.0);
}

#[test]
fn a_stack_deeper_than_the_copy_is_truncated_and_not_guessed() {
    let sandbox = Sandbox::new();
    sandbox.compile("stacks.c", "app", "");
    sandbox.record("./app deep");
    let total = sandbox.by("s:top()", "symbol", "total_pct");
    assert_near!(total["shallow_way"], 50.0, 6.0);
    assert_near!(total["[truncated]"], 50.0, 6.0);
    assert_eq!(
        sandbox.diagnostics()["truncated-stacks"],
        sandbox.number("#s:focus([[^\\[truncated]]).samples")
    );
    sandbox.record("--call-graph dwarf,65528 ./app deep");
    assert_near!(sandbox.by("s:top()", "symbol", "total_pct")["deep_way"], 50.0, 6.0);
}

#[test]
fn frame_pointers_carry_a_deep_stack_past_the_copy() {
    require!(is_root(), "root");
    let sandbox = Sandbox::new();
    sandbox.compile("stacks.c", "app", "-fno-omit-frame-pointer");
    sandbox.record("./app deep");
    assert_near!(
        sandbox.share(|stack| stack.contains(&format!(" main deep_way {}bottom", "deep ".repeat(50)))),
        50.0,
        6.0
    );
}

#[test]
fn assembly_without_call_frames_keeps_its_real_caller() {
    let sandbox = Sandbox::new();
    for flags in ["", "-fno-omit-frame-pointer"] {
        sandbox.compile("stacks.c", "app", flags);
        sandbox.record("./app assembly");
        let callers = sandbox.by("s:callers('bare_assembly')", "symbol", "share_pct");
        assert_eq!(callers.0.into_iter().collect::<Vec<_>>(), [("assembly_caller".into(), 100.0)], "{flags}");
    }
}

#[test]
fn an_interpreter_that_nobody_here_wrote_has_whole_stacks() {
    let sandbox = Sandbox::new();
    sandbox.record("perl -e 'my %h; $h{$_ % 5000} .= sprintf(\"%x\", $_) for 1..3000000'");
    assert!(sandbox.whole_share() >= 99.0);
    assert!(sandbox.by("s:top()", "symbol", "total_pct")["perl_run"] > 90.0);
}
