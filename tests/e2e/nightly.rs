//! The nightly script, as cron runs it.

use crate::sandbox::Sandbox;

/// With no HOME, display or terminal. Other tests share the machine, so only CPU time counts.
const NIGHTLY: &str =
    "env -i PATH=$PWD/bin:/usr/bin:/bin rprof-shell nightly --runs 5 --threshold 40 --ignore ^wall";

#[test]
fn it_is_quiet_until_a_night_is_slower() {
    let sandbox = Sandbox::new();
    sandbox.compile("split.c", "app", "");
    let report = || serde_json::from_str::<serde_json::Value>(&sandbox.read("nightly/report.json")).unwrap();
    // Both start at once, and one waits for the other.
    assert_eq!(sandbox.ok(&format!("({NIGHTLY} ./app 0.1 & {NIGHTLY} ./app 0.1; wait $!) 2>&1")), "");
    assert_eq!((&report()["outcome"], report()["trend"].as_array().unwrap().len()), (&"same".into(), 2));
    let overlaps = "local all = rprof.sessions('nightly') local count = 0
                    for i = 2, #all do count = count + (all[i].info.start < all[i - 1].info.start + all[i - 1].info.duration and 1 or 0) end return count";
    assert_eq!(sandbox.lua(overlaps), "0");

    assert_has!(
        sandbox.fails(1, &format!("{NIGHTLY} -- sh -c 'echo broken; exit 9'")),
        "status 9",
        "output.log"
    );
    let slower = sandbox.run(&format!("{NIGHTLY} --tag commit=abc ./app 0.3"));
    assert_eq!(slower.status, 3, "{}", slower.stderr);
    assert_has!(slower.stdout, "Responsible: half +", "From 10 and 5 runs", "nightly/report.html");
    assert_eq!([&report()["outcome"], &report()["tags"]["commit"]], ["regression", "abc"]);
    assert_has!(sandbox.read("nightly/report.md"), "| total | cpu |", "](report-1.svg)");
    let steps = "return [await page.locator('h1').textContent(), await page.locator('figure').count(), await page.locator('td.regression').count() > 0];";
    assert_eq!(
        sandbox.on_page("nightly/report.html", steps),
        serde_json::json!(["./app 0.3: regression", 2, true])
    );
}

#[test]
fn it_deletes_only_when_asked_and_only_its_own() {
    let sandbox = Sandbox::new();
    let night = |flags: &str| sandbox.run(&format!("{NIGHTLY} --runs 1 {flags} true; ")).status;
    assert_eq!([night(""), night(""), night("")], [0, 4, 4]);
    sandbox.ok("cd nightly/nights; set -- *; cp -r $1 copy; echo mine > $1/run-001/notes; cp -r $2/run-001 $2/run-002
                rprof-shell record -o $2/run-003 true; ln -s $PWD/$3/run-001 $1/run-004");
    let sessions = || {
        sandbox.ok("find nightly -name manifest.json -o -name notes | sort | sed -E 's/.*nights.//; s/[0-9-]*T[0-9-]*/N/' | xargs")
    };
    assert_eq!(sessions().matches("manifest").count(), 6);
    assert_eq!(night("--keep 2"), 4);
    assert_eq!(
        sessions(),
        "N/run-001/notes N/run-002/manifest.json N/run-003/manifest.json N/run-001/manifest.json N/run-001/manifest.json copy/run-001/manifest.json"
    );
}
