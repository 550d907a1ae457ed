//! Reports and other pages, clicked through in a real browser.

use crate::pictures::HOSTILE;
use crate::sandbox::Sandbox;
use serde_json::json;

#[test]
fn the_report_leads_with_findings_and_its_parts_work() {
    let sandbox = Sandbox::with_sdk("timed.c", "rprof", "");
    sandbox.record("--wall ./app frames 60");
    assert_eq!(sandbox.ok("rprof-shell report s --out r.html"), "");
    let seen = sandbox.on_page(
        "r.html",
        r#"const table = page.locator('h2:text-is("Slowest frames") + .table');
        const column = () => table.locator('td:first-child').allTextContents().then((cells) => cells.map(Number));
        await table.locator('th').first().click();
        const down = await column();
        await table.locator('th').first().click();
        const up = await column();

        const flames = page.locator('.flames').first();
        const width = async (name) => (await flames.locator('.frames g', { hasText: name }).first().locator('rect').boundingBox()).width;
        const before = await width('lay_out');
        await flames.locator('.frames g', { hasText: 'lay_out' }).first().click();
        const zoomed = [before < await width('all'), Math.abs(await width('lay_out') - await width('all')) < 2];

        const graph = page.locator('.graph > svg');
        const view = async () => (await graph.getAttribute('viewBox')).split(' ').map(Number);
        const whole = await view();
        await graph.click();
        await page.mouse.wheel(0, -100);
        await page.waitForFunction((width) => document.querySelector('.graph > svg').viewBox.baseVal.width < width, whole[2]);
        const near = await view();
        const { x, y } = await graph.boundingBox();
        await page.mouse.move(x + 200, y + 100); await page.mouse.down(); await page.mouse.move(x + 100, y + 100); await page.mouse.up();
        const moved = await view();
        await page.getByText('Fit').click();
        return {
          headings: await page.locator('h2').allTextContents(), first: await page.locator('li').first().textContent(),
          works: [up.every((n, i) => !i || n > up[i - 1]), String(down) === String(up.reverse()), ...zoomed, moved[0] > near[0], String(await view()) === String(whole)],
        };"#,
    );
    assert_eq!(seen["works"], json!([true; 6].to_vec()));
    assert!(
        seen["headings"]
            .to_string()
            .starts_with(r#"["Findings","Frame times","Timeline","Flame graph","Waits","Call graph""#)
    );
    assert_has!(seen["first"].to_string(), "of 59 frames took over twice the median", "dearest timer");
}

#[test]
fn hostile_names_stay_text_in_every_page() {
    let sandbox = Sandbox::new();
    let names = [&HOSTILE[..2], &["\"a\\b\" &lt", "![x](http://localhost/x) `a`"]].concat();
    let event = |(at, name): (usize, &&str)| json!({"ph": "X", "name": name, "ts": at * 10, "dur": 9, "pid": 1, "tid": 1});
    sandbox.write("spans.json", json!(names.iter().enumerate().map(event).collect::<Vec<_>>()).to_string());
    for (file, weight) in [("a.folded", 10), ("b.folded", 20)] {
        sandbox.write(file, names.iter().map(|name| format!("main;{name} {weight}\n")).collect::<String>());
    }
    sandbox.write(
        "n.md",
        "```lua\ns = rprof.open('a.folded')\nprint(s:top()[2].symbol, '</pre><script>alert(1)</script>')\nprint(s:top():plot(), s:callgraph())\n\
         print(rprof.open('spans.json'):timeline())\nerror(s:top():column('symbol')[2])\n```\n",
    );
    sandbox.ok("rprof-shell report a.folded -o report.html; rprof-shell diff a.folded b.folded -o diff.html
                rprof-shell report a.folded -o report.md; ! rprof-shell n.md --out notebook.html; rprof-shell report.md --out markdown.html");
    for file in ["report.html", "diff.html", "notebook.html", "markdown.html"] {
        let steps = "return [await page.locator('main').textContent(), await page.locator('script, img:not([src^=\"data:\"])').count()];";
        let seen = sandbox.on_page(file, steps);
        names.iter().for_each(|name| assert_has!(seen[0].as_str().unwrap(), name));
        assert_eq!(seen[1], 1, "{file}");
    }
}
