#!/usr/bin/env bash
# Installs the system packages that some jobs need and this machine lacks.
# Usage: packages.sh JOB...
set -euo pipefail

# Each line: the jobs, the Debian package, and a command that succeeds where it is not needed.
needs() {
  cat <<'TABLE'
build       build-essential        command -v cc && command -v c++
demo        xvfb                   command -v Xvfb
demo        mesa-utils             command -v glxgears
demo        libgl1-mesa-dri        compgen -G '/usr/lib*/dri/swrast_dri.so' || compgen -G '/usr/lib/*/dri/swrast_dri.so'
test,bench  linux-perf             perf --version
test,bench  python3-venv           python3 -c 'import ensurepip'
test,bench  apitrace               command -v glretrace
test,bench  libgl-dev              echo '#include <GL/glx.h>' | cc -E -
test,bench  glmark2-x11            command -v glmark2
test,bench,dist pkg-config          command -v pkg-config
test        glmark2-es2-x11        command -v glmark2-es2
test        xscreensaver-gl        test -x /usr/libexec/xscreensaver/antinspect
test,dist   dpkg-dev               command -v dpkg-shlibdeps
test        man-db                 command -v man
bench       time                   test -x /usr/bin/time
bench       mangohud               command -v mangohud
test        libegl-dev             echo '#include <EGL/egl.h>' | cc -E -
test        libgles-dev            echo '#include <GLES2/gl2.h>' | cc -E -
test        libegl-mesa0           compgen -G '/usr/lib*/libEGL_mesa.so*' || compgen -G '/usr/lib/*/libEGL_mesa.so*'
test        libgles2               compgen -G '/usr/lib*/libGLESv2.so*' || compgen -G '/usr/lib/*/libGLESv2.so*'
bench       python3                test -x /usr/bin/python3
test        chromium               command -v chromium
test        debuginfod             command -v debuginfod-find
test        dwz                    command -v dwz
test        gcc-aarch64-linux-gnu  command -v aarch64-linux-gnu-gcc
test        libc6-dev-arm64-cross  echo '#include <stdio.h>' | aarch64-linux-gnu-gcc -E -
test,bench  golang-go              command -v go
test        libsysprof-4-dev       pkg-config --exists sysprof-capture-4
test        bzip2                  command -v bzip2
test        zstd                   command -v zstd
test        graphviz               command -v dot
test        libc6-dbg              compgen -G '/usr/lib/debug/.build-id/*/*.debug' && dpkg -s libc6-dbg
test        lld                    command -v ld.lld
test        lua-check              command -v luacheck
test        mold                   command -v mold
test        npm                    command -v npm
test        qemu-user              command -v qemu-aarch64
test        shellcheck             command -v shellcheck
test        tmux                   command -v tmux
test,bench  valgrind               command -v callgrind_annotate
test        xz-utils               command -v xz
test,programs default-jdk-headless command -v javac
test,programs nodejs               command -v node
programs    postgresql             compgen -G '/usr/lib/postgresql/*/bin/pgbench'
programs    qtbase5-dev            pkg-config --exists Qt5Core
TABLE
}

missing=()
while read -r jobs package is_there; do
  for job in "$@"; do
    if [[ ,$jobs, == *,$job,* ]] && ! bash -c "$is_there" &> /dev/null < /dev/null; then
      if [[ $package == linux-perf ]] && grep -qs '^ID=ubuntu' /etc/os-release; then
        package=linux-tools-$(uname -r)
      fi
      missing+=("$package")
      break
    fi
  done
done < <(needs)
((${#missing[@]})) || exit 0

if ! command -v apt-get > /dev/null; then
  echo "Install your distribution's form of these Debian packages, and try again: ${missing[*]}" >&2
  exit 1
fi
echo "Installing: ${missing[*]}"
as_root=()
((EUID == 0)) || as_root=(sudo)
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
