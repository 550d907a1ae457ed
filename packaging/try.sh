#!/usr/bin/env bash
# Runs the recipe, the GL layer and the SDK with an installed program: outside the checkout, as an ordinary user.
# Usage: try.sh PROGRAM | TARBALL | DEB
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
case $1 in
  *.tar.gz) tar -xzf "$1" -C "$scratch" --strip-components=1 ;;
  *.deb) dpkg-deb -x "$1" "$scratch" && mv "$scratch"/usr/* "$scratch" ;;
  *) install -D "$1" "$scratch/bin/rprof-shell" ;;
esac
cat > "$scratch/timed.c" <<'C'
#include <rprof.h>
int main(void) {
    for (int i = 0; i < 7; i++) { RPROF_SCOPE("Step"); }
}
C
cat > "$scratch/steps" <<'SH'
rprof-shell glxgears --warmup 1 --duration 1 --out gears > /dev/null
grep -q swrast_dri gears/report.txt || grep -q 'libgallium' gears/report.txt
test -s gears/callgraph.png -a -s gears/flamegraph.svg
rprof-shell record --gl --duration 2 -o gl -- glxgears
test "$(rprof-shell -e 's:counter_stats():filter("name = ?", "gl.api_vertices")[1].max' gl)" = 1064.0
rprof-shell sdk sdk > /dev/null
cc timed.c $(PKG_CONFIG_PATH=sdk/lib/pkgconfig pkg-config --cflags --libs rprof) -o timed
test "$(rprof-shell -e 'rprof.record{"./timed"}.timers[1].count')" = 7
SH
as_user=()
if ((EUID == 0)); then
  chown -R nobody "$scratch"
  as_user=(setpriv --reuid=nobody --regid=65534 --clear-groups)
fi
if ! (cd "$scratch" && "${as_user[@]}" env -i HOME="$scratch" PATH="$scratch/bin:/usr/bin:/bin" sh -ex steps) &> "$scratch/log"; then
  cat "$scratch/log" >&2
  exit 1
fi
echo "$(basename "$1") runs the recipe, the GL layer and the SDK."
