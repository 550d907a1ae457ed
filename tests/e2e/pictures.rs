//! Pictures and exports, read back by the programs that they are for.

use crate::sandbox::Sandbox;

pub const HOSTILE: [&str; 4] =
    ["=cmd()", "</script><img src=x onerror=alert(1)>", "\"a\\b\" &amp;", "]]> (1); x|y"];

/// What `steps` return, run in Chromium after the picture's own script.
fn in_browser(sandbox: &Sandbox, picture: &str, steps: &str) -> String {
    let harness = format!(
        r#"<script><![CDATA[
        const frame = (name) => [...document.querySelectorAll('.frames g')].find((g) => g.firstChild.textContent.split('\n')[0] === name);
        const width = (name) => Math.round(100 * frame(name).getBoundingClientRect().width / frame('all').getBoundingClientRect().width);
        const click = (element) => element.dispatchEvent(new MouseEvent('click'));
        const search = (text) => {{ const box = document.querySelector('.search'); box.value = text; box.dispatchEvent(new Event('input')); return document.querySelector('.matched').textContent; }};
        document.documentElement.setAttribute('result', encodeURIComponent((() => {{ {steps} }})()));
        ]]></script></svg>"#
    );
    sandbox.write("test.svg", sandbox.read(picture).replace("</svg>", &harness));
    sandbox.write("dom", sandbox.in_chromium("test.svg"));
    sandbox.ok("python3 -c \"import re, urllib.parse as p; print(p.unquote(re.search(' result=.([^\\\"]*)', open('dom').read())[1]))\"")
}

#[test]
fn the_flame_graph_zooms_and_searches() {
    let sandbox = Sandbox::with_session(0.5);
    sandbox.lua("s:flamegraph('flame.svg')");
    let steps = "const before = width('third'); click(frame('third')); const zoomed = [width('third'), width('half')];
                 click(document.querySelector('.reset')); return [before, ...zoomed, width('third'), search('^desc')];";
    let total = sandbox.by("s:top()", "symbol", "total_pct");
    let seen = in_browser(&sandbox, "flame.svg", steps);
    let seen: Vec<_> = seen.split(',').collect();
    assert_near!(seen[0].parse().unwrap(), total["third"], 1.0);
    assert_eq!(seen[1..], ["100", "0", seen[0], &format!("Matched: {:.2}%", total["descend"])]);
    assert_eq!(
        sandbox.read("flame.svg").matches("://").count(),
        sandbox.read("flame.svg").matches("xmlns=").count()
    );
}

#[test]
fn the_call_graph_is_pruned_and_needs_no_graphviz() {
    let sandbox = Sandbox::with_session(0.5);
    sandbox.ok("PATH=$PWD/bin rprof-shell -e \"s:callgraph('g.png') s:callgraph('g.svg') s:callgraph('g.dot') s:callgraph('big.dot', {node_pct = 40})\" s");
    let share = sandbox.by("s:top()", "symbol", "total_pct")["half"];
    assert_has!(
        sandbox.ok("dot -Tplain g.dot"),
        &format!("half\\napp\\ntotal {share:.2}%"),
        &format!("\" {share:.2}%\""),
        "fifth"
    );
    assert!(sandbox.read("big.dot").contains("half") && !sandbox.read("big.dot").contains("third"));
    assert_has!(sandbox.read("g.svg"), ">half<", &format!(">{share:.2}%<"));
    let png = std::fs::read(sandbox.path("g.png")).unwrap();
    assert!(png.starts_with(b"\x89PNG") && png.len() > 20_000);
    assert_has!(sandbox.lua_error("s:callgraph('g.pdf')"), "unknown picture format 'pdf'");
}

#[test]
fn callgrind_annotate_reads_back_the_same_weights_and_lines() {
    let sandbox = Sandbox::with_session(0.5);
    sandbox.ok("rprof-shell export s app.callgrind");
    for (flag, column) in [("no", "self"), ("yes", "total")] {
        let listing = sandbox.ok(&format!(
            "callgrind_annotate --inclusive={flag} --threshold=100 --auto=no app.callgrind | tr -d ,"
        ));
        let ours = sandbox.by("s:top():filter('module = ?', 'app')", "symbol", column);
        for function in
            ["half", "third", "fifth", "descend"].into_iter().filter(|function| ours[function] > 0.0)
        {
            let line =
                listing.lines().find(|line| line.contains(&format!("split.c:{function} "))).expect(&listing);
            assert_eq!(
                line.split_whitespace().next().unwrap().parse::<f64>().unwrap(),
                ours[function],
                "{line}"
            );
        }
    }
    let source = sandbox.ok("callgrind_annotate --auto=yes app.callgrind");
    assert!(source.lines().any(|line| line.contains("KEEP void half") && line.contains("%)")), "{source}");
}

#[test]
fn hostile_names_stay_text_everywhere() {
    let sandbox = Sandbox::new();
    sandbox.compile("names.cpp", "app", "");
    for (old, new) in ["a", "b", "c", "d"].into_iter().zip(HOSTILE) {
        sandbox.ok(&format!("objcopy --redefine-sym 'rename_{old}={new}' app"));
    }
    sandbox.record("./app");
    sandbox.lua("s:flamegraph('f.svg') s:callgraph('g.svg') s:callgraph('g.dot') s:callgraph('g.png') s:export('callgrind.out') s:top():write('top.csv')");
    let in_flame_graph = in_browser(
        &sandbox,
        "f.svg",
        "return [...document.querySelectorAll('title')].map((title) => title.textContent) + document.querySelectorAll('img').length",
    );
    let texts = |svg: &str| {
        sandbox.ok(&format!("{svg} | python3 -c 'import sys, xml.etree.ElementTree as x; print(*x.parse(sys.stdin).getroot().itertext(), sep=\"\\n\")'"))
    };
    let (drawn, by_graphviz, callgrind) =
        (texts("cat g.svg"), texts("dot -Tsvg g.dot"), sandbox.ok("callgrind_annotate callgrind.out"));
    let cells = sandbox.ok(
        "python3 -c 'import csv; print(*(row[0] for row in csv.reader(open(\"top.csv\"))), sep=\"\\n\")'",
    );
    for name in HOSTILE {
        assert_eq!(sandbox.lua(&format!("#s:top():filter('symbol = ?', [==[{name}]==])")), "1");
        [&in_flame_graph, &drawn, &callgrind, &cells].into_iter().for_each(|text| assert_has!(text, name));
        assert_has!(by_graphviz, &name[..name.len().min(9)]);
    }
    assert!(in_flame_graph.ends_with('0') && cells.lines().any(|cell| cell == "'=cmd()"));
}
