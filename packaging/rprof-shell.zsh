#compdef rprof-shell
# Completes rprof-shell from its own --help. Only a built-in script is asked, since asking any other would run it.

local -a commands asked
commands=(kernel ${(f)"$(rprof-shell --help | sed -n '/^Commands:/,$ s/^  \([a-z_]*\) .*/\1/p')"})
if [[ $PREFIX == -* ]]; then
  (( $commands[(Ie)$words[2]] )) && asked=($words[2])
  compadd -- ${(f)"$(rprof-shell $asked --help | sed -n 's/^ *\(-., \)\{0,1\}\(--[a-z-]*\).*/\2/p')"}
else
  (( CURRENT == 2 )) && compadd -a commands
  _files
fi
