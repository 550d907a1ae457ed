//! Plots and timelines, read back from their pixels and their text.

use crate::sandbox::Sandbox;
use crate::terminal::Terminal;

const KINDS: [&str; 8] = ["line", "scatter", "bar", "area", "histogram", "cdf", "box", "heatmap"];

/// The texts of a picture, as an XML parser finds them.
fn texts(sandbox: &Sandbox, file: &str) -> Vec<String> {
    let read = "import sys, xml.etree.ElementTree as x; [print(e.text.strip()) for e in x.parse(sys.argv[1]).iter() if e.tag.endswith('text') and e.text]";
    sandbox.ok(&format!("python3 -c \"{read}\" {file}")).lines().map(String::from).collect()
}

#[test]
fn every_kind_has_units_a_legend_and_both_formats() {
    let sandbox = Sandbox::new();
    let rows: String = (0..600)
        .map(|row| format!("{row},{},{}\n", 1_000_000 + row % 50 * 400_000, ["<a>", "b&c"][row % 2]))
        .collect();
    sandbox.write("rows.csv", format!("frame,duration,group\n{rows}"));
    for kind in KINDS {
        let columns = match kind {
            "histogram" | "cdf" => "x = 'duration', by = 'group'",
            "heatmap" => "x = 'frame', y = 'duration'",
            "box" => "x = 'group', y = 'duration'",
            _ => "x = 'frame', y = 'duration', by = 'group'",
        };
        sandbox.lua(&format!(
            "local p = rprof.read('rows.csv'):plot{{kind = '{kind}', {columns}, width = 700, height = 400}} p:save('p.svg') p:save('p.png')
             for _, rows in ipairs{{0, 1}} do print(rprof.read('rows.csv'):head(rows):plot{{kind = '{kind}', {columns}, log_x = true, log_y = true}}) end"
        ));
        let texts = texts(&sandbox, "p.svg");
        assert!(texts.contains(&"10 ms".into()), "{kind}: {texts:?}");
        assert!(
            kind == "heatmap" || texts.contains(&"<a>".into()) && texts.contains(&"b&c".into()),
            "{kind}: {texts:?}"
        );
        assert_eq!(std::fs::read(sandbox.path("p.png")).unwrap()[16..24], [0, 0, 2, 188, 0, 0, 1, 144]);
    }
    sandbox.lua("rprof.dataframe{duration = {100, 1e6, 0, n = 4}}:plot('log.svg', {log_y = true})");
    assert_has!(
        texts(&sandbox, "log.svg").join("|"),
        "|1 µs|",
        "|100 µs|",
        "not finite: 1 ",
        "not above zero: 1 "
    );
    assert_has!(sandbox.lua_error("rprof.read('rows.csv'):plot{y = 'duraton'}"), "did you mean 'duration'");
    assert_has!(sandbox.lua_error("rprof.read('rows.csv'):plot{kind = 'hist'}"), "histogram");
    assert_has!(sandbox.lua_error("rprof.read('rows.csv'):plot{y = 'group'}"), "'group' is not numbers");
}

#[test]
fn one_spike_among_many_points_is_drawn_where_it_is() {
    let sandbox = Sandbox::new();
    let rows: String = (0..=200_000)
        .map(|row| format!("{row},{}\n", if row == 150_000 { 1000 } else { 10 + row % 7 }))
        .collect();
    sandbox.write("rows.csv", format!("x,y\n{rows}"));
    for kind in ["line", "scatter", "area"] {
        let drawn = sandbox.lua(&format!(
            "local p = rprof.read('rows.csv'):plot{{kind = '{kind}', x = 'x', y = 'y'}} p:save('p.svg') p"
        ));
        assert!(sandbox.read("p.svg").len() < 200_000);
        let top: Vec<char> = drawn
            .lines()
            .find(|line| line.contains('┤'))
            .unwrap()
            .chars()
            .skip_while(|&c| c != '┤')
            .collect();
        let width = drawn.lines().find(|line| line.contains('└')).unwrap().matches('─').count();
        assert_near!(
            top.iter().position(|c| ('⠁'..='⣿').contains(c)).unwrap() as f64 / width as f64,
            0.75,
            0.04
        );
    }
}

#[test]
fn a_timeline_has_a_lane_for_each_thing_and_follows_narrowing() {
    let sandbox = Sandbox::with_sdk("timed.c", "rprof", "");
    sandbox.record("--wall ./app frames 30");
    sandbox.lua("s:timeline('all.svg') s:within(s.frames:filter('frame = 5')):timeline('one.svg')");
    assert_has!(
        texts(&sandbox, "all.svg").join("|"),
        "|frames, up to",
        " depth 1|",
        "|app ",
        "|rectangles, up to 18|",
        "|running|"
    );
    let count = |file| texts(&sandbox, file).iter().filter(|text| *text == "Layout").count();
    assert!(count("one.svg") == 1 && count("all.svg") <= 3);
    assert_has!(sandbox.lua_error("s:timeline{counters = 'rectangle'}"), "did you mean 'rectangles'");
    sandbox.write("stacks.folded", "a;b 1\n");
    assert_has!(sandbox.lua_error("rprof.open('stacks.folded'):timeline()"), "has no times");
}

#[test]
fn the_prompt_shows_a_plot_as_text_or_as_an_image() {
    let sandbox = Sandbox::with_session(0.2);
    let terminal = Terminal::open(&sandbox, "rprof-shell s");
    terminal.enter("s:top():head(3):plot()");
    assert_has!(terminal.expect(" ms"), "⣿⣿⣿", "self by symbol");
    let decode = "import base64, re, sys; data = sys.stdin.read(); png = base64.b64decode(''.join(re.findall(r'\\x1b_G[^;]*;([^\\x1b]*)', data))); \
                  print(png[1:4], png[-8:-4], re.findall(r'm=(.);', data)[-2:])";
    sandbox.write("plot.lua", "print(rprof.open('s'):timeline())");
    let sent = sandbox.ok(&format!(
        "TERM=xterm-kitty script -qec 'rprof-shell plot.lua' /dev/null | python3 -c \"{decode}\""
    ));
    assert_eq!(sent, "b'PNG' b'IEND' ['1', '0']");
}
