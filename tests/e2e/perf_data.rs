//! `perf.data` that perf has just recorded. perf itself and the planted shares give the right values.

use crate::sandbox::{Sandbox, is_root};

fn with_app() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile("split.c", "app", "");
    sandbox
}

#[track_caller]
fn assert_has_the_planted_shares(sandbox: &Sandbox) {
    let total = sandbox.by("s:top()", "symbol", "total_pct");
    for (function, share) in [("half", 50.0), ("third", 30.0), ("fifth", 20.0), ("worker", 100.0)] {
        assert_near!(total[function], share, 5.0);
    }
}

#[test]
fn files_pipes_and_zstd_are_unwound_and_have_perfs_own_sums() {
    let sandbox = with_app();
    for output in ["-o s", "-z -o s", "-o - > s"] {
        sandbox.ok(&format!("rm -f s; perf record -q -e cpu-clock -e page-faults -F 999 --call-graph dwarf,16384 {output} sh -c './app 1 2 > /dev/null'"));
        assert_has_the_planted_shares(&sandbox);
        let theirs = sandbox.ok("perf script -i s -G -F event,period | awk '/cpu-clock/ { n++; sum += $1 } END { printf \"%d,%.0f\", n, sum }'");
        assert_eq!(
            sandbox.sql("select count(*), sum(weight) from samples where event like 'cpu-clock%'"),
            theirs,
            "{output}"
        );
        assert!(sandbox.number("#s.samples:filter([[event like 'page-faults%' and process = 'sh']])") > 0.0);
    }
    if is_root() {
        assert!(sandbox.number("#s:focus('page_fault|page_abort|mem_abort|exec').samples") > 0.0);
    }
    sandbox.ok("perf script -i s --no-inline > text");
    let ours = sandbox.by("s:top():head(3)", "symbol", "self").0;
    sandbox.open("text");
    assert_eq!(sandbox.by("s:top():head(3)", "symbol", "self").0, ours);
}

#[test]
fn frame_pointers_no_stacks_and_a_leaders_group_are_read() {
    let sandbox = with_app();
    sandbox.compile("split.c", "app", "-O0 -fno-omit-frame-pointer");
    sandbox.ok("perf record -q -e cpu-clock -F 999 -g -o s ./app 1");
    assert_has_the_planted_shares(&sandbox);
    sandbox.ok("perf record -q -e '{cpu-clock,task-clock}:S' -F 999 -o s ./app 1");
    assert_near!(sandbox.by("s:top{event = 'task-clock'}", "symbol", "self")["half"] / 1e9, 0.5, 0.1);
}

#[test]
fn a_binary_that_has_changed_is_named_from_perfs_cache_or_not_at_all() {
    let sandbox = with_app();
    sandbox.ok("perf record -q -e cpu-clock -F 999 --call-graph dwarf,16384 -o s ./app 1");
    sandbox.compile("split.c", "app", "-O1");
    assert_has_the_planted_shares(&sandbox);
    sandbox.ok("mv .debug kept");
    assert_eq!(sandbox.sql("select distinct symbol from samples where module = 'app'"), "[unknown]");
    assert!(sandbox.diagnostics()["missing-symbols"] > 500.0);
    sandbox.compile("split.c", "app", "");
    assert_has_the_planted_shares(&sandbox);
}

#[test]
fn a_killed_perf_leaves_a_file_that_opens() {
    let sandbox = with_app();
    sandbox.ok("perf record -q -e cpu-clock -F 999 --call-graph dwarf,16384 -o whole ./app 1");
    // It writes the size of the data, and the sections after that, only at its end.
    let mut bytes = std::fs::read(sandbox.path("whole")).unwrap();
    bytes.truncate(bytes.len() * 9 / 10);
    bytes[48..56].fill(0);
    sandbox.write("s", bytes);
    assert_eq!(sandbox.diagnostics()["cut-short"], 1.0);
    assert!(sandbox.by("s:top()", "symbol", "self_pct")["half"] > 40.0);
}
