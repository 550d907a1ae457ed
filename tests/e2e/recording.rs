//! What is sampled: commands, running processes and the whole system.

use crate::sandbox::{Sandbox, is_root, wait_until};

#[test]
fn split_is_50_30_20_with_whole_stacks_and_no_frame_pointers() {
    let sandbox = Sandbox::new();
    sandbox.compile("split.c", "app", "");
    sandbox.record("./app 1.5 2");
    let total = sandbox.by("s:top()", "symbol", "total_pct");
    let own = sandbox.by("s:top()", "symbol", "self_pct");
    for (function, share) in [("half", 50.0), ("third", 30.0), ("fifth", 20.0)] {
        assert_near!(own[function], share, 2.0);
    }
    assert_near!(total["descend"], 20.0, 2.0);
    assert!(own["descend"] < 0.2 && total["worker"] > 99.0);
    assert!(sandbox.share(|stack| stack.starts_with("_start ") || stack.starts_with("clone")) >= 99.0);
    assert_near!(
        sandbox.share(|stack| stack.contains(&format!("round_of_work {}fifth", "descend ".repeat(40)))),
        20.0,
        2.0
    );
    let threads = sandbox.by("s:top{by = 'thread'}", "thread", "self");
    assert_near!(threads["a worker (1)"] / 1e9, 1.5, 0.15);
    assert_near!(threads["app"] / 1e9, 1.5, 0.15);
}

#[test]
fn fixed_work_agrees_with_perf_on_its_ten_hottest_symbols() {
    require!(is_root(), "root");
    let sandbox = Sandbox::new();
    sandbox.compile("fixed_work.cpp", "work", "");
    // Both watch the same run, at rates that do not fall in step.
    sandbox.record("-F 3001 -- perf record -q -N -e cpu-clock -F 2503 -o perf.data ./work 3000 1");
    let samples = sandbox.number("#s:filter('process = ?', 'work').samples");
    let report = sandbox
        .ok("perf report --stdio --no-demangle --comm work --sort dso,sym -t '|' | grep -v '^#' | c++filt");
    let hottest = report.lines().filter_map(|line| {
        let [share, module, symbol] =
            line.splitn(3, '|').map(str::trim).collect::<Vec<_>>().try_into().ok()?;
        Some((share.strip_suffix('%')?.parse::<f64>().ok()?, module, &symbol[4..]))
    });
    let hottest: Vec<_> = hottest.filter(|(.., symbol)| !symbol.starts_with("0x")).take(10).collect();
    assert_eq!(hottest.len(), 10);
    let ours = sandbox.rows("s:filter('process = ?', 'work'):top():head(25)");
    // Demanglers differ in spacing and return types, and the tools in their choice among aliases.
    let bare = |name: &str| {
        let mut depth = 0;
        let outside = name.chars().filter(|&c| {
            depth += i32::from(c == '<') - i32::from(c == '>');
            depth == 0 && c != '>'
        });
        let outside: String = outside.take_while(|&c| c != '(' && c != '@').collect();
        let last = outside.rsplit([' ', ':']).next().unwrap().trim_start_matches('_').to_string();
        last.replace("GI___", "").replace("cfree", "free").replace("memmove", "memcpy")
    };
    for (share, module, symbol) in hottest {
        let same = ours
            .iter()
            .filter(|row| row["module"] == module && bare(row["symbol"].as_str().unwrap()) == bare(symbol));
        let gaps: Vec<f64> = same.map(|row| (row["self_pct"].as_f64().unwrap() - share).abs()).collect();
        // Five standard errors of the difference between two counts of about so many samples.
        let allowed = 5.0 * (2.0 * share * (100.0 - share) / samples).sqrt();
        assert!(
            gaps.iter().any(|gap| *gap < allowed),
            "perf has {share}% in {symbol}; we differ by {gaps:?}"
        );
    }
}

#[test]
fn forks_execs_and_scripts_are_sampled_under_their_own_names() {
    let sandbox = Sandbox::new();
    sandbox.compile("processes.c", "parent", "");
    sandbox.compile("split.c", "app", "");
    sandbox.record("sh -c 'cp app copy; ./copy 0.4 & ./parent fork ./app 0.4; wait'");
    let seconds = sandbox.by(
        "s:top{by = {'process', 'symbol'}}:select[[process || ' ' || module || ' ' || symbol as name, total / 1e9 as seconds]]",
        "name",
        "seconds",
    );
    for name in ["parent parent in_parent", "forked parent in_child", "app app half", "copy copy half"] {
        assert_near!(seconds[name], 0.2, 0.04);
    }
}

#[test]
fn a_thread_name_stays_text() {
    let sandbox = Sandbox::new();
    sandbox.compile("processes.c", "app", "");
    sandbox.record("./app name");
    assert!(sandbox.by("s:top{by = 'thread'}", "thread", "self_pct")["a) (b \u{fffd}\n\x1b[2J"] > 90.0);
    assert_has!(
        sandbox.ok("rprof-shell report s; rprof-shell -e 's.threads' s"),
        "a) (b \u{fffd}\\n\\u{1b}[2J"
    );
}

#[test]
fn attaching_misses_no_thread_and_counts_none_twice() {
    require!(is_root(), "root");
    let sandbox = Sandbox::new();
    sandbox.compile("processes.c", "app", "");
    let app = sandbox.start("./app relay");
    wait_until("its threads exist", || {
        std::fs::read_dir(format!("/proc/{}/task", app.pid())).unwrap().count() > 300
    });
    // The kernel's own account of the process, over the same time.
    let ratio = sandbox.ok(&format!(
        r#"ulimit -Sn 256; rprof-shell -e '
        local function used()
          local fields = {{}}
          for word in io.open("/proc/{0}/stat"):read("a"):gmatch("%S+") do fields[#fields + 1] = word end
          return (fields[14] + fields[15]) * 1e7, rprof.now()
        end
        local recording = rprof.start{{pid = {0}, out = "s"}}
        local before, start = used()
        rprof.sleep(1.5)
        local after, stop = used()
        recording:stop():within(rprof.dataframe{{time = {{start}}, duration = {{stop - start}}}}):top{{by = "pid"}}[1].self / (after - before)'"#,
        app.pid()
    ));
    assert_near!(ratio.parse().unwrap(), 1.0, 0.15);
    assert!(sandbox.by("s:top()", "symbol", "total_pct")["relay"] > 90.0);
}

#[test]
fn attaching_ends_when_the_process_does() {
    require!(is_root(), "root");
    let sandbox = Sandbox::new();
    sandbox.compile("split.c", "app", "");
    let app = sandbox.start("./app 1");
    sandbox.record(&format!("-p {}", app.pid()));
    assert_eq!(sandbox.lua("s.info.ended, s:top()[1].symbol"), "exit\thalf");
}

#[test]
fn the_whole_system_names_earlier_processes_and_leaves_out_idle_time() {
    require!(is_root(), "root");
    let sandbox = Sandbox::new();
    sandbox.compile("split.c", "app", "");
    let app = sandbox.start("./app 2");
    wait_until("it runs", || sandbox.processes().contains(&"app".into()));
    std::fs::remove_file(sandbox.path("app")).unwrap();
    sandbox.record("-a --duration 1");
    let ours = format!("s:filter('pid = ?', {})", app.pid());
    assert!(sandbox.by(&format!("{ours}:top()"), "symbol", "total_pct")["round_of_work"] > 99.0);
    assert_eq!(
        sandbox.lua(&format!(
            "{ours}.samples[1].process, #s.samples:filter[[pid = 0 or thread like 'swapper%']]"
        )),
        "app\t0"
    );
    let busy = sandbox
        .number("100 * s:top{by = 'pid'}:agg'sum(self) as busy'[1].busy / s.info.duration / s.info.cpus");
    assert_near!(busy + sandbox.number("s.info.idle_pct"), 100.0, 15.0);
    assert_has!(sandbox.ok("rprof-shell report s | head"), "Idle");
}

#[test]
fn kernel_frames_sit_on_the_user_stack() {
    require!(is_root(), "root");
    let sandbox = Sandbox::new();
    // The second run reads the kernel's symbols from the cache.
    for _ in 0..2 {
        sandbox.record("dd if=/dev/urandom of=/dev/null bs=1M count=150");
        assert!(
            sandbox.share(|stack| stack.contains("__libc_start_main") && stack.contains("vfs_read")) > 80.0
        );
        assert_eq!(sandbox.lua("s:top()[1].module, #s.locations:filter('address < 0')"), "[kernel]\t0");
    }
}

#[test]
fn delay_and_duration_bound_the_samples_and_stop_the_command() {
    let sandbox = Sandbox::new();
    sandbox.compile("split.c", "app", "");
    let late = sandbox.number("t = rprof.now(); rprof.record{'./app', 60, delay = 0.5, duration = 0.5, out = 's'}.samples[1].time - t");
    assert!(late >= 5e8);
    assert_near!(sandbox.number("s.samples:agg'max(time) - min(time) as span'[1].span / 1e9"), 0.5, 0.15);
    assert_eq!(sandbox.lua("s.info.ended, s.info.exit_status"), "duration\tnil");
    assert!(sandbox.processes().is_empty());
}

#[test]
fn nothing_is_sampled_during_a_pause() {
    let sandbox = Sandbox::new();
    sandbox.compile("split.c", "app", "");
    let counts = sandbox.lua(
        "t0 = rprof.now() r = rprof.start{'./app', 60}
         rprof.sleep(0.3) r:pause() t = rprof.now() rprof.sleep(0.4)
         pause = rprof.dataframe{time = {t}, duration = {rprof.now() - t}}
         r:resume() rprof.sleep(0.3) s = r:stop()
         #s:within(pause).samples, #s.samples:filter('time < ?', t) > 0, #s.samples:filter('time > ?', t) > 0, s.info.duration < rprof.now() - t0 - 4e8",
    );
    assert_eq!(counts, "0\ttrue\ttrue\ttrue");
}

#[test]
fn the_rate_changes_the_count_and_not_the_weight() {
    require!(is_root(), "root");
    let sandbox = Sandbox::new();
    sandbox.compile("split.c", "app", "");
    for (rate, samples) in [("-F 200", 100.0), ("-F 4000", 2000.0), ("-c 500000", 1000.0)] {
        sandbox.record(&format!("{rate} ./app 0.5"));
        assert_near!(sandbox.number("#s.samples"), samples, samples / 8.0);
        assert_near!(sandbox.number("s:top{by = 'pid'}[1].self / 1e9"), 0.5, 0.06);
    }
}

#[test]
fn depth_and_the_way_of_unwinding_shape_the_stacks() {
    let sandbox = Sandbox::new();
    sandbox.compile("split.c", "app", "-fno-omit-frame-pointer");
    sandbox.record("--depth 16 ./app 0.5");
    assert_near!(
        sandbox.share(|stack| stack == format!("[truncated] {}fifth", "descend ".repeat(15))),
        20.0,
        4.0
    );
    assert_eq!(sandbox.number("s:tree():agg'max(depth) as deepest'[1].deepest"), 16.0);
    sandbox.record("--call-graph fp ./app 0.5");
    assert_near!(sandbox.share(|stack| stack.contains("main worker round_of_work half")), 50.0, 4.0);
    sandbox.record("--call-graph none ./app 0.5");
    assert_near!(sandbox.share(|stack| stack == "half"), 50.0, 4.0);
}

#[test]
fn only_online_cpus_are_asked_for() {
    require!(is_root(), "root");
    let sandbox = Sandbox::new();
    sandbox.compile("split.c", "app", "");
    // The list has a gap where the other CPUs would be, as when they are offline.
    sandbox.ok(
        "cpu=$(($(nproc) - 1)); echo $cpu > online
         unshare -m sh -c \"mount --bind online /sys/devices/system/cpu/online; taskset -c $cpu rprof-shell record -o s ./app 0.3\"",
    );
    assert_eq!(sandbox.lua("s.info.cpus, s:top()[1].symbol"), "1\thalf");
}

#[test]
fn dropped_samples_are_counted() {
    require!(is_root(), "root");
    let sandbox = Sandbox::new();
    sandbox.compile("split.c", "app", "");
    // The command stops the shell, its keeper's parent, for as long as it runs.
    let said = sandbox.run(
        "rprof-shell record -o s bash -c 'sleep 0.2; shell=$(cut -d\" \" -f4 /proc/$PPID/stat); kill -STOP $shell; ./app 1; kill -CONT $shell' & wait -f $!",
    );
    let lost = sandbox.diagnostics()["lost-samples"];
    assert!(lost > 500.0);
    assert_near!(lost + sandbox.number("#s.samples"), 1000.0, 100.0);
    assert_has!(said.stderr, "samples were dropped");
    assert_has!(sandbox.ok("rprof-shell report s"), "samples were dropped");
}
