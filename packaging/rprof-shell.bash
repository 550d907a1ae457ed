# shellcheck shell=bash
# Completes rprof-shell from its own --help.
_rprof_shell() {
  local word=${COMP_WORDS[COMP_CWORD]} commands choices=
  commands="kernel $(rprof-shell --help | sed -n '/^Commands:/,$ s/^  \([a-z_]*\) .*/\1/p' | xargs)"
  if [[ $word == -* ]]; then
    # Only a built-in script is asked, since asking any other would run it.
    local command=()
    [[ " $commands " == *" ${COMP_WORDS[1]} "* ]] && command=("${COMP_WORDS[1]}")
    choices=$(rprof-shell "${command[@]}" --help | sed -n 's/^ *\(-., \)\{0,1\}\(--[a-z-]*\).*/\2/p')
  elif ((COMP_CWORD == 1)); then
    choices=$commands
  elif ((COMP_CWORD == 2)) && [[ ${COMP_WORDS[1]} == kernel ]]; then
    choices=install
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _rprof_shell rprof-shell
