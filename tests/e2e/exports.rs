//! Exports, read back by the programs that they are for and by our own importers.

use crate::sandbox::{Sandbox, wait_until};

const FILES: [&str; 6] =
    ["a.pb.gz", "a.folded", "a.callgrind", "a.speedscope.json", "a.firefox.json.gz", "a.json"];

#[track_caller]
fn assert_comes_back(sandbox: &Sandbox, session: &str) {
    let own = |top: &str| {
        sandbox.by(&format!("{top}:top{{inline = false}}:filter('self <> 0')"), "symbol", "self").0
    };
    let expected = own(session);
    assert!(!expected.is_empty());
    for file in FILES {
        assert_eq!(own(&format!("rprof.open({session}:export('{file}'))")), expected, "{session} as {file}");
    }
}

#[test]
fn our_importers_give_back_what_was_left_of_the_session() {
    let sandbox = Sandbox::new();
    sandbox.compile("split.c", "app", "");
    sandbox.record("--wall ./app 0.3 2");
    assert_comes_back(&sandbox, "s");
    assert_comes_back(&sandbox, "s:ignore('half'):hide('third')");
    assert_eq!(
        sandbox.number("#rprof.open(s:export('a.pb.gz')):top{by = 'thread', event = 'off-cpu'}"),
        sandbox.number("#s:top{by = 'thread', event = 'off-cpu'}")
    );
    sandbox.write("names", "=cmd();</script> \"a\\b\" &amp;;f<[u8； 4]>(a, b) 0.125\n=cmd() 7\n");
    sandbox.open("names");
    assert_comes_back(&sandbox, "s");
    assert_has!(sandbox.lua("s:top()"), "f<[u8; 4]>(a, b)");
    assert_has!(sandbox.lua_error("s:export('a.txt')"), ".pb.gz", ".speedscope.json");
}

#[test]
fn pprof_gprof2dot_speedscope_and_the_firefox_profiler_read_them() {
    let sandbox = Sandbox::with_session(0.5);
    FILES.iter().for_each(|file| _ = sandbox.ok(&format!("rprof-shell export s {file}")));
    let (own, total) =
        (sandbox.by("s:top{inline = true}", "symbol", "self"), sandbox.by("s:top()", "symbol", "total_pct"));
    let flat =
        sandbox.ok("go tool pprof -top -unit=ns -symbolize=none a.pb.gz | awk '$6 == \"half\" { print $1 }'");
    assert_eq!(flat, format!("{}ns", own["half"]));
    for (format, file) in [("callgrind", "a.callgrind"), ("collapse", "a.folded")] {
        assert_has!(
            sandbox.ok(&format!("gprof2dot -f {format} {file}")),
            &format!("third\\n{:.2}%", total["third"])
        );
    }

    sandbox.ok("cp -r $(dirname $(realpath $(command -v speedscope)))/../dist/release speedscope
                echo \"speedscope.loadFileFromBase64('a.json', '$(base64 -w0 a.speedscope.json)')\" > load.js");
    let page = sandbox.in_chromium("speedscope/index.html#localProfilePath=$PWD/load.js&view=sandwich");
    assert_has!(page, ">half<", &format!("({}%)", total["half"].round()));

    // Its `load` would give the daemon only half a second to start.
    let _daemon = sandbox.start("profiler-cli --daemon $PWD/a.firefox.json.gz --session a");
    wait_until("it is loaded", || sandbox.run("grep 'loaded successfully' .profiler-cli/a.log").status == 0);
    let said = sandbox.ok("profiler-cli thread functions --session a --json --limit 1");
    let said: serde_json::Value = serde_json::from_str(&said).unwrap();
    assert_eq!(said["functions"][0]["name"], "half");
    assert_near!(said["functions"][0]["totalPercentage"].as_f64().unwrap(), total["half"], 1e-6);
}

#[test]
fn trace_events_have_frames_calls_spans_and_counters_on_their_tracks() {
    let sandbox = Sandbox::with_sdk("../../examples/level_of_detail.c", "rprof rprof-gl", "-lGL -lX11 -lm");
    sandbox.record("--gl-calls ./app 200 0.3");
    let sums = |session: &str| {
        let table =
            |(table, column)| format!("select count({column}), round(sum({column} * 1.0)) from {table}");
        let tables = [
            ("frames", "duration"),
            ("gl_calls", "duration"),
            ("spans", "duration"),
            ("counters", "value"),
            ("samples", "weight"),
        ];
        sandbox.lua(&format!(
            "{session}:sql('{} order by 2'):print('csv')",
            tables.map(table).join(" union all ")
        ))
    };
    for session in ["s", "s:within(s.frames:head(3))"] {
        assert_eq!(sums(&format!("rprof.open({session}:export('a.json'))")), sums(session));
    }
    let tracks = sandbox.ok("python3 -c \"import json; print(*(e['args']['name'] for e in json.load(open('a.json'))['traceEvents'] if e['ph'] == 'M'))\"");
    assert_has!(tracks, "Frames swap", "GL calls", "app");
}
