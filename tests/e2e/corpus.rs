//! Other tools' real files give the values that are listed with them.

use crate::sandbox::{Sandbox, corpus};

/// Lua that gives a measure of `EXPECTED.tsv`, for the files of a folder.
fn measure(folder: &str, name: &str, expected: &str) -> String {
    let (name, event) = name.strip_suffix(']').and_then(|name| name.split_once('[')).unwrap_or((name, ""));
    let sum = |column: &str, rows: &str| format!("{rows}:select('coalesce(sum({column}), 0) as n')[1].n");
    let of_event = format!("s.samples:filter('event = ?', '{}')", event.split('/').next().unwrap());
    // Seconds become nanoseconds, and one file is in cycles.
    let unit = if folder == "gprof" { "/ (s.events[1].unit == 'ns' and 1e9 or 1)" } else { "" };
    // Those of perf script were found by counting samples, of all events.
    let top = match folder {
        "perf-script" => {
            "s:sql('select symbol, count(*) as self from samples group by symbol order by self desc')[1]"
        }
        _ => "s:top()[1]",
    };
    match (folder, name) {
        (_, "top_self_function") => format!("{top}.symbol"),
        (_, "top_self_value") => format!("{top}.self {unit}"),
        ("perf-data" | "perf-script", "total") | (_, "flat_rows") => "#s.samples".into(),
        ("frame-csv", "total") => sum("duration", "s.frames") + " / 1e6",
        (_, "total") if event.is_empty() => sum("self", "s:top()") + unit,
        (_, "total" | "period") => sum("weight", &of_event),
        (_, "samples") => sum("count", &of_event),
        (_, "total_period") => sum("weight", "s.samples"),
        // gprof's running sum is of the times before it rounded each.
        (_, "total_cumulative") => {
            format!(
                "math.abs({} {unit} - {expected}) <= 0.005 * #s.samples and '{expected}'",
                sum("weight", "s.samples")
            )
        }
        (_, "spans") => "#s.spans:filter('not async')".into(),
        (_, "events") => "s.info.events".into(),
        (_, "rows") => "#s.frames".into(),
        _ => panic!("{name} is no known measure"),
    }
}

#[test]
fn every_expected_value_comes_out() {
    require!(corpus().is_some(), "RPROF_CORPUS");
    let (sandbox, corpus) = (Sandbox::new(), corpus().unwrap());
    let table = std::fs::read_to_string(corpus.join("EXPECTED.tsv")).unwrap();
    let rows = table.lines().skip(1).map(|line| line.split('\t').collect::<Vec<_>>());
    // The tests of GL files take those.
    let rows: Vec<_> =
        rows.filter(|row| !row[0].starts_with("apitrace/") && !row[0].starts_with("glretrace/")).collect();
    assert!(rows.len() > 150);
    for rows in rows.chunk_by(|a, b| a[0] == b[0]) {
        sandbox.open(&corpus.join(rows[0][0]).display().to_string());
        let folder = rows[0][0].split('/').next().unwrap();
        let said = sandbox.lua(
            &rows
                .iter()
                .map(|row| format!("print({})\n", measure(folder, row[1], row[2])))
                .collect::<String>(),
        );
        assert_eq!(said.lines().count(), rows.len(), "{said}");
        for (found, row) in said.lines().zip(rows) {
            let is_near = found
                .parse::<f64>()
                .ok()
                .zip(row[2].parse::<f64>().ok())
                .is_some_and(|(a, b)| (a - b).abs() < 1e-6);
            assert!(found == row[2] || is_near, "{} of {} is {found}, not {}", row[1], row[0], row[2]);
        }
    }
}

#[test]
fn each_file_gives_a_report_saves_and_opens_when_cut_short() {
    require!(corpus().is_some(), "RPROF_CORPUS");
    let (sandbox, corpus) = (Sandbox::new(), corpus().unwrap());
    for file in [
        "perf-data/x86_64-3.8-callgraph.data",
        "perf-data/zstd2-pipe-6.16.data",
        "perf-script/android-simpleperf.txt.gz",
        "pprof/go-block-uncompressed.pb",
        "callgrind/rust-iai.callgrind",
        "gprof/gnu-cycles.txt",
        "oprofile/gallium-cgf.txt",
        "sysprof/nautilus.xml.gz",
        "trace-event/chrome-69.json",
        "frame-csv/presentmon-v2.csv",
    ] {
        let (path, rows) = (corpus.join(file), "#s.samples + #s.spans + #s.frames");
        sandbox.ok("rm -rf saved");
        sandbox.open(&path.display().to_string());
        let body = |report: String| report.split_once("Format").map(|(_, body)| body.to_string());
        assert_eq!(body(sandbox.lua("s:save('saved'):report()")), body(sandbox.lua("s:report()")), "{file}");
        let (whole, bytes) = (sandbox.number(rows), std::fs::read(path).unwrap());
        sandbox.write("cut", &bytes[..bytes.len() * 7 / 9]);
        sandbox.open("cut");
        assert!((1.0..=whole).contains(&sandbox.number(rows)), "{file}");
        assert_eq!(sandbox.diagnostics()["cut-short"], 1.0, "{file}");
    }
}
