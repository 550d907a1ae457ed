//! The glxgears recipe, with a real X server and Mesa.

use crate::sandbox::{Sandbox, is_root, wait_until};

fn assert_files_are_there(sandbox: &Sandbox) {
    assert_eq!(
        sandbox.ok("ls out | xargs"),
        "callgraph.dot callgraph.png callgrind.out flamegraph.svg report.txt session"
    );
    sandbox.ok("dot -Tplain out/callgraph.dot; callgrind_annotate --auto=no out/callgrind.out");
    assert_eq!(sandbox.processes(), [""; 0]);
}

#[test]
fn it_shows_glxgears_llvmpipe_the_x_server_and_the_kernel() {
    require!(is_root(), "root");
    let sandbox = Sandbox::new();
    assert_has!(
        sandbox.ok("rprof-shell $CHECKOUT/scripts/glxgears.lua --warmup 1 --duration 2 --out out"),
        "self_pct",
        "glxgears"
    );
    assert_files_are_there(&sandbox);
    let ours = "rprof.open('out'):filter('process in ?', {'glxgears', 'Xvfb'})";
    let threads = sandbox.by(&format!("{ours}:top{{by = 'thread'}}"), "thread", "self_pct");
    assert!(
        threads["glxgears"] > 1.0
            && threads["Xvfb"] > 0.5
            && threads.0.keys().any(|name| name.starts_with("llvmpipe-")),
        "{threads:?}"
    );
    assert!(sandbox.by(&format!("{ours}:top{{by = 'module'}}"), "module", "self_pct")["[kernel]"] > 1.0);
    assert!(sandbox.by(&format!("{ours}:top()"), "symbol", "total_pct")["[truncated]"] < 5.0);
    assert_has!(sandbox.fails(1, "rprof-shell glxgears --out out"), "already a session");
}

#[test]
fn it_takes_any_command_and_a_depth() {
    let sandbox = Sandbox::new();
    sandbox.compile("split.c", "app", "");
    assert_has!(sandbox.ok("rprof-shell glxgears --warmup 0 --depth 16 --out out -- ./app 1"), "half");
    assert_files_are_there(&sandbox);
    assert_eq!(sandbox.lua("rprof.open('out'):tree():agg'max(depth) as deepest'[1].deepest"), "16");
    assert_has!(sandbox.fails(1, "rprof-shell glxgears -- false"), "ended with status 1 during the warm-up");
    assert_has!(sandbox.fails(1, "rprof-shell glxgears -- no-such-program"), "command not found");
    assert_eq!(sandbox.processes(), [""; 0]);
}

#[test]
fn it_leaves_no_process_however_it_ends() {
    let sandbox = Sandbox::new();
    for signal in [libc::SIGINT, libc::SIGKILL] {
        sandbox.ok("rm -rf out");
        let recipe = sandbox.start("rprof-shell glxgears --warmup 0 --out out");
        sandbox.wait_for_journal("out/session", 5000);
        assert!(sandbox.processes().contains(&"Xvfb".into()));
        recipe.signal(signal);
        if recipe.finish().status == 130 {
            assert_files_are_there(&sandbox);
        }
        wait_until("its children are gone", || sandbox.processes().is_empty());
        assert_eq!(sandbox.path("out/report.txt").exists(), signal == libc::SIGINT);
    }
}
