//! Events other than CPU time, and exact counts.

use crate::sandbox::{Sandbox, is_root};

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile("counted.c", "app", "");
    sandbox
}

fn has_event(sandbox: &Sandbox, name: &str) -> bool {
    sandbox.lua(&format!("#rprof.events():filter('event = ?', '{name}')")) == "1"
}

#[test]
fn several_events_are_kept_apart() {
    require!(is_root(), "root");
    let sandbox = sandbox();
    sandbox.record("-e page-faults,cpu-clock --call-graph dwarf,1024 ./app 5000");
    assert_eq!(sandbox.lua("s:top{event = 'page-faults'}[1].symbol, s:top()[1].symbol"), "touch\tmain");
    assert_has!(sandbox.ok("rprof-shell report s"), "page-faults by symbol", "cpu-clock by symbol");
    assert_has!(sandbox.lua_error("s:top{event = 'page-fault'}"), "did you mean 'page-faults'?");
    sandbox.record("-e page-faults:u -c 10 --call-graph dwarf,1024 ./app 5000");
    assert_near!(sandbox.by("s:top()", "symbol", "self")["touch"], 5000.0, 30.0);
    assert_near!(sandbox.number("#s:focus('touch').samples"), 500.0, 3.0);
}

#[test]
fn each_hit_of_a_tracepoint_is_a_sample() {
    const EVENT: &str = "syscalls:sys_enter_getppid";
    let sandbox = sandbox();
    require!(has_event(&sandbox, EVENT), "tracepoints");
    sandbox.record(&format!("-e {EVENT} --call-graph dwarf,512 ./app"));
    assert_eq!(sandbox.by("s:top()", "symbol", "total")["ask"], 1000.0);
    let counted = &sandbox.rows(&format!("rprof.stat{{'./app', event = '{EVENT}', runs = 2}}:tail(1)"))[0];
    assert_eq!((&counted["mean"], &counted["stddev"]), (&1000.0.into(), &0.0.into()));
    assert_has!(
        sandbox.fails(1, "rprof-shell record -e syscalls:sys_enter_getpppid ./app"),
        &format!("did you mean '{EVENT}'?")
    );
}

#[test]
fn hardware_events_are_sampled_and_scaled() {
    let sandbox = sandbox();
    require!(has_event(&sandbox, "instructions"), "hardware counters");
    sandbox.compile("fixed_work.cpp", "work", "");
    let alone = sandbox
        .number("rprof.stat{'./work', 300, 1, event = 'instructions:u', stdout = false}:tail(1)[1].mean");
    // More events than any PMU has counters.
    let crowd = ["cycles", "instructions", "branches", "branch-misses"]
        .map(|event| format!("{event},{event}:u,{event}:uh"))
        .join(",");
    sandbox.record(&format!("-e {crowd} -F 500 --call-graph none ./work 300 1"));
    assert_near!(sandbox.number("s:top{event = 'instructions:u', by = 'pid'}[1].self") / alone, 1.0, 0.25);
}

#[test]
fn an_event_that_the_machine_lacks_is_an_error() {
    let sandbox = sandbox();
    require!(is_root() && !has_event(&sandbox, "cycles"), "root, and a machine with no hardware counters");
    for command in ["record -e cycles", "record -e r1a8", "stat -e LLC-load-misses"] {
        assert_has!(
            sandbox.fails(1, &format!("rprof-shell {command} touch ran")),
            "is not supported on this machine"
        );
    }
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn stat_gives_time_memory_and_counts_with_their_spread() {
    let sandbox = sandbox();
    let stat = "rprof.stat{'sh', '-c', './app 25000; sleep 0.2', runs = 3}";
    let rows = sandbox.rows(stat);
    let figure = |metric: &str, column: &str| {
        rows.iter().find(|row| row["metric"] == metric).unwrap()[column].as_f64().unwrap()
    };
    let page = rustix::param::page_size() as f64;
    assert_near!(figure("page-faults", "mean"), 25400.0, 400.0);
    assert_near!(figure("peak-memory", "max") / page, 25500.0, 1500.0);
    // The shell and its children overlap a little.
    assert!(figure("cpu", "min") > 1e8 && figure("wall", "min") > figure("cpu", "min") + 1.5e8);
    assert!(figure("wall", "stddev") > 0.0 && figure("wall", "runs") == 3.0);
    assert!(sandbox.number("rprof.stat{'./app'}:filter[[metric = 'peak-memory']][1].max") / page < 700.0);
    assert_has!(sandbox.ok("rprof-shell stat -r 2 ./app 1000"), "MiB", " ms");
    assert_has!(sandbox.fails(1, "rprof-shell stat false"), "'false' failed with status 1");
}
