//! The prompt, in a real terminal.

use crate::sandbox::Sandbox;
use crate::terminal::{Terminal, WIDTH};

#[test]
fn entries_span_lines_keep_locals_and_go_into_the_history() {
    let sandbox = Sandbox::new();
    let terminal = Terminal::open(&sandbox, "rprof-shell; rprof-shell");
    terminal.enter("local function twice(x)");
    terminal.text("return 2 * x end");
    terminal.keys("Enter");
    terminal.expect("x end\nrprof>");
    terminal.enter("twice(nothing)");
    terminal.expect("attempt to perform arithmetic on a nil value");
    terminal.enter("twice(20 + 1)");
    terminal.expect("\n42\nrprof>");
    assert_has!(terminal.screen("-e"), "\x1b[33m20");
    terminal.enter("help(rprof.record)");
    assert_has!(terminal.expect("Example:"), "rprof.record(options)", "duration");
    terminal.clear();
    terminal.keys("C-d");
    terminal.expect("help() to begin.\nrprof>");
    terminal.keys("Up Up");
    terminal.expect("rprof> twice(20 + 1)");
}

#[test]
fn lines_typed_while_it_is_busy_all_run() {
    let sandbox = Sandbox::new();
    let terminal = Terminal::open(&sandbox, "rprof-shell");
    terminal.enter("print('busy') repeat rprof.sleep(0.01) until io.open('go')");
    terminal.expect("\nbusy");
    terminal.keys("x=6 Enter y=7 Enter 'x*y' Enter");
    terminal.expect("x*y");
    sandbox.write("go", "");
    terminal.expect("\n42\n");
}

#[test]
fn tab_completes_names_methods_options_columns_and_symbols() {
    let sandbox = Sandbox::with_session(0.2);
    let terminal = Terminal::open(&sandbox, "NO_COLOR=1 rprof-shell s");
    for (typed, completed) in [
        ("rpr", "rprof> rprof"),
        ("rprof.datafr", "rprof.dataframe"),
        ("s:flame", "s:flamegraph"),
        ("s.diag", "s.diagnostics"),
        ("s.info.exit", "s.info.exit_status"),
        ("s:top():group", "s:top():group_by"),
        ("rprof.record{'x', dur", "duration ="),
        ("s:top():sort('-total_", "'-total_pct"),
        ("s.samples:group_by('pid'):agg{t = 'sum(wei", "sum(weight"),
        ("s:callers('round_", "round_of_work"),
        ("s:focus('half|desc", "half|descend"),
        ("s:filter(\"symbol = 'fif", "'fifth"),
        ("s:sql('select * from diagn", "from diagnostics"),
        ("s:flamegraph('spl", "split.c"),
    ] {
        terminal.clear();
        terminal.text(typed);
        terminal.keys("Tab");
        terminal.expect(completed);
    }
    terminal.clear();
    terminal.text("s:save('made'):to");
    terminal.keys("Tab x");
    terminal.expect(":tox");
    assert!(!sandbox.path("made").exists() && !terminal.screen("-e").contains('\x1b'));
}

#[test]
fn tables_fit_the_terminal() {
    let sandbox = Sandbox::new();
    sandbox.compile("names.cpp", "app", "");
    sandbox.record("./app");
    let terminal = Terminal::open(&sandbox, "rprof-shell s");
    for (entry, expected) in [
        ("s:top()", "ui::paint("),
        // A stray sample in a module with a long name would leave the symbols less room.
        ("s:top():filter[[module = 'app']]", "ui::paint(std::map<…> const&)"),
        ("s.samples", "not shown:"),
        ("help()", "Ctrl-D"),
    ] {
        terminal.enter(entry);
        terminal.expect(expected);
        // With -J, lines that the terminal had to wrap come back joined.
        assert!(
            terminal.screen("-J").lines().all(|line| line.trim_end().chars().count() <= WIDTH),
            "{}",
            terminal.screen("-J")
        );
    }
}

#[test]
fn ctrl_c_stops_a_loop_a_query_and_a_recording_but_not_the_shell() {
    let sandbox = Sandbox::with_session(0.5);
    let terminal = Terminal::open(&sandbox, "trap : INT; rprof-shell s");
    terminal.enter("background = rprof.spawn{'sleep', 600}; print('looping') while true do end");
    terminal.expect("\nlooping");
    terminal.keys("C-c");
    terminal.expect("interrupted");
    terminal.enter("s:sql[[select sum(a.time % b.time % c.time % d.time) from samples a cross join samples b cross join samples c cross join samples d]]");
    terminal.expect("running the query");
    terminal.keys("C-c");
    terminal.expect("interrupted");
    terminal.enter("t = rprof.record{'./app', 600}");
    terminal.expect("1 s  recording: ");
    terminal.keys("C-c");
    terminal.expect("saved rprof_data/");
    terminal.enter("t:top()[1].symbol, background:wait(0)");
    terminal.expect("half    nil");
    terminal.enter("os.execute('kill -TERM $PPID')");
    terminal.expect("status 143");
}
