#!/usr/bin/env bash
# Prints the manual page, with each command's own --help in it. Usage: manual.sh RPROF_SHELL
set -euo pipefail
shell=$1

verbatim() {
  echo .nf
  COLUMNS=72 "$shell" "$@" --help | sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e "s/^[.']/\\\\\&&/"
  echo .fi
}

cat <<ROFF
.TH RPROF\-SHELL 1 $(git log -1 --format=%cs 2> /dev/null || date +%F) "$("$shell" --version)"
.SH NAME
rprof\-shell \- a scriptable profiler for Linux
.SH DESCRIPTION
It samples a program or the whole system, times GL calls, and reads GL instruments and a program's own timers.
It saves all that on one clock, to be questioned in Lua and SQL.
At the prompt, \fBhelp()\fR lists every function.
.PP
$(verbatim)
.SH COMMANDS
ROFF
for command in $("$shell" --help | sed -n '/^Commands:/,$ s/^  \([a-z_]*\) .*/\1/p') kernel; do
  echo ".SS $command"
  verbatim "$command"
done
cat <<'ROFF'
.SH EXIT STATUS
0 for success, 1 for an error, 2 for wrong usage, 3 for a regression, 4 for too few runs to tell, and 128+N for signal N.
\fBrecord\fR passes on the status of a command that ended by itself.
.SH ENVIRONMENT
.TP
.B NO_COLOR
Turns colour off.
.TP
.B RPROF_IMAGES
How the prompt shows pictures: kitty, iterm, sixel or text.
.SH FILES
.TP
.I ./rprof_data
Where sessions go by default.
.TP
.I ~/.cache/rprof\-shell/private
The libraries that are loaded into a profiled program, and the kernel's symbols.
.TP
.I ~/.local/state/rprof\-shell/history
The prompt's history.
.SH SEE ALSO
.BR perf (1),
.BR apitrace (1).
The whole manual is in \fIshare/doc/rprof\-shell\fR, under the prefix that this is installed in.
ROFF
