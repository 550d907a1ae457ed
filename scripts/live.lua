-- Watch a program's functions, timers, counters and frames as it runs.

local args = rprof.options{
  about = "Shows the hot functions, the timer tree, the counters and the frame times as a program runs.\n"
    .. "Leaving it with q saves the session.",
  {"-o, --output DIR", "A new folder for the session [default: ./rprof_data/<time>-<name>]"},
  {"-p, --pid PID...", "A running process; its timers show if it links librprof", type = "integer"},
  {"-a, --all-cpus", "Sample the whole system"},
  {"-e, --event EVENT", "The event to sample [default: cpu-clock]"},
  {"-F, --freq HZ", "Samples a second [default: 999]", type = "integer"},
  {"--gl", "Also read the GL instruments in each frame"},
  {"--wall", "Also record where threads wait"},
  {"--duration S", "Leave after so many seconds", type = "number"},
  {"[-- COMMAND...]", "The command to run"},
}
if #args.command == 0 and #args.pid == 0 and not args.all_cpus then
  rprof.usage("nothing to watch: give a command, --pid or --all-cpus")
end

local s = rprof.live{
  args.command,
  pid = args.pid,
  system = args.all_cpus,
  event = args.event,
  freq = args.freq,
  gl = args.gl,
  wall = args.wall,
  duration = args.duration,
  out = args.output,
}

os.exit(s.info.exit_status or s.info.ended ~= "cut-short")
