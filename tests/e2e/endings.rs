//! However a recording ends, what was sampled is kept and no process is left.

use crate::sandbox::{Sandbox, is_root, wait_until};

/// A tree of processes, one of which leaves its session and ignores SIGTERM.
const STUBBORN: &str = r#"sh -c '(trap "" TERM; exec setsid sleep 600) & ./app 600'"#;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile("split.c", "app", "");
    sandbox
}

#[test]
fn the_commands_status_is_kept_and_passed_on() {
    let sandbox = Sandbox::new();
    sandbox.compile("processes.c", "app", "");
    for (command, status, signal) in [
        ("true", 0, "nil"),
        ("sh -c 'exit 7'", 7, "nil"),
        ("./app abort", 134, "6"),
        ("sh -c 'kill -9 $$'", 137, "9"),
    ] {
        assert_eq!(sandbox.run(&format!("rm -rf s; rprof-shell record -o s -- {command}")).status, status);
        assert_eq!(sandbox.lua("s.info.exit_status, s.info.signal"), format!("{status}\t{signal}"));
        sandbox
            .lua("s:report() s:tree() s:flamegraph('f.svg') s:callgraph('c.png') s:export('callgrind.out')");
    }
}

#[test]
fn a_signal_saves_the_samples_and_ends_every_child() {
    let sandbox = sandbox();
    for (signal, status) in [(libc::SIGINT, 130), (libc::SIGTERM, 143)] {
        sandbox.ok("rm -rf s");
        let recorder = sandbox.start(&format!("rprof-shell record -o s {STUBBORN}"));
        sandbox.wait_for_journal("s", 2000);
        recorder.signal(signal);
        assert_eq!(recorder.finish().status, status);
        assert_eq!(sandbox.processes(), [""; 0]);
        assert_eq!(
            sandbox.lua("s.info.ended, s:top()[1].symbol, #s.diagnostics:filter[[kind = 'cut-short']]"),
            "stop\thalf\t0"
        );
    }
}

#[test]
fn ctrl_c_lets_a_script_report_and_not_record_again() {
    let sandbox = sandbox();
    sandbox.write(
        "loop.lua",
        "for i = 1, 3 do print(rprof.record{'./app', 600, out = 's' .. i}:top()[1].symbol) end",
    );
    let script = sandbox.start("rprof-shell loop.lua");
    sandbox.wait_for_journal("s1", 2000);
    script.signal(libc::SIGINT);
    let outcome = script.finish();
    assert_eq!((outcome.status, &*outcome.stdout), (130, "half"));
    assert!(!sandbox.path("s2").exists());
}

#[test]
fn a_killed_recorder_loses_at_most_a_second() {
    let sandbox = sandbox();
    let recorder = sandbox.start(&format!("rprof-shell record -o s {STUBBORN}"));
    sandbox.wait_for_journal("s", 15_000);
    assert_has!(sandbox.fails(1, "rprof-shell report s"), "still being recorded");
    let killed_at = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    recorder.signal(libc::SIGKILL);
    recorder.finish();
    wait_until("the children are gone", || sandbox.processes().is_empty());
    let last = sandbox.number("s.samples:agg'max(time) as last'[1].last / 1e9");
    assert!(killed_at.tv_sec as f64 + killed_at.tv_nsec as f64 / 1e9 - last < 1.0);
    assert_eq!(sandbox.lua("s.info.ended, s:top()[1].symbol"), "cut-short\thalf");
    assert_has!(sandbox.ok("rprof-shell report s"), "cut short");
    assert!(!sandbox.path("s/journal").exists());
}

#[test]
fn a_full_disk_ends_the_recording_and_keeps_it() {
    require!(is_root(), "root");
    let sandbox = sandbox();
    let said = sandbox.ok("mkdir disk; unshare -m bash -c 'mount -t tmpfs -o size=32k none disk
         rprof-shell record -o disk/s ./app 600 2>&1; echo status $?; rprof-shell report disk/s; ls disk/s'");
    assert_has!(
        said,
        "No space left on device",
        "the samples are safe in disk/s",
        "status 1",
        "cut short",
        "half",
        "journal"
    );
    assert!(sandbox.processes().is_empty());
}

#[test]
fn spawned_processes_and_running_recordings_end_with_the_shell() {
    let sandbox = sandbox();
    for ending in ["", "error('no')", "os.exit(5)"] {
        sandbox.ok("rm -rf s");
        sandbox.try_lua(&format!("rprof.spawn{{'sh', '-c', 'sleep 600 & sleep 600'}} rprof.start{{'./app', 600, out = 's'}} rprof.sleep(0.3) {ending}"));
        assert_eq!(sandbox.processes(), [""; 0]);
        assert_eq!(sandbox.lua("s.info.ended, #s.samples > 0"), "stop\ttrue");
    }
}

#[test]
fn a_process_can_be_waited_for_and_signalled() {
    let said = Sandbox::new().lua(
        "quick = rprof.spawn{'sh', '-c', 'echo $WORD; pwd; exit 3', env = {WORD = 'a b'}, cwd = '/usr'}
         print(quick:wait())
         slow = rprof.spawn{'sleep', 600}
         print(slow:wait(0.05), slow:kill())
         other = rprof.spawn{'sleep', 600} other:kill(10) other:wait()",
    );
    assert_eq!(said, "a b\n/usr\n3\nnil\t143\n138");
}

#[test]
fn a_command_starts_as_it_would_from_a_shell() {
    let probe = "sh -c 'grep -E \"^Sig(Blk|Ign)\" /proc/self/status; ls /proc/self/fd; ulimit -n; nice; env | grep -v -e ^_= -e ^RPROF_ARENA= | sort; cat'";
    let sandbox = Sandbox::new();
    // Tests that run as a background job start with SIGINT ignored.
    let run = |launcher: &str| {
        sandbox.ok(&format!("ulimit -Sn 500; echo input | env --default-signal=INT {launcher} {probe}"))
    };
    assert_eq!(run("rprof-shell record"), run(""));
}

#[test]
fn a_recording_that_cannot_start_says_why_and_leaves_nothing() {
    let sandbox = sandbox();
    for (arguments, message) in [
        ("no-such-program", "cannot run 'no-such-program': command not found"),
        ("app", "write ./app"),
        ("./split.c", "Permission denied"),
        ("-p 4194300", "no such process: pid 4194300"),
        ("-e cpu-clok ./app", "did you mean 'cpu-clock'?"),
        ("--call-graph dwraf ./app", "did you mean 'dwarf'?"),
        ("-o split.c ./app", "cannot create split.c"),
        ("-o bin ./app", "bin is not empty"),
    ] {
        assert_has!(sandbox.fails(1, &format!("rprof-shell record {arguments}")), message);
        assert!(!sandbox.path("rprof_data").exists() && sandbox.path("bin/rprof-shell").exists());
    }
    sandbox.record("./app 0.05");
    let before = sandbox.ok("cksum s/*");
    assert_has!(sandbox.fails(1, "rprof-shell record -o s touch ran"), "s is already a session");
    assert_has!(sandbox.lua_error("s:save('s')"), "s is already a session");
    assert!(sandbox.ok("cksum s/*") == before && !sandbox.path("ran").exists());
}
