//! The tarball and the .deb, as they are made from any build.

use crate::sandbox::Sandbox;

#[test]
fn each_package_works_outside_the_checkout_and_has_a_manual_and_completions() {
    let sandbox = Sandbox::new();
    sandbox.ok("$CHECKOUT/packaging/build.sh bin/rprof-shell dist; $CHECKOUT/packaging/try.sh dist/*.deb
                mkdir tree; tar -xf dist/*.tar.gz -C tree --strip-components=1; dpkg-deb -x dist/*.deb deb; diff -r tree deb/usr");
    assert_has!(sandbox.ok("dpkg-deb -f dist/*.deb Depends"), "libc6 (>= ");
    let manual = sandbox.run("man --warnings -l tree/share/man/man1/rprof-shell.1.gz");
    assert_has!(manual.stdout, "--threshold <PCT>", "EXIT STATUS");
    assert!(!manual.stderr.contains("warning"), "{}", manual.stderr);
    let complete = |words: &str| {
        sandbox.ok(&format!(
            ". tree/share/bash-completion/completions/rprof-shell; COMP_WORDS=(rprof-shell {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _rprof_shell; echo ${{COMPREPLY[*]}}"
        ))
    };
    assert_eq!(
        [complete("rep"), complete("record --gl"), complete("kernel i")],
        ["replay report", "--gl --gl-calls", "install"]
    );
}
