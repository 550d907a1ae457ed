//! Capturing traces, and reading them and glretrace's output. apitrace gives the right answers.

use crate::sandbox::{Sandbox, corpus};

#[track_caller]
fn assert_reads_as_apitrace_does(sandbox: &Sandbox, trace: &str) {
    let ours = sandbox.lua(&format!(
        "for row in rprof.open('{trace}').gl_calls:rows() do
           print(('%d %s(%s)%s%s'):format(row.call, row.name, row.args, row.result and ' = ' .. row.result or '', row.note and ' // ' .. row.note or ''))
         end"
    ));
    let theirs = sandbox.ok(&format!("apitrace dump -v --multiline=no '{trace}' | grep '^[0-9]'"));
    assert_eq!(ours.lines().count(), theirs.lines().count(), "{trace}");
    ours.lines().zip(theirs.lines()).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "{trace}"));
}

#[test]
fn the_corpus_has_its_known_counts_and_arguments() {
    require!(corpus().is_some(), "RPROF_CORPUS");
    let (sandbox, corpus) = (Sandbox::new(), corpus().unwrap());
    let expected = std::fs::read_to_string(corpus.join("EXPECTED.tsv")).unwrap();
    let rows: Vec<Vec<_>> = expected
        .lines()
        .filter(|line| line.starts_with("apitrace/") || line.starts_with("glretrace/"))
        .map(|line| line.split('\t').collect())
        .collect();
    assert!(rows.len() > 20);
    for row in rows {
        let (file, table) =
            (corpus.join(row[0]).display().to_string(), if row[1] == "calls" { "gl_calls" } else { row[1] });
        assert_eq!(sandbox.lua(&format!("#rprof.open('{file}').{table}")), row[2], "{row:?}");
        if row[0].starts_with("apitrace/") && row[1] == "calls" {
            assert_reads_as_apitrace_does(&sandbox, &file);
        }
    }
}

#[test]
fn a_capture_ends_at_its_limit_with_a_whole_trace() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.number("#rprof.trace{'glxgears', frames = 7, out = 'a.trace'}.frames"), 7.0);
    assert!(sandbox.number("#rprof.trace{'glxgears', duration = 2, out = 'b.trace'}.frames") > 7.0);
    assert_has!(
        sandbox.lua_error("rprof.trace{'glxgears', frames = 1, out = 'a.trace'}"),
        "a.trace",
        "exists"
    );
    sandbox.ok("apitrace repack --zlib a.trace gzip.trace; apitrace repack --brotli a.trace brotli.trace");
    for trace in ["a.trace", "b.trace", "gzip.trace", "brotli.trace"] {
        assert_reads_as_apitrace_does(&sandbox, trace);
        assert_eq!(sandbox.number(&format!("#rprof.open('{trace}').diagnostics")), 0.0);
    }
    assert_has!(sandbox.lua_error("rprof.trace{'true'}"), "made no GL call");
    assert_eq!(sandbox.processes(), [""; 0]);
}

#[test]
fn a_damaged_trace_keeps_its_first_calls_or_says_why_it_has_none() {
    let sandbox = Sandbox::with_trace("stall");
    let all = sandbox.number("#rprof.open('app.trace').gl_calls");
    sandbox.ok("apitrace repack --zlib app.trace gzip.trace; head -c -200 gzip.trace > cut.trace; : > empty.trace; printf at > bare.trace; echo hello > other.trace");
    let cut = sandbox.try_lua("#rprof.open('cut.trace').gl_calls");
    assert!((10.0..all).contains(&cut.stdout.parse().unwrap()), "{}", cut.stdout);
    assert_has!(cut.stderr, "warning");
    let theirs =
        sandbox.ok("head -c -200 app.trace > half.trace; apitrace dump -v half.trace | grep -c '^[0-9]* gl'");
    let ours = sandbox.number("#rprof.open('half.trace').gl_calls:filter([[name like 'gl%']])");
    assert_near!(ours, theirs.parse().unwrap(), 2.0);
    assert!(ours > 10.0);
    for (name, cause) in [("empty.trace", "empty"), ("bare.trace", "empty"), ("other.trace", "")] {
        assert_has!(sandbox.lua_error(&format!("rprof.open('{name}')")), name, cause);
        assert_has!(sandbox.fails(1, &format!("rprof-shell replay {name}")), name);
    }
    assert!(!sandbox.path("rprof_data").exists());
}

#[test]
fn a_listing_reads_back_as_it_prints_however_it_was_saved() {
    const LISTING: &str = "\
507216 [1.708 usec] glBindBufferARB(target = GL_ARRAY_BUFFER, buffer = 3)
507217 [3431.36 usec] glMapBufferARB(target = GL_ARRAY_BUFFER, access = GL_READ_WRITE) = 0xc8406400
507218 [1.913 usec] glBindBufferARB(target = GL_ARRAY_BUFFER, buffer = 3)
507219 [639.253 usec] memcpy(dest = 0xc8406400, src = blob(3120000), n = 3120000)
507220 [12 usec] glXSwapBuffers(dpy = 0x1, drawable = 2)
";
    let sandbox = Sandbox::new();
    for saved in [
        LISTING.into(),
        LISTING.replace('\n', "\r"),
        format!("\u{feff}The slow frame\r\n\r\n{}", LISTING.replace('\n', "\r\n")),
    ] {
        sandbox.write("calls.txt", saved);
        assert_eq!(sandbox.lua("rprof.open('calls.txt'):frame(0)"), format!("{LISTING}frame 0: 5 calls"));
    }
    sandbox.lua("rprof.open('calls.txt'):save('s')");
    let costs = sandbox.by("s:lint()", "rule", "cost");
    assert_eq!(
        ["map-stall", "whole-map", "rebind-mapped"].map(|rule| costs[rule]),
        [3_431_360.0, 639_253.0, 1913.0]
    );
    assert_eq!(sandbox.number("s.gl_calls[4].bytes"), 3_120_000.0);
    assert_has!(sandbox.ok("rprof-shell report calls.txt"), "GL call listing", "map-stall");
    assert_has!(sandbox.lua_error("s:frame(4)"), "no frame 4");
    sandbox.write("bad.txt", LISTING.replace("1.913", "soon"));
    assert_has!(sandbox.lua_error("rprof.open('bad.txt')"), "bad.txt", "line 3", "soon");
}

#[test]
fn frame_statistics_leave_out_the_start() {
    let sandbox = Sandbox::new();
    // Frame 0 takes a second, and frame n takes n ms. The file does not say when the last ends.
    let (mut text, mut time) = ("# call no gpu_start gpu_dura cpu_start cpu_dura vsize_start vsize_dura rss_start rss_dura pixels program name\n".to_string(), 1i64);
    for frame in 0..=201 {
        let duration = if frame == 0 { 1000 } else { frame } * 1_000_000;
        text += &format!("call {frame} 0 0 {time} {duration} 0 0 0 0 0 0 glClear\nframe_end\n");
        time += duration;
    }
    sandbox.write("profile.txt", text.replace("call 7 ", "CALL 7 "));
    sandbox.write("bad.txt", text.replace("call 7 ", "cal 7 "));
    assert_has!(sandbox.lua_error("rprof.open('bad.txt')"), "line 16", "'cal'");
    let stats = &sandbox.rows("rprof.open('profile.txt'):frame_stats()")[0];
    let figure = |name: &str| stats[name].as_f64().unwrap();
    assert_eq!(["frames", "p50", "max", "startup"].map(figure), [200.0, 100.5e6, 200e6, 1e9]);
    assert_near!(figure("fps"), 1000.0 / 100.5, 1e-6);
    assert_near!(figure("low_fps"), 1000.0 / 199.5, 1e-6);
}
