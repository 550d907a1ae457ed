//! Replays under Xvfb and Mesa, joined with samples.

use crate::sandbox::{Sandbox, wait_until};

#[test]
fn both_planted_stalls_come_out_on_top_with_the_drivers_threads_inside() {
    let sandbox = Sandbox::with_trace("stall");
    let answer = sandbox.ok("rprof-shell slow_frames app.trace -o s");
    assert_has!(
        answer,
        "Frame 20 took",
        "Frame 30 took",
        "What ran inside glMapBuffer",
        "llvmpipe-",
        "map-stall",
        "readback"
    );
    assert_has!(sandbox.read("s/slow_frames.svg"), "per frame");

    let worst = "s.gl_calls:filter('frame > 0 and duration > 0'):sort('-duration'):head(2)";
    assert_eq!(
        sandbox.lua(&format!("{worst}:sort('frame'):select('frame, name'):print('csv')")),
        "frame,name\n20,glMapBuffer\n30,glReadPixels"
    );
    assert_eq!(
        sandbox.lua("s:lint():head(2):sort('frame'):select('frame, rule'):print('csv')"),
        "frame,rule\n20,map-stall\n30,readback"
    );
    let threads = sandbox.by(&format!("s:within({worst}):top{{by = 'thread'}}"), "thread", "self_pct");
    assert!(
        threads
            .0
            .iter()
            .filter(|(name, _)| name.starts_with("llvmpipe"))
            .map(|(_, share)| share)
            .sum::<f64>()
            > 90.0,
        "{threads:?}"
    );
    let waited = sandbox.number(&format!("s:within({worst}):filter('tid = pid'):top{{event = 'off-cpu', by = 'pid'}}[1].self / {worst}:sql('select sum(duration) as total from df')[1].total"));
    assert_near!(waited, 1.0, 0.1);
    let busiest = "s.samples:filter([[thread like 'llvmpipe%' and event = 'cpu-clock']]):during(s.gl_calls):group_by('frame'):agg{n = 'count(*)'}:sort('-n'):head(2)";
    assert_eq!(
        sandbox.lua(&format!("{busiest}:sort('frame'):select('frame'):print('csv')")),
        "frame\n20\n30"
    );

    assert_eq!(
        sandbox.number("#s.gl_calls:filter('frame > 0 and duration is null')"),
        0.0,
        "the swap and the copy are timed too"
    );
    let uneven = "select f.frame from frames f join (select frame, sum(duration) as inside from gl_calls group by frame) c on c.frame = f.frame where inside + unattributed != duration or unattributed < 0";
    assert_eq!(sandbox.number(&format!("#s:sql([[{uneven}]])")), 0.0);
    let draws = sandbox.rows("s.gl_calls:filter([[name = 'glDrawArrays' and frame > 1]])");
    assert!(
        draws
            .iter()
            .all(|draw| draw["pixels"] == 65536 && draw["program"] == 1 && draw["gpu_duration"].is_i64()),
        "{draws:?}"
    );
    assert_eq!(sandbox.processes(), [""; 0]);
}

#[test]
fn a_range_of_frames_has_only_its_calls_and_samples_and_runs_give_a_spread() {
    let sandbox = Sandbox::with_trace("stall");
    sandbox.ok("rprof-shell replay app.trace -o s --frames 19-21 --runs 3");
    assert_eq!(sandbox.lua("table.concat(s.frames:column('frame'), ' '), #s.gl_calls"), "19 20 21\t21");
    for table in ["gl_calls", "frames"] {
        let ordered = "duration_min <= duration and duration <= duration_max and duration_min <= duration_median and duration_median <= duration_max";
        assert_eq!(sandbox.lua(&format!("#s.{table}:filter('{ordered}') == #s.{table}")), "true");
    }
    assert_eq!(
        sandbox.lua(
            "#s.samples > 10, #s:outside(s.frames).samples, #s.diagnostics:filter([[kind = 'replay-failed']])"
        ),
        "true\t0\t0"
    );
    assert_has!(sandbox.fails(1, "rprof-shell replay app.trace --frames 40-50"), "40 frames");
}

#[test]
fn real_programs_replay_through_glx_and_egl() {
    let sandbox = Sandbox::new();
    for program in
        ["'glxgears'", "'es2gears_x11'", "'glmark2', '-b', 'buffer:update-method=map', '-s', '64x64'"]
    {
        let replay =
            format!("rprof.replay(rprof.trace{{{program}, frames = 5, stdout = false}}, {{sample = false}})");
        let untimed = "[[frame > 0 and duration is null and name not like 'glGet%']]";
        assert_eq!(
            sandbox.lua(&format!(
                "local r = {replay} print(#r.frames:filter('duration > 0'), #r.gl_calls:filter({untimed}))"
            )),
            "5\t0",
            "{program}"
        );
    }
}

#[test]
fn a_replay_that_crashes_or_hangs_keeps_what_was_measured() {
    let sandbox = Sandbox::with_trace("stall");
    // Fails under the driver, as it shows frame 30.
    let driver = "#include <signal.h>
                  #include <unistd.h>
                  int XPutImage(void) { static int shown; if (shown++ == 30) FAULT; return 1; }
                  int XShmPutImage(void) { return XPutImage(); }";
    sandbox.write("driver.c", driver);
    for (fault, cause) in [("raise(SIGKILL)", "signal 9"), ("pause()", "finished no call")] {
        sandbox.ok(&format!("rm -rf s; cc -shared -fPIC '-DFAULT={fault}' driver.c -o driver.so"));
        let message =
            sandbox.fails(1, "LD_PRELOAD=$PWD/driver.so rprof-shell replay app.trace -o s --timeout 3");
        assert_has!(message, cause, "(glUnmapBuffer)");
        assert_eq!(
            sandbox.lua("#s.frames, #s.frames:filter('duration > 0'), #s.samples > 0"),
            "40\t30\ttrue"
        );
        assert_eq!(sandbox.processes(), [""; 0]);
    }
    assert_has!(
        sandbox.fails(1, "DISPLAY=:0 PATH=$PWD/bin rprof-shell replay app.trace"),
        "glretrace is not installed",
        "apitrace package"
    );
}

#[test]
fn ctrl_c_keeps_the_frames_so_far() {
    let sandbox = Sandbox::with_trace("stall");
    let replay = sandbox.start("rprof-shell replay app.trace -o s --runs 1000");
    wait_until("the replay runs", || sandbox.processes().contains(&"glretrace".into()));
    sandbox.wait_for_journal("s", 2000);
    replay.signal(2);
    replay.finish();
    assert!(sandbox.number("#s.gl_calls:filter('duration > 0')") > 0.0);
    assert_eq!(sandbox.processes(), [""; 0]);
}

#[test]
fn pixels_are_null_and_not_zero_where_the_program_counts_them_itself() {
    let sandbox = Sandbox::new();
    sandbox.compile("stall.c", "app", "-lGL -lX11");
    sandbox.lua("rprof.replay(rprof.trace{'./app', env = {OWN_QUERY = 1}, frames = 5}, {out = 's'})");
    let draws = sandbox.rows("s.gl_calls:filter([[name = 'glDrawArrays' and frame > 1]])");
    assert_eq!(draws.len(), 3);
    assert!(draws.iter().all(|draw| draw["pixels"].is_null() && draw["duration"].is_i64()), "{draws:?}");
    assert_has!(sandbox.lua("s.diagnostics"), "no pixel counts");
}
