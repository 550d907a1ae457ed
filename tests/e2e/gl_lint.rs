//! The lint rules, on a program that breaks each a known number of times.

use crate::sandbox::Sandbox;

#[test]
fn each_rule_finds_its_calls_and_no_others() {
    let sandbox = Sandbox::with_trace("wasteful");
    let found = sandbox.rows("rprof.open('app.trace'):lint():sort('rule', 'name')");
    let found: Vec<_> = found
        .iter()
        .map(|row| {
            format!("{} {} {} {}", row["rule"], row["name"], row["count"], row["frame"]).replace('"', "")
        })
        .collect();
    let expected = [
        "finish glFinish 1 4",
        "late-shader glCompileShader 1 5",
        "readback glReadPixels 1 3",
        "rebind-mapped glBindBuffer 10 0",
        "redundant-bind glBindTexture 18 1",
        "redundant-state glEnable 9 1",
        "repeated-upload glBufferSubData 10 0",
        "whole-map glMapBuffer 10 0",
        "whole-map memcpy 10 0",
    ];
    assert_eq!(found, expected);
    assert_eq!(sandbox.number("#rprof.open('app.trace'):lint():filter('cost is not null')"), 0.0);
}

#[test]
fn the_users_rules_are_ranked_among_ours() {
    let sandbox = Sandbox::new();
    sandbox.write("calls.txt", "1 [5 usec] glFlush()\n2 [7 usec] glFinish()\n3 [9 usec] glClear(mask = 0)\n4 [1 usec] glFlush()\n5 [1 usec] glXSwapBuffers(dpy = 0x1)\n");
    let lint = |rules: &str| format!("rprof.open('calls.txt'):lint{{{rules}}}");
    let rules = r#"{name = "flush", remedy = "No.", calls = "name = 'glFlush'"},
                   {name = "dear", remedy = "No.", calls = function(s) return s.gl_calls:sort("-duration"):head(1) end}"#;
    let found = sandbox.lua(&format!("{}:select('rule, cost, calls'):print('csv')", lint(rules)));
    assert_eq!(found, "rule,cost,calls\ndear,9000,3\nfinish,7000,2\nflush,6000,1 4");
    assert_has!(
        sandbox.lua_error(&lint("{name = 'bad', remedy = '', calls = 'nmae = 1'}")),
        "rule 'bad'",
        "nmae"
    );
    assert_has!(
        sandbox.lua_error(&lint("{name = 'bad', remedy = '', calls = function(s) return s.frames end}")),
        "whole rows of gl_calls"
    );
}
