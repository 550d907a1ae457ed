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
fn sql_runs_from_lua_and_the_command_line() {
    let sandbox = Sandbox::with_session(0.5);
    let query =
        "select symbol, sum(weight), count(*) from samples group by symbol order by sum(weight) desc limit 1";
    let weight = sandbox.lua("s:top()[1].self");
    assert!(
        sandbox
            .ok(&format!("rprof-shell sql '{query}' s --format csv"))
            .starts_with(&format!("symbol,sum(weight),count(*)\nhalf,{weight},"))
    );
    assert!(
        sandbox
            .ok(&format!("rprof-shell sql '{query}' s --format json"))
            .starts_with(&format!("[{{\"symbol\":\"half\",\"sum(weight)\":{weight},"))
    );
    assert_has!(sandbox.ok(&format!("rprof-shell sql '{query}' s")), " ms ");
    assert_has!(
        sandbox.lua("s:sql[[with w as (select max(weight) as most from samples) select most from w]]"),
        " ms"
    );
    let joined = "select count(*) as n from samples join stacks using (stack) join locations l using (location) where l.depth = 0";
    assert_eq!(
        sandbox.lua(&format!("s:sql('{joined}')[1].n == #s.samples, #s:sql('SELECT * FROM Frames')")),
        "true\t0"
    );
    sandbox.ok("cp -r s t");
    assert_eq!(
        sandbox.ok("rprof-shell sql 'select distinct session from samples order by 1' s t --format csv"),
        "session\ns\nt"
    );
    for (query, message) in [
        ("select * from sample", "did you mean 'samples'?"),
        ("select symbl from samples", "did you mean 'symbol'?"),
        ("selec 1", "cannot read the SQL"),
        ("drop table samples", "it must be one SELECT"),
    ] {
        assert_has!(sandbox.fails(1, &format!("rprof-shell sql '{query}' s")), message);
    }
    assert_has!(sandbox.lua_error("s:filter(('weight > 0 or '):rep(5000) .. 'true')"), "over 1000 operators");
    assert_has!(sandbox.lua_error("s:filter(('('):rep(400) .. 'true' .. (')'):rep(400))"), "recursion limit");
}

#[test]
fn sql_gives_the_answers_of_duckdb() {
    const QUERIES: &str = "\
select symbol from samples group by symbol order by count(*) desc, symbol limit 3
select tid, sum(weight) as weight from samples group by tid order by sum(weight) desc, tid
select symbol, round(100.0 * sum(weight) / sum(sum(weight)) over (), 3) as p from samples group by 1 order by 2 desc, 1
select symbol, count(*) as n from samples group by all having n > 5 and min(time) > 0 order by max(time)
select symbol, rank() over (order by count(*) desc) as place from samples group by symbol order by place, symbol
select time // 100000000 as slot, count(*) as n from samples group by slot order by min(time)
select count(*) * 3000000000 as a, count(line) - count(*) - 1 as b, sum(pid) * 100000 as c, count(distinct tid) as d from samples
select time - lag(time) over (partition by tid order by time) as gap from samples order by time limit 20
select sum(weight) over (order by time) as so_far from samples order by time limit 20
select module, count(*) filter (where symbol = 'half') as n, sum(duration) as none from samples group by module order by module
select count(*) as n from samples where symbol not in (select symbol from samples where line = 30) and symbol like '%i%'
with w as (select symbol, sum(weight) as w from samples group by symbol) select symbol from w where w > (select avg(w) from w) order by 1
select a.symbol, count(*) as n from samples a join threads t on a.task = t.task where t.thread <> 'x' group by a.symbol order by count(*), 1
select case when line < 31 then 'early' else 'late' end as part, median(time) > 0 as ok from samples group by 1 order by 1
select symbol, round(100.0 * count(*) / (select count(*) from samples), 3) as p from samples group by symbol order by symbol
select symbol from samples where line = 30 union select symbol from samples where line = 31 order by 1";
    let sandbox = Sandbox::with_session(0.5);
    sandbox.write("queries", QUERIES);
    sandbox.lua("s.samples:write('samples.parquet') s.threads:write('threads.parquet')");
    sandbox.write(
        "ask.py",
        "import duckdb, json\nfor t in 'samples', 'threads': duckdb.sql(f\"create view {t} as from '{t}.parquet'\")\n\
         for query in open('queries'): print(json.dumps(duckdb.sql(query).fetchall()))",
    );
    let ours = sandbox.lua("for query in io.lines('queries') do s:sql(query):print('json') end");
    let theirs = sandbox.ok("python3 ask.py");
    assert_eq!([ours.lines().count(), theirs.lines().count()], [QUERIES.lines().count(); 2]);
    for ((query, ours), theirs) in QUERIES.lines().zip(ours.lines()).zip(theirs.lines()) {
        let ours: Vec<serde_json::Map<_, _>> = serde_json::from_str(ours).unwrap();
        let ours: Vec<Vec<_>> = ours.into_iter().map(|row| row.into_values().collect()).collect();
        assert_eq!(ours, serde_json::from_str::<Vec<Vec<serde_json::Value>>>(theirs).unwrap(), "{query}");
    }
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

#[test]
fn the_rows_of_a_union_can_be_counted() {
    let query = "select count(*) as n from (select a from df union all select a from df) as both";
    assert_eq!(Sandbox::new().lua(&format!("rprof.dataframe{{a = {{1, 2}}}}:sql('{query}')[1].n")), "4");
}
