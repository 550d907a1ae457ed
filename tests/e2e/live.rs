//! The live view, in a real terminal.

use crate::sandbox::{Sandbox, wait_until};
use crate::terminal::Terminal;

#[test]
fn it_shows_sorts_filters_pauses_resets_and_saves() {
    let sandbox = Sandbox::with_sdk("timed.c", "rprof", "");
    sandbox.write("run", "echo said by the program; exec ./app frames 100000");
    let terminal = Terminal::showing(&sandbox, "rprof-shell live -o s sh run", "Frame times");
    terminal.expect("spin");
    assert_has!(terminal.expect("│  Layout"), "│Mainloop", "rectangles", "fps");
    terminal.keys("Tab s");
    terminal.expect("┃Layout");
    terminal.keys("/ p a i n t Enter");
    terminal.expect("filter: paint");
    wait_until("only Painting is left", || !terminal.screen("").contains("Layout"));

    let frames = |screen: &str| -> u64 {
        let before = screen.split(" frames").next().unwrap();
        before.rsplit(' ').next().unwrap().replace(',', "").parse().unwrap_or(0)
    };
    wait_until("frames have added up", || frames(&terminal.screen("")) > 400);
    terminal.keys("p");
    terminal.expect("PAUSED");
    // The rest of that screen may still be on its way.
    std::thread::sleep(std::time::Duration::from_millis(300));
    let paused = terminal.screen("");
    std::thread::sleep(std::time::Duration::from_millis(600));
    assert_eq!(terminal.screen(""), paused);
    terminal.keys("r");
    wait_until("the figures start again", || (1..frames(&paused)).contains(&frames(&terminal.screen(""))));

    terminal.keys("q");
    assert_has!(terminal.expect("status 0"), "saved s", "said by the program");
    assert!(sandbox.number("#s.frames") > frames(&paused) as f64);
    assert_has!(sandbox.fails(1, "rprof-shell live ./app frames"), "needs a terminal");
}

#[test]
fn it_attaches_and_leaves_the_program_running() {
    let sandbox = Sandbox::with_sdk("timed.c", "rprof", "");
    let app = sandbox.start("./app frames 100000");
    let terminal = Terminal::showing(
        &sandbox,
        &format!("sleep 0.3; rprof-shell live -o s -p {}", app.pid()),
        "Painting",
    );
    terminal.keys("C-c");
    terminal.expect("status 0");
    assert!(sandbox.number("#s.spans") > 0.0 && sandbox.processes().contains(&"app".into()));
}

#[test]
fn a_terminal_that_hangs_up_ends_it_and_the_session_is_saved() {
    let sandbox = Sandbox::with_sdk("timed.c", "rprof", "");
    drop(Terminal::showing(&sandbox, "rprof-shell live -o s ./app frames 100000", "Painting"));
    wait_until("it has gone", || sandbox.processes().is_empty());
    assert_eq!(sandbox.lua("s.info.ended"), "stop");
}
