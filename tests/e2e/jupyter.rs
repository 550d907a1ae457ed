//! The Jupyter kernel, through real clients.

use crate::sandbox::{Sandbox, wait_until};

#[test]
fn it_speaks_the_protocol_and_shows_rich_output() {
    let sandbox = Sandbox::with_session(0.2);
    assert_has!(sandbox.ok("rprof-shell kernel install"), ".local/share/jupyter/kernels/rprof-shell");
    sandbox.ok("python3 $CHECKOUT/tests/clients/kernel.py");
    wait_until("no kernel is left", || sandbox.processes().is_empty());
    let steps = "const frame = page.frameLocator('iframe'); await frame.locator('.search').fill('^half');
                 return frame.locator('.matched').textContent();";
    assert_has!(sandbox.on_page("flames.html", steps).to_string(), "Matched: ");
    assert_has!(sandbox.fails(1, "echo {} > c.json; rprof-shell kernel run c.json"), "c.json");
}
