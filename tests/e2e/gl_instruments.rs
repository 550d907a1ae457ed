//! The GL layer, on Mesa. The right values are counted by hand from the workloads, or are those of
//! Mesa's own HUD.

use crate::sandbox::Sandbox;

fn commands() -> Sandbox {
    Sandbox::with_sdk("commands.c", "rprof rprof-gl", "-lGL -lX11")
}

/// The same, with a library between it and Mesa.
fn commands_on(driver: &str) -> Sandbox {
    let sandbox = commands();
    sandbox.compile(driver, "libdriver.so", "-shared -fPIC");
    let flags = "-Isdk/include -DRPROF_DISABLE -Wl,--no-as-needed $PWD/libdriver.so -lGL -lX11";
    sandbox.compile("commands.c", "app", flags);
    sandbox
}

/// The distinct values that an instrument has in the frames after the first.
#[track_caller]
fn values(sandbox: &Sandbox, name: &str) -> String {
    sandbox.sql(&format!("select distinct cast(value as bigint) as v from counters where name = 'gl.{name}' and frame > 0 order by v"))
}

#[track_caller]
fn assert_frame(sandbox: &Sandbox, frame: usize, expected: &[(&str, f64)]) {
    let found =
        sandbox.by(&format!("s.counters:filter('frame = {frame} and value is not null')"), "name", "value");
    for (name, value) in expected {
        assert_eq!(found.0.get(&format!("gl.{name}")), Some(value), "{name}");
    }
}

#[test]
fn glxgears_has_the_drivers_counts_and_those_of_its_display_lists() {
    let sandbox = Sandbox::new();
    sandbox.record("--gl --duration 1.5 glxgears");
    let names = ["vertices", "primitives", "api_vertices", "api_primitives", "draw_calls", "viewport_pixels"];
    assert_eq!(names.map(|name| values(&sandbox, name)), ["1076", "443", "1064", "440", "18", "90000"]);
    assert_eq!(
        sandbox.sql("select count(value), count(*) > 5 from counters where name = 'gl.face_culled'"),
        "0,true"
    );
    assert_eq!(
        sandbox.sql(
            "select sum(gpu_duration) / sum(duration * 1.0) between 0.05 and 1 from frames where frame > 0"
        ),
        "true"
    );
    assert_has!(sandbox.ok("rprof-shell report s"), "GL instruments", "1,076");
}

#[test]
fn glmark2_loads_gl_for_itself_and_is_counted_on_gl_and_gles() {
    let sandbox = Sandbox::new();
    sandbox.record("--gl glmark2 -s 64x64 -b build:duration=0.5");
    assert_eq!(["vertices", "primitives"].map(|name| values(&sandbox, name)), ["21516", "7172"]);
    sandbox.record("--gl glmark2-es2 -s 64x64 -b build:duration=0.5");
    assert_eq!(values(&sandbox, "api_primitives"), "7172");
    assert_eq!(sandbox.sql("select count(value) from counters where name = 'gl.primitives'"), "0");
    assert!(sandbox.diagnostics()["gl-unmeasured"] > 0.0);
}

#[test]
fn every_scene_of_glmark2_still_validates() {
    let sandbox = Sandbox::new();
    let verdicts = |gl: bool| {
        sandbox.lua(&format!("rprof.record{{'glmark2', '--validate', gl = {gl} and {{calls = true}}, env = {{DISPLAY = rprof.display()}}, stdout = '{gl}'}}"));
        sandbox.ok(&format!("grep Validation {gl}"))
    };
    let under_layer = verdicts(true);
    assert!(under_layer.matches("Success").count() > 20 && !under_layer.contains("Failure"));
    assert_eq!(under_layer, verdicts(false));
}

#[test]
fn a_programs_own_query_is_unharmed_and_added_live_and_in_a_replay() {
    let sandbox = Sandbox::with_trace("stall");
    sandbox.ok("OWN_QUERY=1 rprof-shell record -o s --gl-calls ./app");
    assert_eq!(
        sandbox.sql("select count(*), min(value), max(value) from counters where name = 'gl.samples_passed'"),
        "40,65536.0,65536.0"
    );
    let slowest = "select frame, name from (select * from gl_calls where frame > 0 order by duration desc limit 2) t order by frame";
    assert_eq!(sandbox.sql(slowest), "20,glGetQueryObjectuiv 30,glGetQueryObjectuiv");
    assert_eq!(sandbox.sql("select min(calls), count(*), min(unattributed) >= 0 from frames"), "10,40,true");
    for flags in ["", "--no-samples"] {
        sandbox
            .ok(&format!("rm -r s; rprof-shell replay --gl --no-gpu --frames 29-31 {flags} -o s app.trace"));
        assert_eq!(values(&sandbox, "samples_passed"), "65536");
        assert_eq!(
            sandbox.sql("select frame, value from counters where name = 'gl.bytes_read'"),
            "29,16384.0 30,278528.0 31,16384.0"
        );
    }
}

#[test]
fn each_command_and_byte_is_counted() {
    let sandbox = commands();
    sandbox.record("--gl ./app everything");
    let once = [
        "draw_calls",
        "draw_pixels",
        "read_pixels",
        "copy_pixels",
        "make_current",
        "tex_images",
        "tex_sub_images",
        "copy_tex_images",
        "copy_tex_sub_images",
        "get_tex_images",
    ];
    assert_frame(&sandbox, 3, &once.map(|name| (name, 1.0)));
    assert_frame(
        &sandbox,
        3,
        &[
            ("bitmaps", 2.0),
            ("texture_binds", 2.0),
            ("matrix_operations", 4.0),
            ("texture_bytes", 1024.0 + 32.0),
            ("bytes_sent", 1024.0 + 32.0 + 64.0 + 8.0 + 24.0),
            ("bytes_read", 768.0 + 256.0),
            ("texture_memory_start", 3072.0),
            ("texture_memory_min", 3072.0),
            ("texture_memory_max", 4096.0 + 4.0 * (16.0 + 4.0 + 1.0)),
            ("texture_memory_end", 4096.0),
        ],
    );
    // The swaps divide the counters of a program that marks no frames.
    assert_eq!(sandbox.sql("select count(*), count(distinct frame), sum(abs(value - frame)) from counters where name = 'turns'"), "6,6,0.0");
}

#[test]
fn indices_in_a_buffer_are_sent_once_and_restarted_strips_are_not_guessed() {
    let sandbox = commands();
    sandbox.record("--gl ./app strips");
    assert_frame(&sandbox, 3, &[("bytes_sent", 7.0), ("api_primitives", 5.0)]);
    let restarted = "select count(value) from counters where frame = 2 and name = 'gl.api_primitives'";
    assert_eq!(sandbox.sql(restarted), "0");
}

#[test]
fn generated_levels_are_those_that_mesa_has_and_the_viewport_is_followed() {
    let sandbox = commands();
    sandbox.record("--gl ./app state");
    let texels =
        sandbox.sql("select cast(value as bigint) from counters where name = 'texels' and frame = 1");
    assert_eq!([texels, values(&sandbox, "texture_memory_max")], ["309", "309"]);
    let areas = "select cast(value as bigint) from counters where name = 'gl.viewport_pixels' order by frame";
    assert_eq!(sandbox.sql(areas), "4096 4096 4 9 16 16");
}

#[test]
fn a_counter_of_no_bits_and_the_time_of_a_broken_clock_are_null() {
    let sandbox = commands_on("vague_driver.c");
    sandbox.record("--gl ./app depth");
    let counted =
        |name| sandbox.sql(&format!("select count(value) > 0 from counters where name = 'gl.{name}'"));
    assert_eq!(["fragments", "depth_complexity", "vertices"].map(counted), ["false", "false", "true"]);
    sandbox.record("--gl ./app disjoint");
    let timed =
        "select count(*) > 0, count(case when frame in (1, 4) then 1 end) from frames where gpu_duration > 0";
    assert_eq!(sandbox.sql(timed), "true,0");
}

#[test]
fn shared_and_nested_lists_count_at_each_call_and_a_loader_counts_in_its_frame() {
    let sandbox = commands();
    sandbox.record("--gl ./app lists");
    assert_frame(&sandbox, 0, &[("draw_calls", 0.0)]);
    assert_frame(&sandbox, 1, &[("draw_calls", 0.0), ("texture_binds", 0.0), ("texture_bytes", 256.0)]);
    assert_frame(
        &sandbox,
        2,
        &[("draw_calls", 5.0), ("texture_binds", 5.0), ("primitives", 5.0), ("bytes_sent", 0.0)],
    );
    assert_eq!(sandbox.sql("select context from counters where name = 'gl.tex_images' and value > 0"), "gl2");
}

#[test]
fn queries_names_and_errors_look_to_the_program_as_they_would_alone() {
    let sandbox = commands();
    sandbox.record("--gl ./app queries");
    let passed = "select coalesce(value / 4096, -1) from counters where name = 'gl.samples_passed'";
    assert_eq!(sandbox.sql(passed), "4.0 4.0 4.0 4.0 -1.0 4.0");
}

#[test]
fn a_driver_that_answers_late_is_never_waited_for_and_a_crash_keeps_the_rest() {
    let sandbox = commands_on("late_driver.c");
    sandbox.fails(134, "rprof-shell record -o s --gl ./app crash");
    let of = |name| {
        sandbox.sql(&format!(
            "select coalesce(cast(value as bigint), -1) from counters where name = 'gl.{name}' order by frame"
        ))
    };
    assert_eq!(of("samples_passed"), "8192 8192 8192 8192 -1 -1");
    assert_eq!(of("draw_calls"), "3 3 3 3 3 3");
    assert_eq!([values(&sandbox, "evictions"), values(&sandbox, "evicted_bytes")], ["3", "15360"]);
    assert_eq!(
        sandbox
            .sql("select min(value) >= 3, max(value) < 3.3 from counters where name = 'gl.depth_complexity'"),
        "true,true"
    );
    assert_eq!(sandbox.diagnostics()["gl-unmeasured"], 2.0);
}

#[test]
fn a_program_with_no_swap_is_counted_through_egl() {
    let sandbox = Sandbox::new();
    sandbox.compile("surfaceless.c", "app", "");
    sandbox.record("--gl ./app");
    assert_eq!(
        sandbox.sql("select sum(value), count(frame) from counters where name = 'gl.api_primitives'"),
        "12.0,0"
    );
    assert_has!(sandbox.ok("rprof-shell record --gl true 2>&1"), "saw no context");
    assert_has!(sandbox.fails(1, "rprof-shell record --gl -p $$"), "already running");
}

#[test]
fn a_program_reads_its_own_instruments() {
    let sandbox = commands();
    assert_eq!(
        sandbox.number("rprof.spawn{'./app', 'control', env = {DISPLAY = rprof.display()}}:wait()"),
        0.0
    );
    sandbox.record("--gl ./app control");
    let marked = "select marker, sum(value) from counters where name = 'gl.draw_calls' and marker in ('8', '9') group by marker order by marker";
    assert_eq!(sandbox.sql(marked), "8,1.0 9,0.0");
}

#[test]
fn the_example_changes_its_detail_to_hold_its_frame_rate() {
    let sandbox = commands();
    sandbox.compile(
        "../../examples/level_of_detail.c",
        "app",
        "-Isdk/include -Lsdk/lib -Wl,-rpath,$PWD/sdk/lib -lrprof -lrprof-gl -lGL -lX11 -lm",
    );
    sandbox.record("--gl ./app 10 8");
    let of = |from: f64| {
        let stretch = format!(
            "local t = s:within(rprof.dataframe{{{{time = s.info.start + {from}e9 // 1, duration = 2e9 // 1}}}})"
        );
        [
            format!("{stretch} return t:frame_stats()[1].p50 / 1e6"),
            format!("{stretch} return t:counter_stats():filter([[name = 'segments']])[1].per_frame"),
        ]
        .map(|code| sandbox.number(&code))
    };
    let (one_torus, four) = (of(2.0), of(6.0));
    // With fixed detail, the two would differ four times over.
    assert_near!(one_torus[0], 100.0, 50.0);
    assert_near!(four[0], 100.0, 50.0);
    assert!(one_torus[1] > 30.0 && four[1] > 15.0, "{one_torus:?} {four:?}");
}

#[test]
fn a_script_enables_snapshots_polls_and_learns_of_overflow() {
    let sandbox = Sandbox::new();
    sandbox.lua(
        "local recording = rprof.start{'glxgears', gl = {instruments = 'primitives'}, buffer = 2, out = 'saved'}
         local function measure(marker)
           repeat rprof.sleep(0.1) recording:snapshot(marker) m = recording:poll(30) until m.frames > 2
           return m
         end
         assert(select(2, recording:poll()) == 'none')
         measure('warm')
         local first = measure(1)
         assert(first.marker == 1 and first.values['gl.primitives'] % 443 == 0 and not first.values['gl.vertices'])
         recording:disable() recording:enable('gl.vertices') measure('change')
         local second = measure('second')
         assert(second.values['gl.vertices'] % 1076 == 0 and not second.values['gl.primitives'])
         for marker = 7, 9 do recording:snapshot(marker) end
         assert(select(2, recording:poll()) == 'overflow')
         assert(recording:poll(30).marker == 7 and recording:poll(30).marker == 8 and not recording:poll())
         recording:pause()
         local paused = rprof.now()
         rprof.sleep(0.3)
         local s = recording:stop()
         assert(#s.frames:filter('time > ?', paused) == 0)
         assert(#s.counters:filter([[marker = 'second' and value = 1076]]) >= second.frames - 1)",
    );
    assert_has!(
        sandbox.lua_error("rprof.record{'true', gl = {instruments = 'gl.vertexes'}}"),
        "did you mean 'gl.vertices'"
    );
    assert_has!(sandbox.lua_error("rprof.record{'true', gl = {call = true}}"), "did you mean 'calls'");
}

#[test]
fn each_instrument_has_its_source_or_a_reason_and_hacks_makes_one_table() {
    let sandbox = Sandbox::new();
    for row in sandbox.rows("rprof.instruments()") {
        assert!(row[if row["available"] == true { "source" } else { "reason" }].is_string(), "{row}");
        assert!(row["name"] != "gl.vertices" || row["available"] == true);
    }
    assert_has!(sandbox.ok("rprof-shell hacks --warmup 0 --duration 2 --limit 1"), "antinspect", "15,612");
    sandbox.ok("rprof-shell hacks --warmup 0 --duration 1.5 --out out glxgears false");
    assert_has!(sandbox.read("out/hacks.csv"), ",18.0,1076.0,443.0,", "false,,", "status 1");
}
