-- Count a program's instructions and calls with Valgrind, beside its sampled time.

local args = rprof.options{
  about = "Runs a program twice: sampled, and then under Valgrind's callgrind. Prints each function's time beside\n"
    .. "its exact instructions and calls, and leaves the sessions `sampled` and `counted` in DIR.",
  {"--out DIR", "Where the results go [default: ./rprof_data/<time>-callgrind]"},
  {"--cache", "Simulate the caches and branches too"},
  {"-n, --limit N", "The most rows", type = "integer", default = 20},
  {"-- COMMAND...", "The program to run"},
}
local out = args.out or os.date("rprof_data/%Y%m%d-%H%M%S-callgrind")
local file = out .. "/callgrind.out"

local sampled = rprof.record{args.command, out = out .. "/sampled", quiet = true}
local simulate = args.cache and "yes" or "no"
local status = rprof.spawn{
  "valgrind", "--quiet", "--tool=callgrind", "--separate-recs=1", "--callgrind-out-file=" .. file:gsub("%%", "%%%%"),
  "--cache-sim=" .. simulate, "--branch-sim=" .. simulate, "--", args.command,
}:wait()
local counted = rprof.open(file):save(out .. "/counted")

local counts = counted:top():select("symbol, module, self as instructions, calls")
local times = sampled:top():select("symbol, module, self as time, self_pct as time_pct")
local both = counts:join(times, {on = {"symbol", "module"}, how = "full"})
print(both:with{ns_per_call = "time / calls"}:sort("-time", "-instructions"):head(args.limit))
print(("\nTo ask more: rprof-shell %s"):format(counted.path))
os.exit(status)
