-- The recipe: profile the whole system while glxgears, or any command, runs.

local args = rprof.options{
  about = "Starts a program, lets it warm up, samples the whole system, and leaves a report and pictures.",
  {"--warmup S", "Seconds to let it run first", default = 5},
  {"--duration S", "Seconds to sample", default = 60},
  {"--depth N", "Keep only so many innermost frames [default: all]", type = "integer"},
  {"--out DIR", "Where the results go [default: ./rprof_data/<time>-recipe-<id>]"},
  {"[-- COMMAND...]", "The program to run", default = "glxgears"},
}
local out = args.out or os.date("rprof_data/%Y%m%d-%H%M%S-recipe-") .. ("%04x"):format(math.random(0, 0xffff))

-- With no display, this starts an Xvfb. The shell ends it, and the program, however we leave.
local has_display, display = pcall(rprof.display)
if not has_display then
  rprof.warn("there is no display: " .. display)
end

-- The X server and the kernel do much of a GL program's work, so sample them too if we may.
local system, obstacle = rprof.can_sample_system()
if not system then
  rprof.warn("sampling only the program, not the whole system: " .. obstacle)
end

local s = rprof.record{
  args.command,
  env = {DISPLAY = has_display and display},
  system = system,
  delay = args.warmup,
  duration = args.duration,
  depth = args.depth,
  out = out .. "/session",
}
if not s.info.start and s.info.exit_status then
  error(("%s ended with status %d during the warm-up"):format(s.info.command, s.info.exit_status), 0)
end

s:report{out = out .. "/report.txt", limit = 100}
s:flamegraph(out .. "/flamegraph.svg", {by = {"process", "thread"}})
s:callgraph(out .. "/callgraph.png")
s:callgraph(out .. "/callgraph.dot")
s:export(out .. "/callgrind.out")

print(s:top{by = {"process", "symbol"}}:select("self_pct, total_pct, process, module, symbol"):head(20))
print(("\nThe report and pictures are in %s. To ask more: rprof-shell %s"):format(out, s.path))
