# Completes rprof-shell from its own --help. Only a built-in script is asked, since asking any other would run it.

function __rprof_shell_commands
    rprof-shell --help | sed -n '/^Commands:/,$ s/^  \([a-z_]*\) .*/\1/p'
    echo kernel
end

function __rprof_shell_flags
    set -l asked (commandline -opc)[2]
    contains -- "$asked" (__rprof_shell_commands); or set asked
    rprof-shell $asked --help | sed -n 's/^ *\(-., \)\{0,1\}\(--[a-z-]*\).*/\2/p'
end

complete -c rprof-shell -n 'test (count (commandline -opc)) = 1' -a '(__rprof_shell_commands)'
complete -c rprof-shell -n 'string match -q -- "-*" (commandline -ct)' -a '(__rprof_shell_flags)'
