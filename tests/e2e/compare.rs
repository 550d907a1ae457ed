//! The regression gate, on runs whose noise is planted and on real ones.

use crate::sandbox::Sandbox;

/// A folder of runs in which each function has its weight, give or take `noise` of it.
fn plant(sandbox: &Sandbox, folder: &str, runs: u64, noise: f64, weights: &[(&str, f64)]) {
    sandbox.ok(&format!("rm -rf {folder}; mkdir {folder}"));
    let mut random = fastrand::Rng::with_seed(folder.bytes().map(u64::from).sum::<u64>() + runs);
    for run in 0..runs {
        let line = |(name, weight): &(&str, f64)| {
            format!("main;{name} {}\n", (weight * (1.0 + noise * (2.0 * random.f64() - 1.0))).round())
        };
        sandbox.write(&format!("{folder}/{run}.folded"), weights.iter().map(line).collect::<String>());
    }
}

#[test]
fn each_outcome_has_its_status_and_its_words() {
    let sandbox = Sandbox::new();
    plant(&sandbox, "base", 10, 0.03, &[("parse", 6000.0), ("draw", 4000.0)]);
    for (runs, noise, name, weight, flags, status, words) in [
        (10, 0.03, "draw", 4000.0, "", 0, "No regression."),
        (10, 0.03, "draw", 5000.0, "", 3, "Responsible: draw +"),
        (10, 0.03, "draw", 5000.0, "--threshold 20", 0, "No regression."),
        (10, 0.03, "draw", 4300.0, "", 0, "No regression."),
        (10, 0.03, "draw", 4300.0, "--threshold 1", 3, "draw +"),
        (10, 0.03, "draw", 3000.0, "", 0, "Better: "),
        (10, 0.03, "renamed", 4000.0, "", 0, "added"),
        (2, 0.03, "draw", 8000.0, "", 4, "too few runs"),
        (3, 0.5, "draw", 8000.0, "", 4, "may be noise"),
    ] {
        plant(&sandbox, "new", runs, noise, &[("parse", 6000.0), (name, weight)]);
        let outcome = sandbox.run(&format!("rprof-shell check base new {flags}"));
        assert_eq!(outcome.status, status, "{weight} {flags}\n{}{}", outcome.stdout, outcome.stderr);
        assert_has!(outcome.stdout, words);
    }
    plant(&sandbox, "new", 5, 0.03, &[("parse", 6000.0), ("draw", 5000.0)]);
    let rows: serde_json::Value =
        serde_json::from_str(&sandbox.ok("rprof-shell diff base new --format json")).unwrap();
    let figure = |row: usize, name: &str| rows[row][name].as_f64().unwrap();
    assert!(
        rows[0]["symbol"] == "draw"
            && figure(0, "low") < 1000.0
            && figure(0, "high") > 1000.0
            && figure(0, "low") > 700.0,
        "{rows}"
    );
    assert!(figure(1, "low") < 0.0 && figure(1, "high") > 0.0);
}

#[test]
fn frames_timers_and_counters_are_compared_and_failed_runs_are_refused() {
    let sandbox = Sandbox::with_sdk("timed.c", "rprof", "");
    sandbox.ok("sed 's/? 9 : 3/? 9 : 4/' timed.c > more.c; cc -O2 -pthread more.c $(PKG_CONFIG_PATH=sdk/lib/pkgconfig pkg-config --cflags --libs rprof) -o more
                for run in 1 2 3; do rprof-shell record -o base/$run ./app frames 21; rprof-shell record -o new/$run ./more frames 41; done");
    let rows = sandbox.rows("rprof.compare('base', 'new')");
    let row = |name: &str| {
        rows.iter().find(|row| row["metric"] == name).unwrap_or_else(|| panic!("no {name} in {rows:?}"))
    };
    // In each frame after the first, twice 0.9 × 3 + 0.1 × 9, and then the same with 4.
    assert_eq!([&row("rectangles")["base"], &row("rectangles")["new"]], [7.2, 9.0]);
    assert_eq!(row("rectangles")["verdict"], "regression");
    assert!(
        ["wall", "cpu", "frame p50", "frame p99", "Mainloop/Layout"]
            .iter()
            .all(|name| row(name)["base"].as_f64() > Some(0.0))
    );
    assert_has!(
        sandbox.fails(1, "! rprof-shell record -o new/4 false; rprof-shell check base new"),
        "new/4 with status 1"
    );
}

#[test]
fn ab_interleaves_two_commands_and_names_the_function() {
    let sandbox = Sandbox::new();
    sandbox.compile("split.c", "app", "");
    let outcome =
        sandbox.run("rprof-shell ab -r 6 -o out 'echo a >> order; ./app 0.1' 'echo b >> order; ./app 0.2'");
    assert_eq!(outcome.status, 3, "{}{}", outcome.stdout, outcome.stderr);
    assert_has!(outcome.stdout, "Responsible: half +", "From 6 and 6 runs");
    assert_eq!(sandbox.read("order").replace('\n', ""), "baabbaabbaabba");
    assert_has!(sandbox.fails(1, "rprof-shell ab true 'exit 7'"), "status 7");
}
