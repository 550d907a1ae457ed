//! A folder to work in as a user would, and ways to read what the shell says.

use serde_json::Value;
use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

const NOBODY: u32 = 65534;

/// Leaves a test that cannot run on this machine, and says so.
macro_rules! require {
    ($condition:expr, $what:literal) => {
        if !$condition {
            // Not `eprintln!`, which the harness would swallow.
            let thread = std::thread::current();
            let line = format!("skipped {}: it needs {}\n", thread.name().unwrap_or_default(), $what);
            _ = std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes());
            return;
        }
    };
}

macro_rules! assert_near {
    ($value:expr, $expected:expr, $tolerance:expr) => {{
        let (value, expected): (f64, f64) = ($value, $expected);
        assert!((value - expected).abs() <= $tolerance, "{} is {value}, not {expected}", stringify!($value));
    }};
}

macro_rules! assert_has {
    ($text:expr, $($part:expr),+) => {{
        let text = &$text;
        $(assert!(text.contains($part), "{:?} is not in:\n{text}", $part);)+
    }};
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Found at run time, since the build folder is shared between checkouts.
pub fn checkout() -> PathBuf {
    std::env::var_os("CARGO_MANIFEST_DIR").expect("the tests are run by cargo").into()
}

/// The folder of other tools' files, with their right values, if there is one.
pub fn corpus() -> Option<PathBuf> {
    std::env::var_os("RPROF_CORPUS").map(PathBuf::from).filter(|folder| folder.join("EXPECTED.tsv").exists())
}

pub fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_done() {
        assert!(started.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A process of the test's, which ends with it.
pub struct Running(Option<Child>);

impl Running {
    pub fn pid(&self) -> i32 {
        self.0.as_ref().unwrap().id() as i32
    }

    pub fn signal(&self, signal: i32) {
        let (pid, signal) =
            (rustix::process::Pid::from_raw(self.pid()), rustix::process::Signal::from_named_raw(signal));
        rustix::process::kill_process(pid.unwrap(), signal.unwrap()).unwrap();
    }

    pub fn finish(mut self) -> Outcome {
        let output = self.0.take().unwrap().wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end().to_string();
        Outcome {
            status: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|child| _ = child.kill().and(child.wait()));
    }
}

/// A folder that is also HOME, with `rprof-shell` on the PATH.
pub struct Sandbox {
    folder: tempfile::TempDir,
    user: Option<u32>,
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox =
            Self { folder: tempfile::Builder::new().prefix("rprof-test-").tempdir().unwrap(), user: None };
        let (built, linked) = (env!("CARGO_BIN_EXE_rprof-shell"), sandbox.path("bin/rprof-shell"));
        std::fs::create_dir(sandbox.path("bin")).unwrap();
        // Another user may not be able to follow a link into the build folder.
        if std::fs::hard_link(built, &linked).is_err() {
            sandbox.ok(&format!("cp '{built}' bin/"));
        }
        sandbox
    }

    /// With `./app` built from `split.c`, and the session `s` of it.
    pub fn with_session(seconds: f64) -> Self {
        let sandbox = Self::new();
        sandbox.compile("split.c", "app", "");
        sandbox.record(&format!("./app {seconds}"));
        sandbox
    }

    /// With `app.trace`, a trace of one of the GL workloads.
    pub fn with_trace(workload: &str) -> Self {
        let sandbox = Self::new();
        sandbox.compile(&format!("{workload}.c"), "app", "-lGL -lX11");
        sandbox.lua("rprof.trace{'./app', out = 'app.trace'}");
        sandbox
    }

    /// With `./app` built from a workload against these packages of the SDK.
    pub fn with_sdk(source: &str, packages: &str, flags: &str) -> Self {
        let sandbox = Self::new();
        sandbox.ok("rprof-shell sdk sdk");
        let package_flags =
            format!("$(PKG_CONFIG_PATH=$PWD/sdk/lib/pkgconfig pkg-config --cflags --libs {packages})");
        sandbox.compile(source, "app", &format!("{package_flags} {flags}"));
        sandbox
    }

    /// From now on, commands run as an ordinary user.
    pub fn drop_privileges(&mut self) {
        if is_root() {
            std::os::unix::fs::chown(self.folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
            std::fs::set_permissions(self.folder.path(), std::fs::Permissions::from_mode(0o755)).unwrap();
            self.user = Some(NOBODY);
        }
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), text).unwrap();
    }

    fn spawn(&self, program: &str, arguments: &[&str]) -> Running {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(self.folder.path())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command.env("PATH", format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap()));
        command.env("HOME", self.folder.path()).env("CHECKOUT", checkout()).env("LC_ALL", "C.UTF-8");
        for name in [
            "DISPLAY",
            "NO_COLOR",
            "XDG_CACHE_HOME",
            "XDG_STATE_HOME",
            "DEBUGINFOD_URLS",
            "TMUX",
            "XDG_DATA_HOME",
        ] {
            command.env_remove(name);
        }
        self.user.inspect(|&user| _ = command.uid(user).gid(user));
        Running(Some(command.spawn().unwrap()))
    }

    /// Starts one command, which keeps the pid that is returned.
    pub fn start(&self, command: &str) -> Running {
        self.spawn("bash", &["-c", &format!("exec {command}")])
    }

    pub fn run(&self, script: &str) -> Outcome {
        self.spawn("bash", &["-e", "-c", script]).finish()
    }

    /// The output of a script that has to succeed.
    #[track_caller]
    pub fn ok(&self, script: &str) -> String {
        let outcome = self.run(script);
        assert_eq!(outcome.status, 0, "{script}\n{}\n{}", outcome.stdout, outcome.stderr);
        outcome.stdout
    }

    /// The message of a script that has to fail with `status`.
    #[track_caller]
    pub fn fails(&self, status: i32, script: &str) -> String {
        let outcome = self.run(script);
        assert_eq!(outcome.status, status, "{script}\n{}", outcome.stderr);
        assert!(
            !outcome.stderr.contains("panicked") && !outcome.stderr.contains("traceback"),
            "{}",
            outcome.stderr
        );
        outcome.stderr
    }

    /// Builds a workload from a copy here, optimized, with debug info and without frame pointers.
    pub fn compile(&self, source: &str, program: &str, flags: &str) {
        let compiler = if source.ends_with(".cpp") { "c++" } else { "cc" };
        self.ok(&format!(
            "cp -n $CHECKOUT/tests/workloads/{{{source},burn.h}} . || true
             {compiler} -O2 -g -fomit-frame-pointer -pthread $(basename {source}) {flags} -o {program}"
        ));
    }

    /// Has `s` be another tool's file.
    pub fn open(&self, file: &str) {
        self.ok(&format!("rm -rf s; ln -s {file} s"));
    }

    /// The page that Chromium makes of a file here, once its scripts have run.
    pub fn in_chromium(&self, file: &str) -> String {
        let quiet = "--no-first-run --disable-background-networking --disable-component-update --disable-sync --disable-quic";
        let user = if is_root() { "--no-sandbox" } else { "" };
        self.ok(&format!("chromium --headless --enable-unsafe-swiftshader --virtual-time-budget=10000 {quiet} {user} --user-data-dir=profile --dump-dom \"file://$PWD/{file}\""))
    }

    /// What the body of an async function gives, with `page` open on a file here in Chromium.
    /// A script's error, a dialog, or a request for anything else fails the test.
    #[track_caller]
    pub fn on_page(&self, file: &str, steps: &str) -> Value {
        self.write("steps.js", steps);
        let command = format!(
            "NODE_PATH=$RPROF_TOOLS/node_modules node $CHECKOUT/tests/clients/browser.js {file} steps.js"
        );
        serde_json::from_str(&self.ok(&command)).unwrap()
    }

    /// The rows of a query over `s`, as CSV with no heading and with spaces between the rows.
    #[track_caller]
    pub fn sql(&self, query: &str) -> String {
        self.lua(&format!("s:sql[[{query}]]:print('csv')")).lines().skip(1).collect::<Vec<_>>().join(" ")
    }

    /// Records into `s`, in place of what was there.
    #[track_caller]
    pub fn record(&self, arguments: &str) -> String {
        self.ok(&format!("rm -rf s; rprof-shell record -o s {arguments}"))
    }

    pub fn try_lua(&self, code: &str) -> Outcome {
        let session = self.path("s").exists().then_some("s");
        self.spawn("rprof-shell", &[&["-e", code][..], session.as_slice()].concat()).finish()
    }

    /// What some Lua prints, with `s` open if it is there.
    #[track_caller]
    pub fn lua(&self, code: &str) -> String {
        let outcome = self.try_lua(code);
        assert_eq!(outcome.status, 0, "{code}\n{}", outcome.stderr);
        outcome.stdout
    }

    #[track_caller]
    pub fn lua_error(&self, code: &str) -> String {
        let outcome = self.try_lua(code);
        assert_eq!(outcome.status, 1, "{code}\n{}", outcome.stdout);
        outcome.stderr
    }

    #[track_caller]
    pub fn number(&self, code: &str) -> f64 {
        let text = self.lua(code);
        text.parse().unwrap_or_else(|_| panic!("{code} gave {text}"))
    }

    #[track_caller]
    pub fn rows(&self, table: &str) -> Vec<Value> {
        serde_json::from_str(&self.lua(&format!("{table}:print('json')"))).unwrap()
    }

    /// A numeric column by a text column.
    #[track_caller]
    pub fn by(&self, table: &str, key: &str, value: &str) -> Figures {
        let mut figures = BTreeMap::new();
        for row in self.rows(table) {
            *figures.entry(row[key].as_str().unwrap_or("null").to_string()).or_default() +=
                row[value].as_f64().unwrap();
        }
        Figures(figures)
    }

    /// Each function's seconds of self weight.
    #[track_caller]
    pub fn seconds(&self, top: &str) -> Figures {
        self.by(&format!("{top}:with{{seconds = 'self / 1e9'}}"), "symbol", "seconds")
    }

    pub fn diagnostics(&self) -> Figures {
        self.by("s.diagnostics", "kind", "count")
    }

    /// Each distinct stack of a session with its share, as its names from the root down.
    #[track_caller]
    pub fn stacks(&self, session: &str) -> Vec<(String, f64)> {
        let (mut path, mut stacks) = (Vec::new(), Vec::new());
        for row in self.rows(&format!("{session}:tree()")) {
            path.truncate(row["depth"].as_u64().unwrap() as usize);
            path.push(row["symbol"].as_str().unwrap().to_string());
            stacks.extend(
                row["self_pct"].as_f64().filter(|&share| share > 0.0).map(|share| (path.join(" "), share)),
            );
        }
        stacks
    }

    /// The share of the samples whose stack passes a test.
    #[track_caller]
    pub fn share(&self, is_wanted: impl Fn(&str) -> bool) -> f64 {
        self.stacks("s").iter().filter(|(stack, _)| is_wanted(stack)).map(|(_, share)| share).sum()
    }

    /// The share of the samples whose stack reaches the entry of its thread.
    pub fn whole_share(&self) -> f64 {
        self.share(|stack| !stack.starts_with("[truncated]"))
    }

    /// The names of the live processes that were started here, known by their HOME.
    pub fn processes(&self) -> Vec<String> {
        let home = format!("HOME={}\0", self.folder.path().display());
        let ours = |entry: std::fs::DirEntry| {
            String::from_utf8_lossy(&std::fs::read(entry.path().join("environ")).ok()?)
                .contains(&home)
                .then_some(())?;
            Some(std::fs::read_to_string(entry.path().join("comm")).ok()?.trim().to_string())
        };
        std::fs::read_dir("/proc").unwrap().flatten().filter_map(ours).collect()
    }

    /// Waits until a recording's journal holds so many bytes.
    pub fn wait_for_journal(&self, folder: &str, bytes: u64) {
        wait_until("samples are journaled", || {
            self.path(folder).join("journal").metadata().is_ok_and(|file| file.len() > bytes)
        });
    }
}

/// Numbers by name. One that is not there is zero.
#[derive(Debug)]
pub struct Figures(pub BTreeMap<String, f64>);

impl std::ops::Index<&str> for Figures {
    type Output = f64;

    fn index(&self, name: &str) -> &f64 {
        self.0.get(name).unwrap_or(&0.0)
    }
}
