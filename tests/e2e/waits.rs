//! Wall-clock profiles.

use crate::sandbox::{Sandbox, is_root, wait_until};

/// Checks a session of `waits.c`.
#[track_caller]
pub fn assert_waits_are_on_their_stacks(sandbox: &Sandbox) {
    let blocked = sandbox.by(
        "s:filter[[state = 'blocked']]:top{event = 'off-cpu'}:with{seconds = 'total / 1e9'}",
        "symbol",
        "seconds",
    );
    for (function, seconds) in [("nap", 0.6), ("take_lock", 0.4), ("read_pipe", 0.4), ("compute", 0.0)] {
        assert!((blocked[function] - seconds).abs() < 0.1, "{function}: {blocked:?}");
    }
    assert_near!(sandbox.seconds("s:top()")["compute"], 0.2, 0.04);
    // The thread that ran most comes first, and its CPU time and waits make up its life.
    let main = &sandbox.rows("s:top{event = 'wall'}")[0];
    assert_eq!(main["thread"], "app");
    let wall = sandbox.by("s:top{event = 'wall', by = 'thread'}", "thread", "self");
    assert_near!(wall["app"] / sandbox.number("s.info.duration"), 1.0, 0.15);
    assert!(wall["idle"] > 3.0 * wall["app"]);
}

fn recorded() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile("waits.c", "app", "");
    sandbox.record("--wall ./app");
    sandbox
}

#[test]
fn the_waiting_stack_gets_the_waiting_time() {
    let sandbox = recorded();
    assert_waits_are_on_their_stacks(&sandbox);
    assert_has!(
        sandbox.ok("rprof-shell report s"),
        "cpu-clock by symbol",
        "wall by thread",
        "wall by symbol",
        "waiting"
    );
    sandbox.lua("s:flamegraph('wall.svg', {event = 'wall'}) s:flamegraph('cpu.svg')");
    assert!(
        sandbox.read("wall.svg").contains("<title>nap\n")
            && !sandbox.read("cpu.svg").contains("<title>pause\n")
    );
}

#[test]
fn preempted_is_told_from_blocked() {
    let sandbox = Sandbox::new();
    sandbox.compile("split.c", "app", "");
    sandbox.record(
        "--wall taskset -c $(awk '/Cpus_allowed_list/ {print $2 + 0}' /proc/self/status) ./app 0.5 2",
    );
    let waits = sandbox.by(
        "s:filter[[thread like 'a worker%']]:top{event = 'off-cpu', by = 'state'}",
        "state",
        "self",
    );
    assert!(waits["preempted"] > 3e8 && waits["blocked"] < 5e7, "{waits:?}");
}

#[test]
fn intervals_clip_waits() {
    let sandbox = recorded();
    let clipped = sandbox.lua(
        "nap = s:focus('^nap$').samples:sort('-weight')[1]
         function window(offset, length) return rprof.dataframe{time = {nap.time + offset, nap.time + offset}, duration = {length, length // 2}} end
         function weight(t) return t.samples:filter('time = ? and tid = ?', nap.time, nap.tid)[1].weight end
         weight(s:within(window(1000, 5000))), nap.weight - weight(s:outside(window(1000, 5000))),
           weight(s:within(window(1000, 5000)):within(window(4000, 9000)))",
    );
    assert_eq!(clipped, "5000\t5000\t2000");
}

#[test]
fn a_thread_that_waits_throughout_is_seen_and_survives_a_killed_recorder() {
    require!(is_root(), "root");
    let sandbox = Sandbox::new();
    let sleeper = sandbox.start("sleep 600");
    wait_until("it sleeps", || sandbox.processes().contains(&"sleep".into()));
    sandbox.record(&format!("--wall --duration 0.5 -p {}", sleeper.pid()));
    assert_near!(sandbox.by("s:top{event = 'off-cpu'}", "symbol", "total")["nanosleep"] / 1e9, 0.5, 0.1);
    sandbox.run(&format!("rm -r s; timeout -s KILL 2.5 rprof-shell record --wall -o s -p {}", sleeper.pid()));
    assert_near!(sandbox.by("s:top{event = 'off-cpu'}", "symbol", "total")["nanosleep"] / 1e9, 1.9, 0.7);
}

#[test]
fn waits_are_an_error_where_none_were_recorded() {
    assert_has!(Sandbox::with_session(0.05).lua_error("s:top{event = 'wall'}"), "no waits", "wall = true");
}
