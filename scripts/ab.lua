-- Run two commands in turn, and say whether the second is slower.

local args = rprof.options{
  about = "Runs two commands interleaved, and compares them as `check` does, with the same statuses.",
  {"BASE", "A command, as one word for sh: './old --frames 100'"},
  {"NEW", "The other"},
  {"-r, --runs N", "Runs of each", type = "integer", default = 10},
  {"--warmup N", "Runs of each to do first, which are not recorded", type = "integer", default = 1},
  {"--threshold PCT", "The least change that matters [default: 5]", type = "number"},
  {"--duration S", "Stop each run after so many seconds", type = "number"},
  {"--gl", "Also read the GL instruments and frame times"},
  {"-o, --out DIR", "Where the sessions go [default: ./rprof_data/<time>-ab-<id>]"},
}
if args.runs < 1 then rprof.usage("--runs must be at least 1") end
local out = args.out or os.date("rprof_data/%Y%m%d-%H%M%S-ab-") .. ("%04x"):format(math.random(0, 0xffff))
local sessions = {base = {}, new = {}}

for round = 1 - args.warmup, args.runs do
  -- Each goes first in every other round, so that a machine that drifts favours neither.
  for _, side in ipairs(round % 2 == 1 and {"base", "new"} or {"new", "base"}) do
    local s = rprof.record{
      "sh", "-c", args[side],
      duration = args.duration, gl = args.gl, stdout = false, quiet = true, warn = round == 1,
      tags = {side = side}, out = ("%s/%s/run-%03d"):format(out, side, math.max(round, 0)),
    }
    local status = s.info.exit_status or 0
    if round < 1 or rprof.interrupted() then s:delete() else table.insert(sessions[side], s) end
    if rprof.interrupted() then os.exit(130) end
    if status ~= 0 then error(("`%s` ended with status %d"):format(args[side], status), 0) end
  end
end

local result = rprof.compare(sessions.base, sessions.new, {threshold = args.threshold})
result:filter("kind in ('total', 'frames') or verdict <> 'same'"):print()
io.stderr:write(("The sessions are in %s/base and %s/new.\n"):format(out, out))
os.exit(({["regression"] = 3, ["too few runs"] = 4})[result.outcome] or 0)
