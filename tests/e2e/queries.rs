//! The session's verbs, against what is known of the workload and against a naive count.

use crate::sandbox::Sandbox;
use std::collections::{BTreeMap, BTreeSet};

#[test]
fn top_and_its_neighbours_equal_a_naive_walk_of_the_tables() {
    let sandbox = Sandbox::new();
    sandbox.compile("fixed_work.cpp", "work", "");
    sandbox.record("./work 150 2");
    let number = |row: &serde_json::Value, column: &str| row[column].as_u64().map(|number| number as usize);
    let (stacks, locations, samples) =
        (sandbox.rows("s.stacks"), sandbox.rows("s.locations"), sandbox.rows("s.samples"));
    let mut frames: BTreeMap<usize, Vec<&str>> = BTreeMap::new();
    locations.iter().for_each(|row| {
        frames.entry(number(row, "location").unwrap()).or_default().push(row["symbol"].as_str().unwrap())
    });
    for (inline, depth) in [(false, 1), (true, usize::MAX)] {
        let [mut own, mut total, mut callers]: [BTreeMap<String, f64>; 3] = Default::default();
        let hottest = sandbox.lua(&format!("s:top{{inline = {inline}}}[1].symbol"));
        for sample in &samples {
            let weight = sample["weight"].as_f64().unwrap();
            let path =
                std::iter::successors(number(sample, "stack"), |&stack| number(&stacks[stack], "parent"));
            let names: Vec<&str> = path
                .flat_map(|stack| {
                    frames[&number(&stacks[stack], "location").unwrap()].iter().take(depth).rev()
                })
                .copied()
                .collect();
            assert!(inline || sample["symbol"] == names[0]);
            *own.entry(names[0].to_string()).or_default() += weight;
            names
                .iter()
                .collect::<BTreeSet<_>>()
                .into_iter()
                .for_each(|name| *total.entry(name.to_string()).or_default() += weight);
            let above: BTreeSet<_> =
                names.windows(2).filter(|pair| pair[0] == hottest).map(|pair| pair[1]).collect();
            above.into_iter().for_each(|name| *callers.entry(name.to_string()).or_default() += weight);
        }
        let top = format!("s:top{{inline = {inline}}}");
        assert_eq!(sandbox.by(&format!("{top}:filter('self > 0')"), "symbol", "self").0, own);
        assert_eq!(
            sandbox.by(&format!("s:callers({top}[1].symbol, {{inline = {inline}}})"), "symbol", "total").0,
            callers
        );
        // A name that is in two modules has two rows, which may share stacks.
        let alone = sandbox.by(
            &format!("{top}:group_by('symbol'):agg'max(total) as total, count(*) as n':filter('n = 1')"),
            "symbol",
            "total",
        );
        assert!(alone.0.len() > 20 && alone.0.iter().all(|(name, weight)| total[name] == *weight));
    }
}

#[test]
fn narrowing_and_neighbours_follow_the_planted_calls() {
    let sandbox = Sandbox::with_session(1.0);
    let callees = sandbox.by("s:callees('round_of_work')", "symbol", "share_pct");
    assert_near!(callees["half"], 50.0, 3.0);
    assert_near!(callees["descend"], 20.0, 3.0);
    let callers = sandbox.by("s:callers('descend')", "symbol", "share_pct");
    assert!(callers["round_of_work"] == 100.0 && callers["descend"] <= 100.0);
    assert_eq!(sandbox.by("s:focus('^descend$'):top()", "symbol", "total_pct")["descend"], 100.0);
    assert_near!(sandbox.by("s:ignore('half'):top()", "symbol", "self_pct")["third"], 60.0, 4.0);
    assert_eq!(sandbox.lua("#s:focus('third').samples + #s:ignore('third').samples == #s.samples"), "true");
    let hidden = "s:hide('fifth'):hide('descend')";
    assert_near!(sandbox.by(&format!("{hidden}:top()"), "symbol", "self_pct")["round_of_work"], 20.0, 3.0);
    assert_near!(
        sandbox
            .number(&format!("100 * #{hidden}:filter('symbol = ?', 'round_of_work').samples / #s.samples")),
        20.0,
        3.0
    );
    assert_eq!(
        sandbox.lua("t = s:hide('.'); t:top()[1].symbol, t:top()[1].self_pct, t.samples[1].symbol"),
        "[hidden]\t100.0\t[hidden]"
    );
    assert_eq!(
        sandbox
            .by(&format!("{hidden}.samples:group_by('symbol'):agg'sum(weight) as self'"), "symbol", "self")
            .0,
        sandbox.by(&format!("{hidden}:top():filter('self > 0')"), "symbol", "self").0
    );
    assert!(sandbox.by("s:top{by = 'module'}", "module", "self_pct")["app"] > 95.0);
    assert_eq!(
        sandbox.lua(
            "s:top{by = 'line'}[1].line, #s:filter('false'):top(), #s:filter('false'):top{by = 'thread'}"
        ),
        "30\t0\t0"
    );
}

#[test]
fn overlapping_intervals_count_each_sample_once() {
    let sandbox = Sandbox::with_session(0.5);
    let agreed = sandbox.lua(
        "math.randomseed(9)
         times, spans = s.samples:column('time'), {}
         for i = 1, 12 do spans[i] = {id = i, time = times[math.random(times.n)], duration = math.random(0, rprof.ms(60))} end
         intervals, inside = rprof.dataframe(spans), 0
         for row in s.samples:during(intervals):rows() do
           local best
           for _, span in ipairs(spans) do
             if span.time <= row.time and row.time < span.time + span.duration and (not best or span.duration < best.duration) then best = span end
           end
           assert(row.id == (best and best.id) and row.time_right == (best and best.time))
           inside = inside + (best and 1 or 0)
         end
         inside > 0, #s:within(intervals).samples == inside, #s.samples:within(intervals) == inside,
           #s:outside(intervals).samples == times.n - inside, #s:within(s.frames).samples",
    );
    assert_eq!(agreed, "true\ttrue\ttrue\ttrue\t0");
}

#[test]
fn the_report_goes_by_process_module_and_symbol() {
    let sandbox = Sandbox::with_session(0.5);
    let report = sandbox.ok("rprof-shell report s");
    assert_has!(
        report,
        "./app 0.5",
        "cpu-clock by process",
        "cpu-clock by module",
        "cpu-clock by symbol",
        "exited with status 0"
    );
    let row: Vec<_> =
        report.lines().find(|line| line.ends_with(" half")).unwrap().split_whitespace().collect();
    assert_eq!(row[3], sandbox.lua("#s.samples:filter[[symbol = 'half']]"));
}
