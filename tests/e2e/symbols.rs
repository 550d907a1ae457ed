//! Names, lines and inlined frames, wherever the debug info is.

use crate::sandbox::{Sandbox, is_root, wait_until};

/// Checks that a session of `inlined.c` has its static function, its inlined one and their lines.
#[track_caller]
fn assert_fully_named(sandbox: &Sandbox, session: &str, case: &str) {
    let line = sandbox.ok("grep -n 'the inlined line' inlined.c | cut -d: -f1");
    let hottest = sandbox.lua(&format!(
        "r = {session}.samples:group_by('symbol', 'inlined', 'file', 'line'):agg'count(*) as n':sort('-n')[1]
         r.symbol, r.inlined, (r.file or ''):match('[^/]*$'), r.line"
    ));
    assert_eq!(hottest, format!("outer\tinner\tinlined.c\t{line}"), "{case}");
}

fn stripped() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile("inlined.c", "app", "-Wl,--build-id");
    sandbox.ok("mkdir away; objcopy --only-keep-debug app away/app.debug; strip app");
    sandbox
}

#[test]
fn debug_info_is_found_in_each_of_its_forms() {
    let sandbox = Sandbox::new();
    let split =
        "objcopy --only-keep-debug app app.debug; strip app; objcopy --add-gnu-debuglink=app.debug app";
    for (flags, then) in [
        ("-gdwarf-4", "true"),
        ("-gz=zlib", "true"),
        ("", "objcopy --compress-debug-sections=zstd app"),
        ("-flto", "true"),
        ("", "objcopy -R .debug_aranges app"),
        ("", split),
        ("-Wl,--build-id=none", &format!("{split}; mkdir .debug; mv app.debug .debug")),
        ("", "cp app twin; dwz -m shared.debug app twin; readelf -S app | grep -q debugaltlink"),
        ("-gsplit-dwarf", "ls *.dwo"),
        ("-gsplit-dwarf -gdwarf-4", "dwp -e app; rm *.dwo"),
    ] {
        sandbox.ok("rm -rf app* .debug");
        sandbox.compile("inlined.c", "app", flags);
        sandbox.ok(then);
        sandbox.record("./app");
        assert_fully_named(&sandbox, "s", &format!("{flags} {then}"));
    }
}

#[test]
fn debug_info_is_found_by_build_id() {
    require!(is_root(), "root");
    let sandbox = stripped();
    sandbox.ok(
        "id=$(readelf -n app | awk '/Build ID/ {print $3}'); mkdir -p tree/.build-id/${id:0:2}; cp away/app.debug tree/.build-id/${id:0:2}/${id:2}.debug
         unshare -m sh -c 'mount --bind tree /usr/lib/debug && rprof-shell record -o s ./app'",
    );
    assert_fully_named(&sandbox, "s", "the system's folder");
}

#[test]
fn mini_debug_info_names_static_functions() {
    let sandbox = stripped();
    sandbox.ok("objcopy -S --keep-symbol=outer away/app.debug mini; xz mini; objcopy --add-section .gnu_debugdata=mini.xz app");
    sandbox.record("./app");
    assert_eq!(sandbox.lua("s:top()[1].symbol"), "outer");
}

#[test]
fn a_saved_session_gains_debug_info_later_but_only_its_own() {
    let sandbox = stripped();
    sandbox.record("./app");
    assert!(sandbox.diagnostics()["missing-symbols"] > 50.0);
    sandbox.compile("inlined.c", "app", "-O1");
    assert_has!(sandbox.lua("s:symbolize{'app'}:top()[1].symbol"), "app+0x");
    sandbox.lua("s:symbolize{'away'}:save('named')");
    assert_fully_named(&sandbox, "rprof.open('named')", "a folder");
    assert_eq!(sandbox.lua("#rprof.open('named').diagnostics:filter[[message like '% app%']], #rprof.open('named').samples == #s.samples"), "0\ttrue");
    assert_has!(sandbox.lua_error("s:symbolize{'nowhere'}"), "nowhere: No such file");
}

#[test]
fn debuginfod_is_asked_only_when_told() {
    let sandbox = stripped();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    sandbox.ok("id=$(readelf -n app | awk '/Build ID/ {print $3}'); mkdir -p www/buildid/$id; cp away/app.debug www/buildid/$id/debuginfo");
    let _server = sandbox
        .start(&format!("python3 -u -m http.server --bind 127.0.0.1 --directory www {port} > requests 2>&1"));
    wait_until("the server listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    let environment = format!("export no_proxy=127.0.0.1 DEBUGINFOD_URLS=http://127.0.0.1:{port}");
    sandbox.ok(&format!("{environment}; rprof-shell record -o s ./app; rprof-shell -e 's:symbolize{{}}' s"));
    assert!(!sandbox.read("requests").contains("GET"));
    sandbox
        .ok(&format!("{environment}; rprof-shell -e 's:symbolize{{debuginfod = true}}:save(\"named\")' s"));
    assert_fully_named(&sandbox, "rprof.open('named')", "debuginfod");
}

fn with_plugins() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile("loader.c", "loader", "");
    for name in ["first", "other"] {
        sandbox.compile("plugin.c", &format!("{name}.so"), &format!("-shared -fPIC -DNAME={name}"));
    }
    sandbox
}

#[test]
fn a_stripped_function_is_one_row_at_its_own_address() {
    let sandbox = with_plugins();
    let address =
        sandbox.ok("nm first.so | awk '$3 == \"first\" {print $1}' | sed 's/^0*//'; strip first.so");
    sandbox.record("./loader ./first.so");
    let own = sandbox.by("s:top()", "symbol", "self_pct");
    assert!(own[&format!("first.so+0x{address}")] > 90.0 && own["exported_before"] == 0.0, "{own:?}");
}

#[test]
fn a_library_at_the_address_of_an_unloaded_one_has_its_own_names() {
    let sandbox = with_plugins();
    let addresses = sandbox.record("./loader ./first.so ./other.so");
    assert_eq!(addresses.lines().next(), addresses.lines().last());
    let seconds = sandbox.seconds("s:top()");
    assert_near!(seconds["first"], 0.2, 0.04);
    assert_near!(seconds["other"], 0.2, 0.04);
}

#[test]
fn a_binary_that_is_replaced_or_deleted_keeps_the_names_that_ran() {
    let sandbox = with_plugins();
    for flags in ["", "-Wl,--build-id=none"] {
        for name in ["first", "other"] {
            sandbox.compile(
                "plugin.c",
                &format!("{name}.so"),
                &format!("-shared -fPIC -DNAME={name} {flags}"),
            );
        }
        // `cp` writes over the very file that ran.
        sandbox.record("sh -c 'cp first.so x.so; ./loader ./x.so; cp other.so x.so; ./loader ./x.so; rm x.so first.so other.so'");
        let seconds = sandbox.seconds("s:top()");
        assert_near!(seconds["first"], 0.2, 0.04);
        assert_near!(seconds["other"], 0.2, 0.04);
    }
}

#[test]
fn a_process_in_other_namespaces_is_named_from_its_own_files() {
    require!(is_root(), "root");
    let sandbox = with_plugins();
    sandbox.compile("jit.c", "jit", "");
    sandbox.record("unshare -m -p -f sh -c 'mount --bind other.so first.so; ./loader ./first.so; mkdir own; mount -c --bind own /tmp; ./jit map'");
    let seconds = sandbox.seconds("s:top()");
    assert!(seconds["other"] > 0.15 && seconds["first"] == 0.0, "{seconds:?}");
    assert_near!(seconds["JS:*first a.js:1"], 0.4, 0.05);
}

#[test]
fn generated_code_is_named_by_a_perf_map_or_a_jitdump_or_is_one_row() {
    let sandbox = Sandbox::new();
    sandbox.compile("jit.c", "jit", "");
    for (way, expected) in [
        ("none", &[("[jit]", 0.4)][..]),
        ("map", &[("JS:*first a.js:1", 0.4)]),
        ("dump", &[("first", 0.2), ("second", 0.2)]),
    ] {
        sandbox.record(&format!("./jit {way}"));
        remove_perf_map(&sandbox);
        let seconds = sandbox.seconds("s:top():filter('module = ?', '[jit]')");
        assert_eq!(seconds.0.len(), expected.len(), "{seconds:?}");
        for &(name, time) in expected {
            assert_near!(seconds[name], time, 0.05);
            assert!(
                sandbox.share(|stack| stack.starts_with("_start ")
                    && stack.contains(&format!(" main interpreter {name}")))
                    > 40.0
            );
        }
    }
}

fn remove_perf_map(sandbox: &Sandbox) {
    _ = std::fs::remove_file(format!("/tmp/perf-{}.map", sandbox.lua("s.info.pid")));
}

#[test]
fn node_functions_are_named() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "work.js",
        "function hotSpot(n) { return n < 2 ? n : hotSpot(n - 1) + hotSpot(n - 2); }\nhotSpot(38);",
    );
    for flag in ["--perf-basic-prof", "--perf-prof"] {
        sandbox.record(&format!("node {flag} work.js"));
        remove_perf_map(&sandbox);
        assert!(
            sandbox.share(|stack| stack.starts_with("_start ") && stack.contains("hotSpot")) > 50.0,
            "{flag}"
        );
    }
}

#[test]
fn jvm_methods_are_named() {
    let sandbox = Sandbox::new();
    let source =
        "class Work { static int hotSpot(int n) { return n < 2 ? n : hotSpot(n - 1) + hotSpot(n - 2); }
                  public static void main(String[] arguments) { hotSpot(42); } }";
    sandbox.write("Work.java", source);
    sandbox.ok("javac Work.java");
    sandbox
        .record("java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer Work");
    remove_perf_map(&sandbox);
    assert!(
        sandbox.share(|stack| stack.starts_with("clone") && stack.contains("int Work.hotSpot(int)")) > 50.0
    );
}

#[test]
fn cpp_names_are_whole() {
    let sandbox = Sandbox::new();
    sandbox.compile("names.cpp", "app", "");
    sandbox.record("./app");
    let seconds = sandbox.seconds("s:top()");
    for name in sandbox.ok("nm -C app | grep ' ui::' | cut -c20-").lines() {
        assert_near!(seconds[name], 0.1, 0.03);
    }
    assert_eq!(
        sandbox.lua("s:callers('paint')[1].symbol, s:callers('ui::Box::operator<')[1].symbol"),
        "main\tmain"
    );
}

#[test]
fn rust_names_lose_their_hashes_in_both_manglings() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "app.rs",
        "trait Work { fn work(&self); }
         impl Work for [u8; 4] { #[inline(never)] fn work(&self) { for i in 0..400_000_000u64 { std::hint::black_box(i); } } }
         fn main() { [0u8; 4].work() }",
    );
    for flags in ["", "-Csymbol-mangling-version=v0"] {
        let rustc = std::process::Command::new("rustc")
            .current_dir(sandbox.path(""))
            .args(["-O", "-g", "app.rs"])
            .args(flags.split_whitespace())
            .status();
        assert!(rustc.unwrap().success());
        sandbox.record("./app");
        assert_eq!(
            sandbox
                .lua("s:top()[1].symbol, s:top{inline = true}:filter[[symbol like '%core::%' and self_pct > 5]][1] ~= nil"),
            "<[u8; 4] as app::Work>::work\ttrue"
        );
    }
}

#[test]
fn a_vmlinux_with_the_kernels_build_id_gives_it_lines() {
    require!(
        is_root() && std::path::Path::new("/sys/kernel/notes").exists(),
        "root, and a kernel with a build id"
    );
    let sandbox = Sandbox::new();
    sandbox.record("dd if=/dev/urandom of=/dev/null bs=1M count=50");
    // An image with one line table entry, where the session says that the hottest function is.
    let hottest = sandbox.lua("s:top()[1].symbol");
    let span = sandbox.rows(&format!(
        "s.locations:filter('symbol = ?', '{hottest}'):agg'min(address) as low, max(address) as high'"
    ));
    let (low, high) = (span[0]["low"].as_u64().unwrap(), span[0]["high"].as_u64().unwrap());
    let size = high - low + 8;
    sandbox.write(
        "image.s",
        format!(".file 1 \"planted.c\"\n.text\n.globl _stext\n_stext: .skip {low}\n.type {hottest},@function\n{hottest}:\n.loc 1 77\nnop\n.skip {size}\n.size {hottest},.-{hottest}\n"),
    );
    let build_id = sandbox.lua("s.modules:filter[[kind = 'kernel']][1].build_id");
    let link = |id: &str| {
        sandbox.ok(&format!("as -g image.s -o image.o; ld -e _stext -Ttext=0xffffffff81000000 --build-id=0x{id} image.o -o vmlinux"))
    };
    let line = format!("s:symbolize{{'vmlinux'}}.samples:filter('symbol = ?', '{hottest}')[1].line");
    link("1234");
    assert_eq!(sandbox.lua(&line), "nil");
    link(&build_id);
    assert_eq!(sandbox.lua(&line), "77");
}
