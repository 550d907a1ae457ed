//! SQL, against DuckDB.

use crate::abuse::rounds;
use crate::sandbox::Sandbox;

#[test]
fn it_runs_from_lua_and_the_command_line() {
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
fn a_session_gives_the_answers_of_duckdb() {
    const QUERIES: &str = "\
select symbol from samples group by symbol order by count(*) desc, symbol limit 3
select thread, inlined, file, max(file) as last, count(*) as n from samples group by 1, 2, 3 order by all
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
fn listed_and_random_queries_give_the_answers_of_duckdb() {
    let count = rounds(300).end;
    let said = Sandbox::new().ok(&format!("python3 $CHECKOUT/tests/clients/random_sql.py 2 {count}"));
    assert!(said.lines().count() == 1 && said.ends_with(" queries"), "{said}");
}

#[test]
fn the_verbs_have_the_same_windows_and_aggregates() {
    let sandbox = Sandbox::new();
    let csv = |verbs: &str| {
        let table = "rprof.dataframe{g = {'a', 'a', 'a', 'b'}, n = {1, 2, 6, -7}}";
        sandbox.lua(&format!("{table}:{verbs}:print('csv')")).lines().skip(1).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(csv("select'avg(n) over (partition by g order by n rows 1 preceding)'"), "1.0 1.5 4.0 -7.0");
    assert_eq!(csv("group_by'g':agg'sum(2), -count(*)'"), "a,6,-3 b,2,-1");
    assert_eq!(
        csv("filter'N < avg(n)':select'n // 2, n % 2, cast(n / 2 as int), round(n / 14)'"),
        "-4,1,-3,-1.0"
    );
}

#[test]
fn what_it_cannot_answer_is_refused_with_the_cause() {
    let sandbox = Sandbox::new();
    let nested = format!("select {}'a'{} from df", "strpos('a', ".repeat(15), ")::text".repeat(15));
    for (query, message) in [
        ("select n from df a join df b using (g)", "as in a.n"),
        ("select n, count(*) from df", "column 'n' must be in `group by`"),
        ("select g, mode(n) from df group by g", "unsupported function 'mode'"),
        ("select n * 4000000000 * 4000000000 from df", "too large"),
        ("select sum(n * 4000000000 * 1000000000) from df", "too large"),
        ("select n from df tablesample (10)", "not supported: `df TABLESAMPLE (10)`"),
        ("select top 1 n from df", "not supported"),
        ("select n from df where n is distinct from 1 or true", "needs parentheses"),
        ("select (select n from df) from df", "must give one value"),
        (
            "select n from df a where n > (select min(n) from df where g = a.g)",
            "cannot refer to the query around",
        ),
        (&format!("select n{} from df", " + n".repeat(200)), "a chain of over 100"),
        (&format!("select 1{}", " union select 1".repeat(200)), "over 100 selects"),
        (&nested, "nested too deeply"),
    ] {
        assert_has!(
            sandbox.lua_error(&format!("rprof.dataframe{{g = {{1, 1}}, n = {{1, 2}}}}:sql[[{query}]]")),
            message
        );
    }
}
