//! Other tools' files: small ones whose values were worked out from their text, and those of real runs.

use crate::sandbox::Sandbox;

fn with_fixture(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok("cp -r $CHECKOUT/tests/fixtures/* .");
    sandbox.open(name);
    sandbox
}

#[track_caller]
fn csv(sandbox: &Sandbox, table: &str, columns: &str) -> String {
    sandbox
        .lua(&format!("{table}:select('{columns}'):print('csv')"))
        .lines()
        .skip(1)
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn folded_stacks_keep_their_fractions_through_every_verb() {
    let sandbox = with_fixture("app.folded");
    let top = "\"draw(int, char const*)\",5.0,5.0 parse,2.5,4.75 read_[k],2.25,2.25 main,0.0,9.75";
    assert_eq!(csv(&sandbox, "s:top()", "symbol, self, total"), top);
    assert_eq!(csv(&sandbox, "s:save('saved'):top()", "symbol, self, total"), top);
    assert_eq!(csv(&sandbox, "s:filter('weight > 2'):hide('read'):callees('main')", "total"), "5.0 2.25");
    assert_eq!(csv(&sandbox, "rprof.diff(s:ignore('read'), s):head(1)", "module, delta"), "[kernel],2.25");
    assert_has!(sandbox.read(&sandbox.lua("s:flamegraph('flame.svg')")), "4.75");
    assert_has!(
        sandbox.lua_error("s:within(rprof.dataframe{time = {0}, duration = {1}})"),
        "folded stacks file has no times"
    );
}

#[test]
fn perf_script_has_odd_names_several_events_and_inlined_frames() {
    let sandbox = with_fixture("perf-script.txt");
    assert_eq!(
        sandbox.sql("select time, process, thread, tid, cpu, weight, symbol, inlined, module from samples where event = 'cycles:u'"),
        "81000250000,browser,Web Content 2,4107,1,300,paint(std::function<void ()>),clamp,browser 81000500000,browser,browser,4100,0,100,schedule,,[kernel]"
    );
    assert_eq!(csv(&sandbox, "s:top{inline = true}:head(1)", "symbol, self_pct"), "clamp,75.0");
}

#[test]
fn edges_give_totals_and_calls_and_no_made_up_stacks() {
    let sandbox = with_fixture("app.callgrind");
    let columns = "symbol, self, total, calls";
    assert_eq!(csv(&sandbox, "s:top()", columns), "odd,330,330,7 even,150,480,10 main,20,500,");
    assert_eq!(
        csv(&sandbox, "s:save('saved'):top{event = 'Dr'}", columns),
        "odd,20,20,7 even,10,30,10 main,2,32,"
    );
    assert_eq!(csv(&sandbox, "s:callers('even')", "symbol, calls"), "odd,7 main,3");
    assert_eq!(csv(&sandbox, "s:top{by = 'line'}:filter('line = 5')", "file, self, total"), "inline.h,50,");
    assert_has!(sandbox.read(&sandbox.lua("s:callgraph('calls.dot')")), "96.00% 3×");
    for verb in ["tree()", "flamegraph('a.svg')", "focus('odd')", "export('a.folded')"] {
        assert_has!(sandbox.lua_error(&format!("s:{verb}")), "callgrind file has no stacks");
    }
    assert_eq!(
        csv(&sandbox, "rprof.open(s:export('again.callgrind')):top()", columns),
        csv(&sandbox, "s:top()", columns)
    );

    sandbox.open("gprof.txt");
    assert_eq!(
        csv(&sandbox, "s:top()", columns),
        "\"work(int, int)\",300000000,300000000,46 main,100000000,400000000,"
    );
    sandbox.open("opreport.txt");
    assert_eq!(csv(&sandbox, "s:top()", "module, self, total"), "libc.so.6,70,70 app,30,100 anon,10,10");
}

#[test]
fn spans_counters_and_frames_have_their_times() {
    let sandbox = with_fixture("events.json");
    assert_eq!(
        sandbox.sql("select path, total, self from timers"),
        "fetch,200000,200000 frame,100250,70250 frame/layout,30000,30000"
    );
    assert_eq!(
        sandbox.sql("select time, thread from spans join threads using (tid) where name = 'frame'"),
        "1700000000000000250,render"
    );
    assert_eq!(sandbox.sql("select name, value from counters"), "heap.used,5.0 heap.free,7.5");
    assert_eq!(sandbox.diagnostics().0.into_keys().collect::<Vec<_>>(), ["unfinished-spans"]);
    sandbox.open("mangohud.csv");
    assert_eq!(
        sandbox.sql("select time, duration from frames"),
        "0,10000000 10000000,20000000 30000000,12500000"
    );
    sandbox.open("presentmon.csv");
    assert_eq!(sandbox.sql("select pid, frame, value from counters"), "8,0,9250000.0 9,0, 8,1,8000000.0");
    assert_eq!(sandbox.number("#s:frame_stats()"), 2.0);
}

#[test]
fn the_other_viewers_files_open() {
    let sandbox = with_fixture("sysprof.xml");
    assert_eq!(csv(&sandbox, "s:top()", "symbol, self, total"), "less<int>,7,7 [app],2,9");
    sandbox.open("app.speedscope.json");
    assert_eq!(csv(&sandbox, "s:top()", "symbol, self"), "draw,7500000 main,2500000");
    sandbox.open("app.firefox.json");
    assert_eq!(
        sandbox.sql("select time, symbol, module from samples"),
        "5000000,draw, 6000000,draw, 7000000,main,app"
    );
}

#[test]
fn a_sysprof_capture_is_named_from_its_binaries() {
    let sandbox = Sandbox::new();
    sandbox.compile("capture.c", "app", "$(pkg-config --cflags --libs sysprof-capture-4)");
    sandbox.ok("./app s");
    assert_eq!(
        csv(&sandbox, "s:top{event = 'samples'}:head(3):filter('self > 0')", "symbol, module, self"),
        "leaf,app,3 script: draw,[jit],1"
    );
    assert_eq!(csv(&sandbox, "s:callees('main', {event = 'allocations'})", "symbol, total"), "leaf,640");
    assert_eq!(sandbox.sql("select path, self from timers"), "frame,80 frame/layout,20");
    assert_eq!(
        sandbox.sql("select distinct process, name, value from samples cross join counters"),
        "painter,fps,59.5"
    );
}

#[test]
fn packing_line_ends_and_a_pipe_change_nothing() {
    let sandbox = with_fixture("app.folded");
    for file in [
        "app.folded",
        "perf-script.txt",
        "app.callgrind",
        "gprof.txt",
        "opreport.txt",
        "events.json",
        "presentmon.csv",
    ] {
        let query = "rprof-shell sql --format csv 'select sum(weight), count(*) from samples union all select sum(duration), count(*) from spans union all select sum(duration), count(*) from frames order by 2, 1'";
        let clean = sandbox.ok(&format!("{query} {file}"));
        for resave in ["gzip", "zstd", "xz", "bzip2", "sed 's/$/\\r\\n/'", "iconv -t utf-16"] {
            assert_eq!(
                sandbox.ok(&format!("{resave} < {file} | {query} /dev/stdin")),
                clean,
                "{file} through {resave}"
            );
        }
    }
}

#[test]
fn a_bad_file_is_refused_with_its_place_and_cause() {
    let sandbox = with_fixture("app.folded");
    let refusal = |make: &str| sandbox.fails(1, &format!("{make} > bad; rprof-shell report bad"));
    assert_has!(
        refusal("echo Dear reader"),
        "bad: it is in no format",
        "perf.data",
        "folded stacks",
        "rprof.read"
    );
    assert_has!(refusal("sed '3s/1.5/many/' app.folded"), "bad: line 3", "weight");
    assert_has!(refusal("sed 's/330 20/330 2O/' app.callgrind"), "bad: line 26", "'2O' is not a cost");
    assert_has!(refusal("sed 's/,20,60/,slow,60/' mangohud.csv"), "bad: line 5", "'slow'");
    assert_has!(refusal("(cat presentmon.csv; echo Total,,,3,53.5,)"), "no process id");
    assert_has!(refusal("sed 's/\"ts\": 17/\"ts\" 17/' events.json"), "bad: ", "line 3 column");
    assert_has!(refusal("printf 'a;b 9000000000000000000\\n'"), "add up to more than");
    assert_has!(refusal("yes 'a;b 1' | head -c 600M | zstd"), "unpacks to over");
    assert_has!(refusal("head -c 2G /dev/zero | zstd"), "no format");
}

#[test]
fn valgrind_and_gprof_count_what_was_planted_beside_the_samples() {
    let sandbox = Sandbox::new();
    sandbox.compile("cycle.c", "app", "");
    sandbox.compile("cycle.c", "profiled", "-pg -fno-omit-frame-pointer");
    let calls = |session: &str| {
        csv(
            &sandbox,
            &format!(
                "rprof.open('{session}'):top():filter([[symbol in ('work', 'even', 'odd')]]):sort('symbol')"
            ),
            "calls",
        )
    };
    for (script, program) in [("callgrind", "./app"), ("gprof", "./profiled")] {
        let table = sandbox.ok(&format!("rprof-shell {script} --out {script} -- {program}"));
        assert_has!(table.lines().nth(2).unwrap(), "work", "1,100", "%");
        assert_eq!(calls(&format!("{script}/counted")), "600 500 1100");
        let totals = sandbox.by(
            &format!(
                "rprof.open('{script}/counted'):top():group_by('symbol'):agg{{total_pct = 'max(total_pct)'}}"
            ),
            "symbol",
            "total_pct",
        );
        assert!(
            totals["even"] > 85.0 && totals["main"] > 85.0 && totals.0.values().all(|&total| total <= 100.0),
            "{totals:?}"
        );
    }
    let theirs = sandbox
        .ok("callgrind_annotate --auto=no callgrind/callgrind.out | awk '/:work / { gsub(/,/, \"\", $1); print $1 }'");
    assert_eq!(sandbox.lua("rprof.open('callgrind/counted'):top()[1].self"), theirs);

    sandbox.ok("./profiled; gprof profiled > report; valgrind -q --tool=cachegrind --cachegrind-out-file=cache ./app");
    assert_eq!([calls("gmon.out"), calls("report")], ["600 500 1100"; 2]);
    let time = |file: &str| sandbox.number(&format!("rprof.open('{file}'):top()[1].self"));
    assert_near!(time("gmon.out"), time("report"), 1.1e7);
    assert_eq!(time("cache").to_string(), theirs);
    assert_has!(
        sandbox.lua_error("rprof.open('gmon.out', {binary = 'app'})"),
        "not the program that wrote it"
    );
}

#[test]
fn the_users_own_tables_are_read_as_they_were_saved() {
    let sandbox = Sandbox::new();
    sandbox.lua("df = rprof.dataframe{name = {'a, b', 'é'}, value = {1.5, 20}} for _, kind in ipairs{'csv', 'json', 'parquet'} do df:write('data.' .. kind) end");
    sandbox.write("saved.csv", "\u{feff}Results;\r\n\r\nname;value\r\na, b;1,5\r\n;\r\né;20\r\n");
    sandbox.write("lines.json", "{\"name\": \"a, b\", \"value\": 1.5}\n{\"name\": \"é\", \"value\": 20}\n");
    sandbox.write("columns.json", "{\"name\": [\"a, b\", \"é\"], \"value\": [1.5, 20]}");
    sandbox.ok("gzip -k data.csv; echo '[{\"a\": 1},' > bad.json");
    sandbox.write("padded.csv", "name, value,\n\"a, b\", 1.5,\n   \né, 20,\n");
    for file in [
        "padded.csv",
        "data.csv",
        "data.json",
        "data.parquet",
        "saved.csv",
        "lines.json",
        "columns.json",
        "data.csv.gz",
    ] {
        assert_eq!(
            csv(&sandbox, &format!("rprof.read('{file}')"), "name, value"),
            "\"a, b\",1.5 é,20.0",
            "{file}"
        );
    }
    assert_has!(sandbox.lua_error("rprof.read('bad.json')"), "bad.json", "line 1");
}
