//! Notebooks: how they run, and the investigations that come with the project.

use crate::sandbox::{Sandbox, wait_until};
use crate::terminal::Terminal;

const NOTEBOOK: &str = "# Title\n\nSome *prose*.\n\n```lua\nlocal args = rprof.options{{'--rows N', 'How many', default = 1}}\n\
    print('first')\nprint(s:top():head(args.rows))\n_ = os.execute('echo second')\n```\n\n```lua ignore\nerror('shown only')\n```\n\n\
    ```lua\ns:flamegraph('f.svg')\n'rows: ' .. args.rows\n```\n\n![flames](f.svg)\n";

/// The text of a page, with a mark for each picture.
fn text_of(sandbox: &Sandbox, file: &str) -> String {
    let steps = "return page.evaluate(() => [...document.querySelectorAll('main > *')].map((part) =>
                   part.querySelector('svg') ? '[picture]' : part.querySelector('code') && part.matches('pre') ? '[code]' : part.innerText).join('\\n'));";
    sandbox.on_page(file, steps).as_str().unwrap().into()
}

#[test]
fn it_runs_to_one_page_with_its_parameters_and_its_output_in_order() {
    let sandbox = Sandbox::with_session(0.2);
    sandbox.write(
        "n.md",
        format!(
            "\u{feff}{}",
            NOTEBOOK.replace('\n', "\r\n").replace("s:flamegraph('f.svg')", "s:flamegraph('f.svg');")
        ),
    );
    assert_eq!(sandbox.ok("mkdir rprof_data; mv s rprof_data; rprof-shell n.md --rows 2 --out n.html"), "");
    let text = text_of(&sandbox, "n.html");
    let starts: Vec<_> =
        text.lines().filter_map(|line| line.split('\t').next()).filter(|line| !line.is_empty()).collect();
    assert_eq!(
        starts.join("|"),
        "Title|Some prose.|[code]|first|symbol|half|third|second|[code]|[code]|[picture]|rows: 2"
    );
    assert_has!(sandbox.read("n.html"), "<img src=\"data:image/svg+xml;base64,");
    assert_has!(sandbox.ok("rprof-shell n.md --help"), "--rows <N>", "--watch");
    assert_has!(sandbox.ok("rprof-shell n.md"), "first\nsymbol", "rows: 1");
    assert_has!(sandbox.fails(2, "rprof-shell n.md --row 2 --out other.html"), "--rows");
    assert!(!sandbox.path("other.html").exists());
}

#[test]
fn a_failing_cell_names_its_line_and_leaves_the_page_so_far() {
    let sandbox = Sandbox::new();
    let lazy = "rprof.dataframe{a = {'x'}}:select('cast(a as int)')";
    for (cell, status, message) in [
        ("error('planted')", 1, "n.md:9: planted"),
        ("error('planted', 0)", 1, "n.md:9: planted"),
        ("x = = 1", 1, "n.md:9: unexpected symbol"),
        (lazy, 1, "n.md:9: "),
        ("os.exit(3)", 3, ""),
    ] {
        sandbox.write(
            "n.md",
            format!("Before\n\n```lua\n6 * 7\n```\n\n```lua\nprint('sa' .. 'id');\n{cell}\n```\n\nAfter\n"),
        );
        assert_has!(sandbox.fails(status, "rm -f n.html; rprof-shell n.md --out n.html"), message);
        let page = sandbox.read("n.html");
        assert_has!(page, "Before", "<pre>42</pre>", message);
        assert!(
            !page.contains("After") && page.contains("<pre>said</pre>") != cell.contains("= ="),
            "{cell}"
        );
    }
    assert_has!(sandbox.fails(2, "rprof-shell n.md --rows 2"), "declares no parameters");
    assert_has!(sandbox.fails(2, "rprof-shell n.md --out n.md"), "HTML");
}

#[test]
fn watching_runs_it_afresh_on_each_save() {
    let sandbox = Sandbox::new();
    let shows =
        |text: &str| std::fs::read_to_string(sandbox.path("n.html")).is_ok_and(|page| page.contains(text));
    sandbox.write("n.md", "```lua\nleft = 1 error('first')\n```\n");
    let watcher = sandbox.start("rprof-shell n.md --watch --out n.html");
    wait_until("it has failed", || shows("n.md:2: first"));
    sandbox.ok("printf '```lua\\n\"left is \" .. tostring(left)\\n```\\n' > new; mv new n.md");
    wait_until("it has run again", || shows("left is nil"));
    watcher.signal(libc::SIGINT);
    assert_eq!(watcher.finish().status, 130);
}

#[test]
fn the_prompt_saves_what_worked_as_a_notebook_that_runs() {
    let sandbox = Sandbox::with_session(0.2);
    sandbox.write("taken.md", "mine");
    let terminal = Terminal::open(&sandbox, "rprof-shell s");
    for (entry, answer) in [
        ("-- The hottest", "rprof>"),
        ("local hot = s:top()[1].symbol", "rprof>"),
        ("s:tpo()", "did you mean"),
        ("hot:upper()", "HALF"),
        ("rprof.notebook('taken.md')", "exists"),
        ("rprof.notebook('n.md')", "\nn.md"),
    ] {
        terminal.enter(entry);
        terminal.expect(answer);
    }
    assert_has!(sandbox.read("n.md"), "\nThe hottest\n");
    assert_eq!([sandbox.ok("rprof-shell n.md"), sandbox.read("taken.md")], ["HALF", "mine"]);
}

fn investigation(name: &str, arguments: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("rprof-shell $CHECKOUT/notebooks/{name}.md --out page.html {arguments}"));
    text_of(&sandbox, "page.html")
}

/// The cell in a column of the first table row that starts with some text.
fn cell<'t>(text: &'t str, start: &str, column: usize) -> &'t str {
    text.lines()
        .find(|line| line.starts_with(start))
        .and_then(|line| line.split('\t').nth(column))
        .unwrap_or_else(|| panic!("no {start} in {text}"))
}

#[test]
fn the_glxgears_notebook_sees_the_gears() {
    assert_eq!(cell(&investigation("glxgears", "--warmup 1 --duration 1"), "gl.vertices", 1), "1,076");
}

#[test]
fn the_buffer_map_notebook_finds_the_stall_and_fixes_it() {
    let text = investigation("buffer-map", "");
    assert_eq!(cell(&text, "map-stall", 1), "glMapBuffer");
    assert!(
        !cell(&text, "after\tglMapBuffer", 2).ends_with(" ms")
            && cell(&text, "before\tglMapBuffer", 2).ends_with(" ms"),
        "{text}"
    );
}

#[test]
fn the_cpp_notebook_reaches_the_line_and_the_tree() {
    assert_has!(
        investigation("cpp", ""),
        "sum += grid[row * SIDE + column];",
        "_M_lower_bound",
        "\nsum_by_rows"
    );
}

#[test]
fn the_main_loop_notebook_finds_who_holds_the_lock() {
    assert_has!(investigation("main-loop", ""), "\nautosave\twrite_to_slow_disk\t");
}

#[test]
fn the_nightly_notebook_blames_the_map() {
    assert_has!(investigation("nightly", ""), "Regression: ", "Responsible: count_values<");
}
