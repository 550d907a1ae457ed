//! The Jupyter kernel, through real clients.

use crate::sandbox::{Sandbox, wait_until};

#[test]
fn it_speaks_the_protocol_and_shows_rich_output() {
    let sandbox = Sandbox::with_session(0.2);
    assert_has!(sandbox.ok("rprof-shell kernel install"), ".local/share/jupyter/kernels/rprof-shell");
    sandbox.ok("python3 $CHECKOUT/tests/clients/kernel.py");
    wait_until("no kernel is left", || sandbox.processes().is_empty());
    // A notebook may give its output no room at first.
    let steps = "const frame = page.frameLocator('iframe');
                 await page.locator('iframe').evaluate((iframe) => { iframe.style.display = ''; });
                 await page.waitForTimeout(500);
                 await frame.locator('.search').fill('^half');
                 return [await frame.locator('.matched').textContent(), (await frame.locator('.frames rect').first().boundingBox()).width];";
    let seen = sandbox.on_page("flames.html", steps);
    assert_has!(seen[0].to_string(), "Matched: ");
    assert_near!(seen[1].as_f64().unwrap(), 1235.0, 25.0);
    assert_has!(sandbox.fails(1, "echo {} > c.json; rprof-shell kernel run c.json"), "c.json");
}
