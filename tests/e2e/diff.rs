//! `rprof.diff`, on a program whose shares are known.

use crate::sandbox::Sandbox;

#[test]
fn the_basis_suits_the_sides_and_is_printed() {
    let sandbox = Sandbox::with_session(1.0);
    let total = "rprof.diff(s:ignore('^half$'), s)";
    assert_has!(sandbox.lua(total), "total cpu-clock");
    let half = &sandbox.rows(total)[0];
    let figure = |name: &str| half[name].as_f64().unwrap();
    assert_eq!((half["symbol"].as_str(), figure("base")), (Some("half"), 0.0));
    assert_eq!(figure("delta").round(), (sandbox.seconds("s:top()")["half"] * 1e9).round());
    // n samples of a millisecond each have a standard error of √n ms.
    assert_near!((figure("high") - figure("low")) / 2e6, 1.96 * (figure("new") / 1e6).sqrt(), 1.0);

    let shares = sandbox.by("rprof.diff(s:ignore('^half$'), s, {basis = 'share'})", "symbol", "delta");
    assert_near!(shares["third"], 30.0 - 60.0, 4.0);
    let slices = "local early = rprof.dataframe{time = {s.info.start}, duration = {s.info.duration // 4}}
                  local d = rprof.diff(s:within(early), s:outside(early), {by = 'process'})";
    assert_has!(sandbox.lua(&format!("{slices} print(d)")), "cpu-clock per second");
    let per_second = sandbox.number(&format!("{slices} print(d[1].base * (s.info.duration // 4) / 1e9 - s:within(early):top{{by = 'process'}}[1].self)"));
    assert_near!(per_second, 0.0, 10.0);

    assert_has!(sandbox.lua_error("rprof.diff(s, s, {basis = 'frame'})"), "no timed frames");
    assert_has!(sandbox.lua_error("s:top():flamegraph('a.svg')"), "not a diff");
}

#[test]
fn the_flame_graph_is_red_only_where_weight_has_grown() {
    let sandbox = Sandbox::with_session(0.3);
    sandbox.lua("rprof.diff(s:ignore('^half$'), s:ignore('^fifth$')):flamegraph('d.svg')");
    let picture = sandbox.read("d.svg");
    let colour = |name: &str| {
        picture
            .split(&format!("<title>{name}\n"))
            .nth(1)
            .unwrap()
            .split("fill=\"")
            .nth(1)
            .unwrap()
            .split('"')
            .next()
            .unwrap()
    };
    assert_eq!([colour("half"), colour("third")], ["hsl(4,85%,66%)", "hsl(215,85%,94%)"]);
}

#[test]
fn frames_of_two_windows_are_not_added_together() {
    let sandbox = Sandbox::new();
    sandbox.compile("windows.c", "app", "-lGL -lX11");
    sandbox.lua("rprof.replay(rprof.trace{'./app'}, {out = 's', gpu = false})");
    let untimed =
        "#s.gl_calls:filter([[name like 'gl%' and name != 'glXChooseVisual' and duration is null]])";
    assert_eq!(sandbox.lua(&format!("#s:frame_stats(), #s.frames, {untimed}")), "2\t200\t0");
    assert_has!(sandbox.lua("rprof.diff(s, s)"), "total cpu-clock");
    let one = "local one = s:within(s.frames:filter('surface = ?', s.frames[1].surface))";
    assert_has!(sandbox.lua(&format!("{one} print(rprof.diff(one, one))")), "per frame, over 99 frames");
}
