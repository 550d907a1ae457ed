//! An ordinary user, and a container that refuses perf events, get the best that is allowed.

use crate::sandbox::{Sandbox, is_root};
use crate::waits::assert_waits_are_on_their_stacks;

fn paranoid() -> i32 {
    std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap().trim().parse().unwrap()
}

fn ordinary(source: &str, flags: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.compile(source, "app", flags);
    sandbox.compile("no_perf.c", "no_perf", "");
    sandbox.drop_privileges();
    sandbox
}

/// Records under the seccomp filter, and gives what was said.
#[track_caller]
fn record_without_perf(sandbox: &Sandbox, arguments: &str) -> String {
    let said = sandbox.ok(&format!("rm -rf s; ./no_perf rprof-shell record -o s {arguments} 2>&1"));
    assert_eq!(sandbox.lua("s.info.sampler"), "timer");
    said
}

#[test]
fn an_ordinary_user_samples_their_program_and_is_told_what_is_missing() {
    require!(paranoid() == 2, "perf_event_paranoid at 2");
    let sandbox = ordinary("split.c", "");
    assert_has!(
        sandbox.ok("rprof-shell record -o s ./app 1 2>&1"),
        "time in the kernel is not sampled",
        "perf_event_paranoid=1"
    );
    assert_near!(sandbox.by("s:top()", "symbol", "self_pct")["half"], 50.0, 3.0);
    assert!(sandbox.whole_share() >= 99.0);
    assert_has!(
        sandbox.fails(1, "rprof-shell record -a --duration 1"),
        "cannot sample the whole system",
        "perf_event_paranoid is 2"
    );
    assert_has!(sandbox.fails(1, "rprof-shell record -e cs ./app"), "cannot sample event 'cs'");
    assert_has!(
        sandbox.ok("rprof-shell doctor"),
        "missing whole system",
        "sudo sysctl kernel.perf_event_paranoid=0"
    );
    if is_root() {
        assert_has!(
            sandbox.fails(1, &format!("rprof-shell record -p {}", std::process::id())),
            "permission denied"
        );
    }
}

#[test]
fn a_small_limit_on_locked_memory_still_records() {
    require!(paranoid() <= 2, "perf events for ordinary users");
    let mut sandbox = Sandbox::new();
    sandbox.compile("split.c", "app", "");
    sandbox.drop_privileges();
    // The allowance is shared by a user's recordings, so another test may hold it for a moment.
    let said = sandbox.ok("ulimit -l 64; for try in $(seq 60); do rprof-shell record -o s ./app 1 2>&1 && break; sleep 0.5; done");
    assert_has!(said, "raise `ulimit -l`", "saved s");
    assert_near!(sandbox.number("#s.samples") + sandbox.diagnostics()["lost-samples"], 1000.0, 100.0);
}

#[test]
fn an_ordinary_user_sees_where_their_program_waits() {
    for flags in ["", "-O0 -fno-omit-frame-pointer"] {
        let sandbox = ordinary("waits.c", flags);
        sandbox.record("--wall ./app");
        assert_waits_are_on_their_stacks(&sandbox);
        assert!(sandbox.number("#s:focus('^nap$'):focus('^main$').samples") > 0.0, "{flags}");
    }
}

#[test]
fn without_perf_events_timers_give_the_same_profile() {
    let sandbox = ordinary("split.c", "");
    assert_has!(record_without_perf(&sandbox, "./app 2 2"), "sampled in-process by CPU timers", "seccomp");
    let total = sandbox.by("s:top()", "symbol", "total_pct");
    for (function, share) in [("half", 50.0), ("third", 30.0), ("fifth", 20.0), ("descend", 20.0)] {
        // A CPU timer fires only on a tick, which a thread on a busy machine can miss.
        assert_near!(total[function], share, 8.0);
    }
    assert!(
        sandbox.share(|stack| stack.contains("main worker ") || stack.contains("start_thread worker "))
            >= 99.0
    );
    assert_near!(sandbox.by("s:top{by = 'thread'}", "thread", "self")["a worker (1)"] / 1e9, 2.0, 0.1);
    assert_eq!(sandbox.diagnostics()["timer-sampler"], 1.0);
    assert_has!(sandbox.fails(1, "./no_perf rprof-shell record -p $$"), "cannot attach", "seccomp");
    assert_has!(
        sandbox.fails(1, "./no_perf rprof-shell record -e page-faults ./app"),
        "cannot sample event 'page-faults'"
    );
    assert_has!(sandbox.ok("./no_perf rprof-shell doctor"), "missing perf events");
}

#[test]
fn timers_follow_forks_execs_libraries_and_generated_code() {
    let mut sandbox = Sandbox::new();
    for (source, program, flags) in [
        ("no_perf.c", "no_perf", ""),
        ("processes.c", "parent", ""),
        ("loader.c", "loader", ""),
        ("jit.c", "jit", ""),
        ("plugin.c", "first.so", "-shared -fPIC -DNAME=first"),
        ("plugin.c", "other.so", "-shared -fPIC -DNAME=other"),
    ] {
        sandbox.compile(source, program, flags);
    }
    sandbox.drop_privileges();
    record_without_perf(&sandbox, "sh -c './parent fork ./loader ./first.so ./other.so; ./jit none'");
    let seconds = sandbox.by("s:top{by = {'process', 'symbol'}}:select[[process || ' ' || symbol as name, total / 1e9 as seconds]]", "name", "seconds");
    for (name, expected) in [
        ("parent in_parent", 0.2),
        ("forked in_child", 0.2),
        ("loader first", 0.2),
        ("loader other", 0.2),
        ("jit [jit]", 0.4),
    ] {
        // A busy machine can leave a timer unfired for many ticks, which blurs so short a function.
        assert!(seconds[name] > 0.0 && seconds[name] < 2.0 * expected, "{name}: {seconds:?}");
    }
    let sampled = sandbox.number("s.samples:select('sum(weight) / 1e9 as seconds')[1].seconds");
    assert_near!(sampled + sandbox.diagnostics()["unsampled-time"] / 1e3, 1.2, 0.08);
}

#[test]
fn timers_disturb_no_system_call_and_no_signal() {
    let sandbox = ordinary("undisturbed.c", "");
    record_without_perf(&sandbox, "./app");
    let total = sandbox.by("s:top()", "symbol", "total");
    assert_near!(total["masked"] / 1e9, 0.3, 0.08);
    assert_near!(total["with_own_timer"] / 1e9, 0.3, 0.08);
}

#[test]
fn timers_see_waits_too() {
    let sandbox = ordinary("waits.c", "");
    record_without_perf(&sandbox, "--wall ./app");
    assert_waits_are_on_their_stacks(&sandbox);
}

#[test]
fn a_program_that_cannot_load_the_sampler_is_said_not_to_be_sampled() {
    let sandbox = ordinary("split.c", "-static");
    assert_has!(record_without_perf(&sandbox, "./app 0.1"), "never loaded the sampler");
}

#[test]
fn the_recipe_falls_back_to_the_program_and_says_so() {
    let sandbox = ordinary("split.c", "");
    let said = sandbox.ok("./no_perf rprof-shell glxgears --warmup 0.5 --duration 1.5 --out out 2>&1");
    assert_has!(said, "sampling only the program");
    assert_has!(sandbox.read("out/report.txt"), "llvmpipe-", "glxgears");
    assert_eq!(sandbox.processes(), [""; 0]);
}

#[test]
fn exact_counts_need_no_privileges() {
    let sandbox = ordinary("counted.c", "");
    for launcher in ["", "./no_perf"] {
        let faults = sandbox.ok(&format!("{launcher} rprof-shell -e \"rprof.stat{{'./app', 5000}}:filter[[metric = 'page-faults']][1].mean\""));
        assert_near!(faults.parse().unwrap(), 5150.0, 150.0);
    }
}

#[test]
fn a_setuid_program_is_said_to_be_hidden_unless_the_whole_system_is_sampled() {
    require!(is_root(), "root");
    let sandbox = Sandbox::new();
    sandbox.compile("split.c", "app", "");
    sandbox.ok("cp app other; cp $(which id) id; chown nobody other id; chmod u+s other id");
    require!(sandbox.ok("./id -un") == "nobody", "a temporary folder that allows setuid");
    sandbox.record("sh -c './app 0.1; ./other 0.1'");
    assert_eq!(sandbox.diagnostics()["not-sampled"], 1.0);
    let faults = |program| format!("rprof.stat{{'{program}', 0.3}}:filter[[metric = 'page-faults']][1].mean");
    assert_has!(sandbox.lua(&format!("{} > 0, {}", faults("./app"), faults("./other"))), "true\tnil");
    sandbox.record("-a ./other 0.3");
    assert_eq!(sandbox.diagnostics()["not-sampled"], 0.0);
    assert_near!(sandbox.seconds("s:filter([[process = 'other']]):top()")["half"], 0.15, 0.05);
}
