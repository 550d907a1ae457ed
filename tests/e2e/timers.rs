//! Timers and counters in a program, on its own and recorded.

use crate::sandbox::{Sandbox, wait_until};

fn timed() -> Sandbox {
    Sandbox::with_sdk("timed.c", "rprof", "")
}

/// The words of the line of a report that starts with `name`.
#[track_caller]
fn row<'r>(report: &'r str, name: &str) -> Vec<&'r str> {
    let mut rows = report.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    rows.find(|words| words.first() == Some(&name)).unwrap_or_else(|| panic!("no {name} in:\n{report}"))
}

#[test]
fn the_report_at_exit_has_the_tree_the_counters_and_custom_columns() {
    let sandbox = timed();
    let report = sandbox.ok("./app frames 2>&1 > /dev/null");
    assert_has!(report, "30 frames", "\n  Layout ", "█", "runs:Painting=60");
    assert_eq!(row(&report, "rectangles"), ["rectangles", "main", "217", "7.23", "-", "sum:rectangles=217"]);
    let layout = row(&report, "Layout");
    let [total, per_frame] = [3, 4].map(|column| layout[column].parse::<f64>().unwrap());
    assert!(layout[2] == "3" && total >= 120.0 && (per_frame - total / 30.0).abs() < 0.001, "{report}");

    for flags in ["disable-report", "disable", "output=report.txt"] {
        assert_eq!(sandbox.ok(&format!("RPROF={flags} ./app frames 1 2>&1")), "");
    }
    assert_has!(sandbox.read("report.txt"), "Painting");
    assert_has!(sandbox.ok("RPROF=sloppy ./app frames 1 2>&1"), "unknown flag 'sloppy'", "Painting");
    assert!(!sandbox.ok("rprof-shell record ./app frames 1 2>&1").contains("Painting"));
}

#[test]
fn the_header_serves_cpp_and_compiles_out() {
    let sandbox = timed();
    let strict = "-O1 -Wall -Wextra -Wpedantic -Werror -Wno-unused-parameter -pthread -Isdk/include timed.c";
    sandbox.ok(&format!("c++ -xc++ {strict} -Lsdk/lib -lrprof -o cpp; cc -DRPROF_DISABLE {strict} -o bare"));
    assert_eq!(row(&sandbox.ok("LD_LIBRARY_PATH=sdk/lib ./cpp frames 2 2>&1"), "Painting")[2], "4");
    assert_eq!(sandbox.ok("./bare frames 2 2>&1; nm bare | grep rprof || true"), "");
}

#[test]
fn the_rust_crate_is_recorded_too() {
    let sandbox = Sandbox::new();
    let example = std::path::Path::new(env!("CARGO_BIN_EXE_rprof-shell")).with_file_name("examples/frames");
    require!(example.exists(), "the examples, which `cargo test --workspace` builds");
    sandbox.record(&example.display().to_string());
    assert_eq!(
        sandbox.sql("select path, count from timers order by path"),
        "Frame,10 Frame/Flush,10 Frame/Painting,10"
    );
    assert_eq!(sandbox.sql("select count(*), sum(value) from counters where name = 'rectangles'"), "10,30.0");
}

#[test]
fn slow_frames_have_their_timers_counters_and_samples_and_survive_a_crash() {
    let sandbox = timed();
    sandbox.fails(134, "rprof-shell record -o s ./app crash");
    assert_eq!(
        sandbox.sql("select path, count, total is null from timers order by path"),
        "Doomed,0,true Doomed/Layout,1,false Mainloop,30,false Mainloop/Layout,3,false Mainloop/Painting,60,false"
    );
    assert_eq!(sandbox.sql("select count(*), max(frame), min(source) from frames"), "30,29,RPROF_FRAME");
    assert_eq!(
        sandbox.sql("select count(*), count(frame), sum(value) from counters where name = 'rectangles'"),
        "31,30,217.0"
    );
    assert_eq!(
        sandbox.sql("select value, kind from counters where name = 'queue' and frame = 7"),
        "7.0,level"
    );
    assert_eq!(sandbox.diagnostics()["unfinished-timers"], 1.0);
    let totals = sandbox.by("s.timers:filter('count > 0')", "path", "total");
    let own = sandbox.by("s.timers:filter('count > 0')", "path", "self")["Mainloop"];
    assert_eq!(own, totals["Mainloop"] - totals["Mainloop/Layout"] - totals["Mainloop/Painting"]);

    sandbox.lua("s:within(s.frames:filter('frame % 10 = 5')):save('slow')");
    assert!(
        sandbox.by("s:within(s.spans:filter([[name = 'Layout']])):top()", "symbol", "total_pct")["lay_out"]
            > 97.0
    );
    sandbox.ok("rm -r s; mv slow s");
    assert_eq!(sandbox.sql("select name, count from timers order by name"), "Layout,3 Mainloop,3 Painting,6");
    assert_eq!(
        sandbox.sql("select min(value), max(value) from counters where name = 'rectangles'"),
        "18.0,18.0"
    );
    let report = sandbox
        .lua("s:timer_report{columns = {each = function(row) return row.count // row.frames .. 'x' end}}");
    assert_eq!(row(&report, "Painting").last(), Some(&"2x"));
    assert_has!(sandbox.ok("rprof-shell report s"), "Timers and counters", "  Layout");
}

#[test]
fn recursion_counts_once_in_a_timers_total() {
    let sandbox = timed();
    sandbox.record("./app recursion");
    let query = "select path, count, total = max from timers order by path";
    assert_eq!(sandbox.sql(query), "direct,10,true ping,5,true ping/pong,5,true");
    assert_eq!(sandbox.sql("select sum(self) = sum(total * (1 - depth)) from timers"), "true");
    assert_eq!(sandbox.lua("s:within(s.spans).timers:print('csv')"), sandbox.lua("s.timers:print('csv')"));
}

#[test]
fn threads_and_forks_lose_nothing_and_count_nothing_twice() {
    let sandbox = timed();
    sandbox.record("./app threads");
    assert_eq!(
        sandbox.sql("select count(*), count(distinct tid), count(distinct pid) from spans"),
        "12000,12,5"
    );
    assert_eq!(
        sandbox.sql("select sum(value) as jobs from counters group by pid order by jobs"),
        "1000.0 1000.0 1000.0 1000.0 8000.0"
    );
    assert_eq!(
        sandbox.ok("./app threads 2>&1 | awk '/^Job/ { print $3 }' | xargs"),
        "1000 1000 1000 1000 8000"
    );
}

#[test]
fn suspension_leaves_out_time_and_counts_but_not_frames() {
    let sandbox = timed();
    assert_eq!(row(&sandbox.ok("./app suspend 2>&1"), "picks"), ["picks", "main", "20", "2.00"]);
    sandbox.record("./app suspend");
    assert_eq!(sandbox.sql("select path, count from timers"), "Frame,10 Frame/Picking,10");
    assert_eq!(
        sandbox.sql("select count(*), min(suspended) >= 40e6 from spans where name = 'Frame'"),
        "10,true"
    );
    assert_eq!(sandbox.sql("select count(*) from frames"), "10");
}

#[test]
fn linked_contexts_are_suspended_and_reported_together() {
    let sandbox = timed();
    let report = sandbox.record("./app contexts");
    assert!(row(&report, "Paint")[1] == "Toolkit" && !report.contains("Flush"), "{report}");
    assert_eq!(
        sandbox.sql("select context, name, count from timers"),
        "Mainloop,Mainloop,3 Driver,Flush,5 Toolkit,Paint,3"
    );
}

#[test]
fn unbalanced_timers_are_reported() {
    let sandbox = timed();
    for said in
        [sandbox.ok("./app unbalanced 2>&1"), sandbox.ok("rprof-shell record -o s ./app unbalanced 2>&1")]
    {
        assert_has!(
            said,
            "'never started'",
            "'inner' were still running when 'outer'",
            "'never stopped'",
            "no suspend"
        );
    }
    assert_eq!(sandbox.sql("select name from timers"), "outer");
}

#[test]
fn a_flood_of_runs_is_still_counted_in_full() {
    let sandbox = timed();
    sandbox.record("./app flood");
    assert_eq!(sandbox.sql("select count from timers"), "5000000");
    let lost = sandbox.diagnostics()["lost-spans"];
    assert!(lost > 0.0 && lost + sandbox.number("#s.spans") == 5e6);
}

#[test]
fn a_running_program_is_attached_to_by_its_own_user_alone() {
    let mut sandbox = timed();
    let app = sandbox.start("./app frames 100000");
    let attach = format!("rm -rf s; rprof-shell record -o s -p {} --duration 1", app.pid());
    wait_until("it has its memory", || {
        sandbox.run(&format!("ls -l /proc/{}/fd | grep rprof", app.pid())).status == 0
    });
    for _ in 0..2 {
        sandbox.ok(&attach);
        let wrong = "select count(*) from counters where name = 'rectangles' and value <> 6 + 12 * cast(frame % 10 = 5 as int)";
        assert_eq!(sandbox.sql(wrong), "0");
        assert_eq!(
            sandbox.sql("select count(*) > 10, count(*) = max(frame) - min(frame) + 1 from frames"),
            "true,true"
        );
        // The frame that was under way at the start may reach back before it.
        assert!(
            sandbox.number(
                "s.frames:filter('frame > min(frame)'):agg'sum(duration) as n'[1].n / s.info.duration"
            ) < 1.1
        );
    }
    if crate::sandbox::is_root() {
        sandbox.ok("rm -r s");
        sandbox.drop_privileges();
        assert_has!(sandbox.fails(1, &attach), "permission denied");
    }
}

#[test]
fn a_killed_recorder_keeps_the_timers() {
    let sandbox = timed();
    let recorder = sandbox.start("rprof-shell record -o s ./app frames 100000");
    wait_until("timers are journaled", || {
        sandbox.path("s/journal-instruments").metadata().is_ok_and(|file| file.len() > 20_000)
    });
    recorder.signal(libc::SIGKILL);
    recorder.finish();
    assert!(sandbox.by("s.timers", "name", "count")["Painting"] > 50.0);
    assert!(!sandbox.path("s/journal-instruments").exists());
}
