-- Sample a command, running processes or the whole system.

local args = rprof.options{
  about = "Samples a command, running processes or the whole system, and saves a session.\n"
    .. "The flags that `perf record` has mean the same.",
  {"-o, --output DIR", "A new folder for the session [default: ./rprof_data/<time>-<name>]"},
  {"-p, --pid PID...", "Running processes to sample, with commas between them"},
  {"-a, --all-cpus", "Sample the whole system"},
  {"-e, --event EVENT...", "Events to sample; see `rprof-shell events` [default: cpu-clock]"},
  {"-F, --freq HZ", "Samples a second, or `max` [default: 999]"},
  {"-c, --count N", "Events between samples, in place of a frequency", type = "integer"},
  {"--duration S", "Stop after so many seconds", type = "number"},
  {"-D, --delay MS", "Wait so many milliseconds before sampling", type = "number", default = 0},
  {"--wall", "Also record where threads wait"},
  {"--gl", "Also read the GL instruments in each frame"},
  {"--gl-calls", "The same, and time every GL call"},
  {"--call-graph MODE", "dwarf[,BYTES], fp or none", default = "dwarf"},
  {"-g", "Record call graphs, as is done anyway"},
  {"--depth N", "Keep only so many innermost frames", type = "integer"},
  {"--symbols PATH...", "More places to look for debug info"},
  {"--debuginfod", "Download debug info from DEBUGINFOD_URLS"},
  {"--tag NAME=VALUE...", "Labels to keep with the session"},
  {"-q, --quiet", "Print only warnings"},
  {"[-- COMMAND...]", "The command to run"},
}

---@param text string
---@param flag string
---@return integer
local function whole_number(text, flag)
  local number = math.tointeger(tonumber(text)) or 0
  if number < 1 then
    rprof.usage(("%s takes a whole number above 0, not '%s'"):format(flag, text))
  end
  return number
end

local pids = {}
for pid in table.concat(args.pid, ","):gmatch("[^,]+") do
  table.insert(pids, whole_number(pid, "--pid"))
end
if #args.command == 0 and #pids == 0 and not args.all_cpus then
  rprof.usage("nothing to record: give a command, --pid or --all-cpus")
end
local unwind, stack = args.call_graph:match("^([^,]*),?(.*)$")

local s = rprof.record{
  args.command,
  pid = pids,
  system = args.all_cpus,
  event = args.event,
  freq = args.freq == "max" and "max" or args.freq and whole_number(args.freq, "--freq"),
  period = args.count,
  duration = args.duration,
  delay = args.delay / 1000,
  wall = args.wall,
  gl = args.gl_calls and {calls = true} or args.gl,
  unwind = unwind,
  stack = stack ~= "" and whole_number(stack, "--call-graph") or nil,
  depth = args.depth,
  symbols = args.symbols,
  debuginfod = args.debuginfod,
  tags = rprof.tags(args.tag),
  out = args.output,
  quiet = args.quiet,
}

-- A command that ended by itself passes on its status.
os.exit(s.info.exit_status or s.info.ended ~= "cut-short")
