//! Floods, kills and damaged files. `RPROF_ROUNDS` has the random tests run longer.

use crate::sandbox::{Outcome, Sandbox, is_root, wait_until};

/// Four gigabytes of address space, and a minute.
const CAPPED: &str = "prlimit --as=4000000000 timeout -s KILL 60 rprof-shell";
const GETPPID: &str = "syscalls:sys_enter_getppid";

pub fn rounds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("RPROF_ROUNDS").map_or(usual, |rounds| rounds.parse().unwrap())
}

#[track_caller]
fn assert_survives(outcome: &Outcome, what: &str) {
    let is_clean =
        ["panicked", "has a fault", "memory allocation"].iter().all(|sign| !outcome.stderr.contains(sign));
    assert!(
        outcome.status <= 1 && outcome.status >= 0 && is_clean,
        "{what}: status {}\n{}",
        outcome.status,
        outcome.stderr
    );
}

/// Changes some bytes in a range: to small numbers, to extremes, or to anything.
fn damage(bytes: &mut [u8], range: std::ops::Range<usize>, random: &mut fastrand::Rng) {
    for _ in 0..1 << random.u32(0..7) {
        let (at, value) = (random.usize(range.clone()), [0, 1, 0x7f, 0xff, random.u8(..)][random.usize(..5)]);
        bytes[at..range.end.min(at + [1, 1, 4, 8][random.usize(..4)])].fill(value);
    }
}

#[test]
fn under_any_flood_the_samples_kept_and_lost_are_those_produced() {
    let sandbox = Sandbox::new();
    require!(sandbox.lua(&format!("#rprof.events():filter('event = ?', '{GETPPID}')")) == "1", "tracepoints");
    sandbox.compile("storm.c", "app", "");
    for job in ["calls 300000", "processes 1000", "threads 3000"] {
        let produced: f64 = sandbox
            .ok(&format!("rm -rf s; ulimit -n 256; {CAPPED} record -o s -e {GETPPID} ./app {job}"))
            .parse()
            .unwrap();
        assert_eq!(sandbox.number("#s.samples") + sandbox.diagnostics()["lost-samples"], produced, "{job}");
    }
}

#[test]
fn at_the_highest_rate_the_time_adds_up_or_the_loss_is_stated() {
    require!(is_root(), "root");
    let sandbox = Sandbox::new();
    sandbox.compile("split.c", "app", "");
    sandbox.ok(&format!("{CAPPED} record -o s -F max ./app 0.5 2"));
    let found = sandbox.diagnostics();
    let seconds = (sandbox.number("#s.samples") + found["lost-samples"]) / sandbox.number("s.info.freq");
    assert!(seconds < 1.15 && (seconds > 0.85 || found["throttled"] > 0.0), "{seconds} s, {found:?}");
}

#[test]
fn a_kill_at_any_moment_leaves_nothing_half_written_and_harms_nothing() {
    let sandbox = Sandbox::with_session(0.3);
    let (original, samples) = (sandbox.ok("cksum s/*"), sandbox.lua("#s.samples"));
    let jobs = [
        ("record -q -o out ./app 0.1", "rprof.open('out'):report()"),
        ("-e \"s:save('out')\" s", "assert(#rprof.open('out').samples == #s.samples)"),
        ("export --format firefox s out", "assert(#rprof.open('out').samples == #s.samples)"),
        (
            "export --dataset out s",
            "rprof.sessions('s'):export('out') assert(#rprof.sessions('out').samples == #s.samples)",
        ),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for (job, check) in jobs {
        let started = std::time::Instant::now();
        sandbox.ok(&format!("rm -rf out; rprof-shell {job}"));
        let length = started.elapsed();
        for _ in rounds(6) {
            sandbox.ok("rm -rf out");
            let victim = sandbox.start(&format!("rprof-shell {job}"));
            std::thread::sleep(length.mul_f64(random.f64()));
            victim.signal(libc::SIGKILL);
            victim.finish();
            wait_until("its children are gone", || sandbox.processes().is_empty());
            // What is there is whole, or says plainly that it was never begun or never finished.
            let outcome = sandbox.try_lua(check);
            let is_refused = ["No such file", "it has no manifest.json", "ends before its first record"]
                .iter()
                .any(|words| outcome.stderr.contains(words));
            assert!(
                outcome.status == 0 || is_refused && !job.contains("dataset"),
                "{job}: {}",
                outcome.stderr
            );
        }
    }
    assert_eq!((sandbox.ok("cksum s/*"), sandbox.lua("#s.samples")), (original, samples));
}

#[test]
fn a_damaged_binary_gives_fewer_names_and_no_panic() {
    let sandbox = Sandbox::new();
    sandbox.compile("inlined.c", "app", "");
    let whole = std::fs::read(sandbox.path("app")).unwrap();
    // Parts that the loader does not need, or needs only for exceptions.
    let list = "readelf -SW app | sed 's/^.*\\] //' | awk '/^\\.(debug|eh_frame|symtab|strtab|shstrtab|note)/ { print $4, $5 }'";
    let number = |text: &str| usize::from_str_radix(text, 16).unwrap();
    let mut parts: Vec<_> = sandbox
        .ok(list)
        .lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(at, size)| number(at)..number(at) + number(size))
        .collect();
    parts.push(u64::from_le_bytes(whole[40..48].try_into().unwrap()) as usize..whole.len());
    for seed in rounds(2 * parts.len() as u64) {
        let mut bytes = whole.clone();
        damage(&mut bytes, parts[seed as usize % parts.len()].clone(), &mut fastrand::Rng::with_seed(seed));
        sandbox.write("bytes", bytes);
        let code = "local s = rprof.record{'./bad', duration = 0.05, freq = 5000} s:report() pcall(s.annotate, s, s:top()[1].symbol, {asm = true}) s:delete()";
        assert_survives(
            &sandbox.run(&format!("install bytes bad; {CAPPED} -e \"{code}\"")),
            &format!("seed {seed}"),
        );
    }
}

#[test]
fn a_damaged_session_with_matching_checksums_is_an_error_and_no_panic() {
    let sandbox = Sandbox::new();
    sandbox.ok("cp -r $CHECKOUT/tests/fixtures/session-1 whole");
    let files: Vec<String> = sandbox.ok("ls whole").lines().map(String::from).collect();
    for seed in rounds(3 * files.len() as u64) {
        let file = &files[seed as usize % files.len()];
        let mut bytes = std::fs::read(sandbox.path("whole").join(file)).unwrap();
        let (length, mut random) = (bytes.len(), fastrand::Rng::with_seed(seed));
        if file.ends_with(".json") {
            bytes
                .iter_mut()
                .filter(|byte| byte.is_ascii_digit() && random.u8(..40) == 0)
                .for_each(|digit| *digit = b'9');
        } else {
            damage(&mut bytes, 0..length, &mut random);
        }
        sandbox.ok("rm -rf s copy; cp -r whole s");
        if let Some(table) = file.strip_suffix(".parquet") {
            let mut manifest: serde_json::Value =
                serde_json::from_str(&sandbox.read("s/manifest.json")).unwrap();
            manifest["tables"][table]["crc32"] = crc32fast::hash(&bytes).into();
            sandbox.write("s/manifest.json", manifest.to_string());
        }
        sandbox.write(&format!("s/{file}"), bytes);
        let outcome = sandbox
            .run(&format!("{CAPPED} -e \"s:report{{out = 'r.html'}} s:export('t.json') s:save('copy')\" s"));
        assert_survives(&outcome, &format!("{file}, seed {seed}"));
    }
}

#[test]
fn a_program_that_scribbles_on_the_shared_memory_cannot_harm_the_shell() {
    let sandbox = Sandbox::with_sdk("scribble.c", "rprof", "");
    for seed in rounds(8) {
        let outcome = sandbox
            .run(&format!("{CAPPED} -e \"local s = rprof.record{{'./app', {seed}}} s:report() s:delete()\""));
        assert_survives(&outcome, &format!("seed {seed}"));
        assert_eq!(outcome.status, 0, "seed {seed}: {}", outcome.stderr);
    }
}

#[test]
fn a_decompression_bomb_is_refused_soon() {
    let sandbox = Sandbox::new();
    sandbox.ok("yes 'a;b 1' | head -c 100M | zstd -q > one; for i in $(seq 1000); do cat one; done > bomb");
    assert_has!(sandbox.fails(1, &format!("{CAPPED} report bomb")), "bomb", "times its size");
}

#[test]
fn root_requires_no_module_that_another_user_could_have_written() {
    require!(is_root(), "root");
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir open theirs; chmod 1777 open; for place in . open theirs; do echo 'return 42' > $place/helper.lua
                echo 'print((require \"helper\"))' > $place/script.lua; done; cp helper.lua open/native.so; chown -R nobody theirs");
    for (place, module) in
        [("open", "helper"), ("theirs", "helper"), ("open", "native"), ("open", "native.part")]
    {
        assert_has!(
            sandbox.fails(1, &format!("cd {place}; rprof-shell -e 'require \"{module}\"'")),
            "another user"
        );
    }
    assert_has!(sandbox.fails(1, "rprof-shell open/script.lua"), "another user");
    // Whoever could change the script that was named is trusted with its modules.
    assert_eq!(
        sandbox.ok(
            "rprof-shell script.lua; rprof-shell theirs/script.lua; rprof-shell -e '(require \"helper\")'"
        ),
        "42\n42\n42"
    );
}
