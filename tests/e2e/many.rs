//! Many sessions as one.

use crate::sandbox::Sandbox;

/// With three runs of `./app` under `all`, two of them of commit a.
pub fn with_runs() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile("split.c", "app", "");
    sandbox.ok("rprof-shell record -o all/one --tag commit=a --tag name=first ./app 0.1
                rprof-shell record -o all/deeper/two --tag commit=a ./app 0.2
                rprof-shell record -o all/three --tag commit=b --tag 'odd tag=x/y' --wall ./app 0.3; touch all/notes.txt");
    sandbox
}

fn csv(sandbox: &Sandbox, query: &str, paths: &str) -> String {
    sandbox
        .ok(&format!("rprof-shell sql --format csv \"{query}\" {paths}"))
        .lines()
        .skip(1)
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn their_tables_are_each_sessions_own_with_its_labels() {
    let sandbox = with_runs();
    assert_eq!(
        csv(&sandbox, "select session, commit, tag_name, exit_status from sessions", "all"),
        "all/one,a,first,0 all/deeper/two,a,,0 all/three,b,,0"
    );
    assert_has!(sandbox.ok("rprof-shell sessions all"), "commit", "odd tag", "./app 0.3");
    for query in [
        "select symbol, thread, count(*), sum(weight) from samples where WHICH group by 1, 2 order by 1, 2",
        "select count(*) from samples where WHICH",
        "select time, line from samples where WHICH and module = 'app' order by time limit 3",
        "select count(*), sum(duration) from frames where WHICH",
    ] {
        let alone = csv(&sandbox, &query.replace("WHICH", "true"), "all/three");
        for (which, paths) in [
            ("commit = 'b'", "all"),
            ("session like '%three' and day > '2000'", "'all/*e'"),
            ("commit = 'b'", "all/three"),
        ] {
            assert_eq!(csv(&sandbox, &query.replace("WHICH", which), paths), alone, "{query}");
        }
    }
    // A narrowed session is not read from its files.
    let counts = "local all = rprof.sessions('all') local half = all[2]:focus('half')
                  print(#all.samples == #all[1].samples + #all[2].samples + #all[3].samples, #all.samples:head(2), #all:filter('commit = ?', 'a'),
                        #rprof.sessions{all[1], half, all[1]}.samples == 2 * #all[1].samples + #half.samples, #all:filter('false').samples)";
    assert_eq!(sandbox.lua(counts), "true\t2\t2\ttrue\t0");
    let by_ids = "select count(*) from samples join stacks using (stack) join threads using (task)";
    assert_eq!(csv(&sandbox, by_ids, "all"), csv(&sandbox, "select count(*) from samples", "all"));
    let mixed = "local all = rprof.sessions('all') local mixed = rprof.sessions{all[3], all[2]:focus('half'), all[1]}
                 return #mixed.samples:join(mixed.stacks, 'stack') == #mixed.samples, pcall(all.samples.join, all.samples, mixed.stacks, 'stack')";
    assert_has!(sandbox.lua(mixed).replace('\n', "\t"), "true\tfalse", "from two sessions");
    let merged = sandbox.by("rprof.sessions('all'):top()", "symbol", "self");
    assert_eq!(
        csv(&sandbox, "select sum(weight) from samples where symbol = 'half' and event = 'cpu-clock'", "all"),
        merged["half"].to_string()
    );
    assert_has!(sandbox.fails(1, "mkdir empty; rprof-shell sessions empty"), "no session in empty");
}

#[test]
fn only_what_a_query_needs_is_read() {
    let sandbox = with_runs();
    sandbox.ok("for file in all/one/samples all/three/stacks; do printf damage | dd of=$file.parquet bs=1 seek=9 conv=notrunc; done");
    assert!(!csv(&sandbox, "select sum(weight) from samples where commit = 'b'", "all").is_empty());
    assert_has!(
        sandbox.fails(1, "rprof-shell sql 'select sum(weight) from samples' all"),
        "all/one/samples.parquet is damaged"
    );
    assert_has!(
        sandbox.fails(1, "rprof-shell sql \"select symbol from samples where commit = 'b'\" all"),
        "all/three/stacks.parquet is damaged"
    );
}

#[test]
fn a_recording_in_progress_is_left_out_and_said_to_be() {
    let sandbox = with_runs();
    let _recorder = sandbox.start("rprof-shell record -o all/running ./app 60");
    sandbox.wait_for_journal("all/running", 100);
    let outcome = sandbox.try_lua("#rprof.sessions('all')");
    assert_eq!(outcome.stdout, "3");
    assert_has!(outcome.stderr, "all/running is still being recorded");
}
