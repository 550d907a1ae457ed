//! The dataframe's verbs, on small tables whose answers can be seen.

use crate::sandbox::Sandbox;

const TABLES: &str = "
    calls = rprof.dataframe{name = {'draw', 'map', 'draw', 'swap'}, time = {10, 20, 30, 40}, duration = {2000, 3431360, 4000, 1}}
    kinds = rprof.dataframe{{name = 'draw', kind = 'gpu'}, {name = 'map', kind = 'memory'}, {name = 'other'}}";

#[track_caller]
fn csv(table: &str) -> String {
    Sandbox::new().lua(&format!("{TABLES}; {table}:print('csv')")).replace('\n', " ")
}

#[test]
fn verbs_shape_a_table() {
    assert_eq!(
        csv("calls:filter('duration > ? and name in ?', 1e3, {'draw', 'swap'}):select('time')"),
        "time 10 30"
    );
    assert_eq!(
        csv("calls:group_by('name'):agg{total = 'sum(duration)', calls = 'count(*)'}"),
        "name,calls,total draw,2,6000 map,1,3431360 swap,1,1"
    );
    assert_eq!(
        csv("calls:group_by('name'):agg{'max(time) as z', 'min(time)'}:head(1)"),
        "name,z,min(time) draw,30,10"
    );
    assert_eq!(csv("calls:with({b = 'time + ?', a = 'time * ?'}, 2, 1):select('a, b'):tail(1)"), "a,b 80,41");
    assert_eq!(csv("calls:sort('name', '-time'):select('time')"), "time 30 10 20 40");
    assert_eq!(csv("kinds:sort('kind desc'):select('name')"), "name map draw other");
    assert_eq!(csv("calls:group_by('name'):agg'count(*) as n':select('n - 2 as n')"), "n 0 -1 -1");
    assert_eq!(
        csv("calls:describe():filter[[\"column\" = 'time']]:select('count, mean, min, median, max')"),
        "count,mean,min,median,max 4,25.0,10.0,25.0,40.0"
    );
}

#[test]
fn joins_match_by_key_and_by_nearest_time() {
    assert_eq!(csv("calls:join(kinds, 'name'):select('time, kind')"), "time,kind 10,gpu 20,memory 30,gpu");
    assert_eq!(
        csv("calls:join(kinds, {on = 'name', how = 'left'}):select('time, kind'):tail(1)"),
        "time,kind 40,"
    );
    assert_eq!(csv("kinds:join(calls, 'name', 'anti'):select('name')"), "name other");
    let marks = "rprof.dataframe{time = {29, 12}, mark = {'late', 'early'}}";
    assert_eq!(
        csv(&format!("calls:join_asof({marks}):select('time, mark')")),
        "time,mark 10, 20,early 30,late 40,late"
    );
    let nearest =
        format!("calls:join_asof({marks}, {{strategy = 'nearest', tolerance = 2}}):select('time, mark')");
    assert_eq!(csv(&nearest), "time,mark 10,early 20, 30,late 40,");
}

#[test]
fn lua_reads_rows_columns_and_nulls() {
    let said = Sandbox::new().lua(&format!(
        "{TABLES}
         names = {{}} for row in calls:rows() do names[#names + 1] = row.name end
         kind = kinds:column('kind')
         #calls, calls[2].duration, math.type(calls[2].duration), calls[5], calls[0], table.concat(names), kind.n, kind[3], rprof.ms(16.7)"
    ));
    assert_eq!(said, "4\t3431360\tinteger\tnil\tnil\tdrawmapdrawswap\t3\tnil\t16700000");
}

#[test]
fn times_show_with_units_for_people_and_as_integers_for_programs() {
    let sandbox = Sandbox::new();
    let shown = sandbox.lua(&format!(
        "{TABLES}; calls:group_by('name'):agg'sum(duration), avg(duration), max(duration) / 1e6 as ms'"
    ));
    assert_has!(shown, "3.43 ms", "6.00 µs", "3.00 µs", "3.431");
    sandbox.lua(&format!("{TABLES}; for _, kind in ipairs{{'csv', 'json', 'md', 'parquet'}} do calls:write('new/calls.' .. kind) end"));
    assert_has!(sandbox.read("new/calls.csv"), "3431360,map,20");
    assert_has!(sandbox.read("new/calls.json"), r#"{"duration":3431360,"name":"map","time":20}"#);
    assert_has!(sandbox.read("new/calls.md"), "| 3.43 ms | map |");
    assert_eq!(sandbox.ok("python3 -c \"import duckdb; print(duckdb.sql('select sum(duration) from \\\"new/calls.parquet\\\"').fetchall()[0][0])\""), "3437361");
    assert_eq!(
        sandbox.lua(&format!("{TABLES}; calls:head(0):print('json') calls:head(0):print('csv')")),
        "[]\nduration,name,time"
    );
}

#[test]
fn mistakes_say_what_would_be_right() {
    let sandbox = Sandbox::new();
    for (code, message) in [
        ("calls:filter('duraton > 1')", "unknown column 'duraton'\n  help: did you mean 'duration'?"),
        ("calls:sort('-nmae')", "did you mean 'name'?"),
        ("calls:filter(1 > 0)", "not as a Lua boolean"),
        ("calls:filter('name = \"draw\"')", "text takes single quotes"),
        ("calls:filter('time')", "is not a condition"),
        ("calls:filter('time > ?')", "no value was given for `?` number 1"),
        ("calls:filter('time > 1', 2)", "1 values were given for 0 `?`"),
        ("calls:grop_by('name')", "did you mean 'group_by'?"),
        ("calls.head(3)", "call it with a colon"),
        ("calls:head(-1)", "count must be a whole number, 0 or more, not -1"),
        ("calls:join(kinds, {on = 'name', hwo = 'left'})", "did you mean 'how'?"),
        ("calls:within(kinds)", "no 'time' column"),
        ("calls:write('calls.xls')", "unknown table format 'xls'"),
        ("rprof.dataframe{a = {1, 2}, b = {1}}", "column 'b' has 1 values"),
        ("rprof.recrod{}", "did you mean 'record'?"),
        ("rprof.record{'true', frequency = 5}", "did you mean 'freq'?"),
    ] {
        assert_has!(sandbox.lua_error(&format!("{TABLES}; {code}")), message);
    }
    assert_eq!(sandbox.lua("type(select(2, pcall(rprof.open, 'nowhere')))"), "string");
}

#[test]
fn the_first_rows_of_a_sort_are_those_of_the_whole() {
    let sandbox = Sandbox::with_session(0.3);
    for keys in ["'-time'", "'symbol'", "'-line', 'time - avg(time) over ()'"] {
        let sorted = format!("s.samples:sort({keys})");
        assert_eq!(sandbox.rows(&format!("{sorted}:head(7)")), sandbox.rows(&sorted)[..7], "{keys}");
    }
    let both = "local times = s.samples:select('time')
                local ends = times:sort('time'):head(1):join(times:sort('-time'):head(2), {how = 'cross'})
                return #ends, ends[1].time_right - ends[1].time == times:agg('max(time) - min(time) as span')[1].span";
    assert_eq!(sandbox.lua(both), "2\ttrue");
}
