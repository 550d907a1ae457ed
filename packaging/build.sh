#!/usr/bin/env bash
# Makes a tarball and a .deb of a built program. Usage: build.sh RPROF_SHELL FOLDER
set -euo pipefail
shell=$(realpath "$1")
mkdir -p "$2"
out=$(realpath "$2")
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
umask 022
version=$("$shell" --version | cut -d' ' -f2)
name=rprof-shell-$version-$(uname -m)-linux
root=$scratch/deb
tree=$root/usr

install -Ds "$shell" "$tree/bin/rprof-shell"
install -Dm644 packaging/rprof-shell.bash "$tree/share/bash-completion/completions/rprof-shell"
install -Dm644 packaging/rprof-shell.zsh "$tree/share/zsh/vendor-completions/_rprof-shell"
install -Dm644 packaging/rprof-shell.fish "$tree/share/fish/vendor_completions.d/rprof-shell.fish"
mkdir -p "$tree/share/man/man1" "$tree/share/doc/rprof-shell"
packaging/manual.sh "$shell" | gzip -9n > "$tree/share/man/man1/rprof-shell.1.gz"
cp -r --no-preserve=mode README.md CHANGELOG.md CONTRIBUTING.md LICENSE-* docs examples notebooks scripts "$tree/share/doc/rprof-shell"
cat LICENSE-MIT > "$tree/share/doc/rprof-shell/copyright"
tar -czf "$out/$name.tar.gz" --owner=0 --group=0 --sort=name --transform "s,^usr,$name," -C "$root" usr

mkdir "$root/DEBIAN" "$scratch/debian"
touch "$scratch/debian/control"
cat > "$root/DEBIAN/control" <<CONTROL
Package: rprof-shell
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: The rprof-shell project
Section: devel
Priority: optional
Installed-Size: $(du -sk "$tree" | cut -f1)
Depends: $(cd "$scratch" && dpkg-shlibdeps -O "$tree/bin/rprof-shell" | cut -d= -f2-)
Recommends: apitrace, mesa-utils, xvfb
Suggests: libc6-dbg, pkgconf, valgrind
Description: scriptable profiler with a Lua prompt and notebooks
 It samples a program or the whole system, times GL calls, and reads GL
 instruments and a program's own timers, all on one clock.
CONTROL
dpkg-deb --root-owner-group -Zgzip --build "$root" "$out" > /dev/null
ls "$out/$name.tar.gz" "$out/rprof-shell_${version}_"*.deb
