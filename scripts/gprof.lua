-- Count the calls of a program built with -pg, beside its sampled time.

local args = rprof.options{
  about = "Runs and samples a program that was built with -pg. Prints each function's time beside its exact calls,\n"
    .. "and leaves the sessions `sampled` and `counted` in DIR.",
  {"--out DIR", "Where the results go [default: ./rprof_data/<time>-gprof]"},
  {"-n, --limit N", "The most rows", type = "integer", default = 20},
  {"-- COMMAND...", "The program to run"},
}
local out = args.out or os.date("rprof_data/%Y%m%d-%H%M%S-gprof")
-- The program may change its folder before it writes.
local prefix = (out:find("^/") and "" or rprof.cwd() .. "/") .. out .. "/gmon"

local sampled = rprof.record{args.command, env = {GMON_OUT_PREFIX = prefix}, out = out .. "/sampled", quiet = true}
local file = ("%s.%d"):format(prefix, sampled.info.pid)
if not io.open(file) then
  error(("%s wrote no gmon.out: build it with -pg, and let it exit by itself"):format(args.command[1]), 0)
end
local program = sampled.modules:filter("module = ?", args.command[1]:match("[^/]*$"))[1]
local counted = rprof.open(file, {binary = program and program.path or args.command[1]}):save(out .. "/counted")

local times = sampled:top():select("symbol, module, self as time, self_pct as time_pct, total")
local both = counted:top():select("symbol, module, calls"):join(times, {on = {"symbol", "module"}, how = "left"})
print(both:with{ns_per_call = "total / calls"}:sort("-time", "-calls"):head(args.limit))
print(("\nTo ask more: rprof-shell %s"):format(counted.path))
os.exit(sampled.info.exit_status or 0)
