//! Sessions on disk.

use crate::sandbox::Sandbox;

#[test]
fn a_session_opens_elsewhere_with_its_binaries_gone() {
    let sandbox = Sandbox::with_session(0.3);
    let before = sandbox.lua("s:tree{inline = true}");
    sandbox.ok("rm app split.c; mv s 'odd [name] *%20'");
    assert_eq!(sandbox.ok("rprof-shell -e 's:tree{inline = true}' odd*"), before);
}

#[test]
fn sessions_are_private_hold_no_secret_and_never_share_a_folder() {
    let sandbox = Sandbox::new();
    sandbox.compile("split.c", "app", "");
    sandbox.ok("export TOKEN=hunter2; rprof-shell record ./app 0.1 & rprof-shell record ./app 0.1; wait; rprof-shell record --tag run=last true");
    assert_eq!(
        sandbox.ok("stat -c %a rprof_data/* | xargs; grep -rl hunter2 rprof_data || true"),
        "700 700 700"
    );
    assert_eq!(sandbox.ok("rprof-shell -e 's.info.tags.run, s.info.command'"), "last\ttrue");
}

#[test]
fn duckdb_reads_the_files_as_they_are() {
    let sandbox = Sandbox::with_session(0.3);
    sandbox.write(
        "top.py",
        "import duckdb\nprint(*duckdb.sql(\"\"\"select symbol, sum(weight), max(time) from 's/samples.parquet' join 's/stacks.parquet' using (stack)
         join 's/locations.parquet' using (location) where depth = 0 group by 1 order by 2 desc\"\"\").fetchall()[0], sep='\\t')",
    );
    let ours = sandbox.lua("r = s.samples:group_by('symbol'):agg'sum(weight) as w, max(time) as t':sort('-w')[1]; r.symbol, r.w, r.t");
    assert_eq!(sandbox.ok("python3 top.py"), ours);
}

#[test]
fn a_narrowed_session_saves_what_is_left_and_no_more() {
    let sandbox = Sandbox::with_session(0.5);
    let narrowed = "s:focus('fifth'):hide('descend')";
    sandbox.lua(&format!("{narrowed}:save('part')"));
    for table in [":tree()", ".samples:select('time, weight, symbol, line, thread')"] {
        assert_eq!(
            sandbox.rows(&format!("rprof.open('part'){table}")),
            sandbox.rows(&format!("{narrowed}{table}"))
        );
    }
    assert_eq!(sandbox.lua("#rprof.open('part').locations:filter[[symbol in ('half', 'descend')]]"), "0");
    assert_has!(sandbox.lua_error("s.samples:join(rprof.open('part').stacks, 'stack')"), "from two sessions");
    assert_eq!(sandbox.lua("#s.samples:join(rprof.open('s').stacks, 'stack') == #s.samples"), "true");
}

#[test]
fn a_damaged_session_is_an_error_that_names_the_file() {
    let sandbox = Sandbox::with_session(0.2);
    for (damage, message) in [
        ("truncate -s 100 d/samples.parquet", "d/samples.parquet is damaged: it has 100 bytes"),
        ("rm d/stacks.parquet", "d/stacks.parquet is damaged: No such file"),
        (
            "printf XXXX | dd of=d/samples.parquet bs=1 seek=200 conv=notrunc",
            "d/samples.parquet is damaged: its checksum",
        ),
        (
            "printf XXXX | dd of=d/locations.parquet bs=1 seek=50 conv=notrunc",
            "d/locations.parquet is damaged: its checksum",
        ),
        ("truncate -s 60 d/manifest.json", "d/manifest.json is damaged: EOF while parsing"),
        ("echo [] > d/manifest.json", "d/manifest.json is damaged"),
        ("sed -i 's/\"version\": 1/\"version\": 9/' d/manifest.json", "format version 9"),
        ("rm d/manifest.json", "d is not a session: it has no manifest.json"),
        ("rm d/manifest.json; echo all of this is only junk > d/journal", "d/journal is not a journal"),
    ] {
        let before = sandbox.ok(&format!("rm -rf d; cp -r s d; {damage}; cksum d/*"));
        assert_has!(sandbox.fails(1, "rprof-shell report d"), message);
        assert_eq!(sandbox.ok("cksum d/*"), before);
    }
}

/// The counts are DuckDB's, of the files as they were first saved.
#[test]
fn a_session_of_format_1_opens_whole() {
    let sandbox = Sandbox::new();
    sandbox.open("$CHECKOUT/tests/fixtures/session-1");
    for (table, rows) in [
        ("samples", 57),
        ("diagnostics", 3),
        ("stacks", 36),
        ("locations", 27),
        ("modules", 4),
        ("threads", 1),
        ("events", 2),
        ("gl_calls", 259),
        ("frames", 52),
        ("spans", 37),
        ("timers", 3),
        ("counters", 1705),
    ] {
        assert_eq!(sandbox.rows(&format!("s.{table}")).len(), rows, "{table}");
    }
    assert_eq!(
        sandbox.lua("s:top()[2].symbol, s:top()[2].self, s.info.tags.commit"),
        "spin\t17017017\t1a2b3c"
    );
    assert_has!(sandbox.ok("rprof-shell report s"), "Layout", "glMapBuffer");
}
