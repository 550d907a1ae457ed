//! `-e`, scripts, pipes and exit statuses.

use crate::sandbox::Sandbox;

#[test]
fn an_entry_shows_its_final_expression() {
    let sandbox = Sandbox::new();
    for (code, shown) in [
        ("1", "1"),
        ("x = 2 x * 3", "6"),
        ("local x = 2; x, 'a', nil", "2\ta\tnil"),
        ("x = 5\n- 1", ""),
        ("function f() return 7 end f()", "7"),
        ("t = {}\nt.x = 1\nt", "{x = 1}"),
        ("x = 1\n'text'", "text"),
        ("for i = 1, 2 do io.write(i) end {1, 'a', {b = true}} -- a comment", "12{1, \"a\", {b = true}}"),
        ("print(1) print(2)", "1\n2"),
        ("return 3", "3"),
        ("t = {} t.t = t t", "{t = {t = {t = {t = {…}}}}}"),
    ] {
        assert_eq!(sandbox.lua(code), shown, "{code}");
    }
}

#[test]
fn piped_entries_share_locals_and_survive_a_mistake() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "input",
        "\u{feff}local n = 2\r\nfunction twice(x)\r\n  return n * x\r\nend\r\n\r\nrprof.spawn{'true'}:wait()\nnothing()\n\
         rprof.record{'cat', quiet = true}.info.ended\n('a')\n  :rep(twice(2))",
    );
    let outcome = sandbox.run("rprof-shell < input");
    assert_eq!((outcome.status, &*outcome.stdout), (1, "0\nexit\naaaa"));
    assert_has!(outcome.stderr, "error: stdin:7: attempt to call a nil value (global 'nothing')");
}

#[test]
fn a_script_declares_options_and_requires_what_is_beside_it() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir tools; echo 'return {word = \"hi\"}' > tools/words.lua");
    sandbox.write(
        "tools/greet.lua",
        "#!/usr/bin/env rprof-shell
         local args = rprof.options{about = 'Greets.', {'-n, --how-often N', 'Times', default = 2}, {'--loud', 'Shout'},
                                    {'NAME', 'Who'}, {'[-- REST...]', 'More'}}
         print(require('words').word:rep(args.how_often), args.loud, args.name, table.concat(args.rest, '|'))
         if args.loud then rprof.open('nowhere') end",
    );
    assert_eq!(sandbox.ok("rprof-shell tools/greet.lua you -- a --b"), "hihi\tfalse\tyou\ta|--b");
    assert_eq!(sandbox.ok("chmod +x tools/greet.lua; tools/greet.lua -n 1 you"), "hi\tfalse\tyou");
    assert_has!(
        sandbox.ok("rprof-shell tools/greet.lua --help"),
        "Greets.",
        "--how-often <N>",
        "[default: 2]",
        "<NAME>"
    );
    assert_has!(sandbox.fails(2, "rprof-shell tools/greet.lua you --lod"), "--loud");
    assert_has!(sandbox.fails(2, "rprof-shell tools/greet.lua you -n many"), "not a number");
    assert_has!(
        sandbox.fails(1, "rprof-shell tools/greet.lua you --loud"),
        "error: tools/greet.lua:5: cannot open nowhere"
    );
    sandbox.write("sort.lua", "local mixed = {1, 'a'}\ntable.sort(mixed)\n");
    assert_has!(sandbox.fails(1, "rprof-shell sort.lua"), "error: sort.lua:2: attempt to compare");
    assert_has!(
        sandbox.ok("echo 'os.exit(9)' > plain.lua; rprof-shell plain.lua --help"),
        "declares no options"
    );
}

#[test]
fn wrong_usage_is_status_2_and_other_errors_1() {
    let sandbox = Sandbox::new();
    for (status, arguments, message) in [
        (2, "--nonsense", "unexpected argument"),
        (2, "recrod true", "did you mean 'record'?"),
        (2, "record", "nothing to record"),
        (2, "record -F fast true", "--freq takes a whole number"),
        (2, "sql", "<QUERY>"),
        (1, "report", "none under ./rprof_data"),
        (1, "missing.lua", "cannot read missing.lua"),
        (1, "./missing", "cannot open ./missing"),
        (1, "-e 'x = = 1'", "unexpected symbol"),
        (1, "-e 1 > /dev/full", "No space left"),
    ] {
        assert_has!(sandbox.fails(status, &format!("rprof-shell {arguments}")), message);
    }
    let help = sandbox.ok("rprof-shell --help");
    for script in sandbox.ok("ls $CHECKOUT/scripts").lines().map(|file| file.trim_end_matches(".lua")) {
        assert_has!(help, &format!("\n  {script} "));
        assert_has!(
            sandbox.ok(&format!("rprof-shell {script} --help")),
            &format!("Usage: rprof-shell {script}")
        );
    }
}

#[test]
fn a_closed_pipe_ends_the_shell_quietly() {
    let sandbox = Sandbox::with_session(1.0);
    for code in [
        "while true do print(1) end",
        "while true do s.samples:print(\"csv\") end",
        "while true do s.samples:print() end",
    ] {
        let outcome = sandbox.run(&format!("rprof-shell -e '{code}' s | head -1 > /dev/null"));
        assert_eq!(outcome.stderr, "");
    }
    assert!(!sandbox.ok("rprof-shell report s").contains('\x1b'));
}

#[test]
fn ctrl_c_stops_a_loop_that_catches_errors() {
    let sandbox = Sandbox::new();
    let looping = sandbox.start(
        "rprof-shell -e \"io.open('ready', 'w') while true do pcall(function() while true do end end) end\"",
    );
    crate::sandbox::wait_until("it loops", || sandbox.path("ready").exists());
    looping.signal(libc::SIGINT);
    assert_eq!(looping.finish().status, 130);
}
