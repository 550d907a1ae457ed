-- For cron: record a command, compare it with earlier nights, and write reports.

local args = rprof.options{
  about = "Records a command several times, compares that with the earlier nights, and writes report.html,\n"
    .. "report.md and report.json. It prints nothing unless the status is 3 for a regression, 4 for too few runs\n"
    .. "to tell, or 1 for a failure.",
  {"-o, --out DIR", "Where the reports and the nights are kept", default = "nightly"},
  {"-r, --runs N", "Runs each night", type = "integer", default = 10},
  {"--baseline N", "How many earlier nights to compare with", type = "integer", default = 7},
  {"--threshold PCT", "The least change that matters [default: 5]", type = "number"},
  {"--ignore REGEX", "Metrics to leave out"},
  {"--keep N", "Delete its own sessions, but for those of the last N nights [default: delete none]", type = "integer"},
  {"--tag NAME=VALUE...", "Labels to keep with tonight's sessions, such as commit=1a2b3c"},
  {"--duration S", "Stop each run after so many seconds", type = "number"},
  {"--wall", "Also record where threads wait"},
  {"--gl", "Also read the GL instruments and frame times"},
  {"--patience S", "How long to wait for an earlier run to end", type = "number", default = 3600},
  {"-- COMMAND...", "The command to run"},
}
if args.runs < 1 or args.baseline < 1 or (args.keep or 1) < 1 then
  rprof.usage("--runs, --baseline and --keep must be at least 1")
end
local TREND_NIGHTS = 90
local folder, tags = args.out .. "/nights", rprof.tags(args.tag)

---The sessions that this script made in one night's folder. Nothing else is compared or deleted.
---@param night string
---@return Session[]
local function runs_of(night)
  local runs = {}
  for _, name in ipairs(night:match("^%d+%-%d+%-%d+T[%d-]+$") and rprof.list(folder .. "/" .. night) or {}) do
    if name:match("^run%-%d+$") then
      local opens, s = pcall(rprof.open, ("%s/%s/%s"):format(folder, night, name))
      if opens and s.info.tags.night == night and s.info.tags.run == name then table.insert(runs, s) end
    end
  end
  return runs
end

---The runs of some nights that went well.
---@param nights string[]
---@param most integer How many of the last nights that have any.
---@return Session[]
local function good_runs(nights, most)
  local good = {}
  for index = #nights, 1, -1 do
    local before = #good
    for _, s in ipairs(most > 0 and runs_of(nights[index]) or {}) do
      if (s.info.exit_status or 0) == 0 and (s.info.ended == "exit" or s.info.ended == "duration") then
        table.insert(good, s)
      end
    end
    most = most - (#good > before and 1 or 0)
  end
  return good
end

-- Two runs at once would also spoil each other's figures.
if not rprof.lock(args.out .. "/.lock", args.patience) then
  error(("another run has had %s for over %g s"):format(args.out, args.patience), 0)
end
local nights = rprof.list(folder)
local night = ""
while night == "" or #rprof.list(folder .. "/" .. night) > 0 do
  rprof.sleep(night == "" and 0 or 0.2)
  night = os.date("!%Y-%m-%dT%H-%M-%S") --[[@as string]]
end
local log = rprof.write(("%s/%s/output.log"):format(folder, night), "")

local tonight = {}
for run = 1, args.runs do
  tags.night, tags.run = night, ("run-%03d"):format(run)
  local s = rprof.record{
    args.command, duration = args.duration, wall = args.wall, gl = args.gl, stdout = log, stderr = log,
    tags = tags, quiet = true, warn = false, out = ("%s/%s/%s"):format(folder, night, tags.run),
  }
  if rprof.interrupted() then os.exit(130) end
  if (s.info.exit_status or 0) ~= 0 then
    error(("%s ended with status %d; its output is in %s"):format(s.info.command, s.info.exit_status, log), 0)
  end
  tonight[run] = s
end

local earlier = good_runs(nights, args.baseline)
local options = {threshold = args.threshold, ignore = args.ignore, batch = "night"}
local result = #earlier > 0 and rprof.compare(earlier, tonight, options) or nil
local outcome = result and result.outcome or "first night"
local summary = result and result.caption or "There is no earlier night to compare with."

nights = rprof.list(folder)
local all = rprof.sessions(good_runs(nights, TREND_NIGHTS))
local runs = all.sessions:select("session, night, duration as wall"):join(all:sql(
  "select session, sum(weight) as cpu from samples where event <> 'off-cpu' group by session"), "session", "left")
local trend = runs:group_by("night"):agg{"median(wall) as wall", "median(cpu) as cpu", "count(*) as runs"}
local frames = all:sql([[
  select night, median(duration) as p50, quantile_cont(duration, 0.99) as p99 from frames
  where frame > 0 and duration is not null group by night order by night]])
local merged = rprof.sessions(tonight):merge()

local page = rprof.page(("%s: %s"):format(tonight[1].info.command, outcome))
page:add(summary, ("Night %s, on %s. %s"):format(night, tonight[1].info.host, table.concat(args.tag, ", ")))
if result then page:heading("Against the earlier nights"):add(result) end
page:heading("Trends"):add(trend:plot{kind = "line", x = "night", y = {"wall", "cpu"}, title = "The median run"})
if #frames > 0 then page:add(frames:plot{kind = "line", x = "night", y = {"p50", "p99"}, title = "Frame times"}) end
if #merged.samples > 0 then
  page:heading("Tonight's functions, over all its runs"):add(merged:top():head(20))
  page:add(result and rprof.diff(earlier, tonight):flamegraph() or merged:flamegraph())
end
if #merged.diagnostics > 0 then page:heading("Diagnostics"):add(merged.diagnostics) end
page:write(args.out .. "/report.html")
page:write(args.out .. "/report.md")
rprof.write(args.out .. "/report.json", rprof.json{
  night = night, outcome = outcome, summary = summary, command = tonight[1].info.command, tags = rprof.tags(args.tag),
  metrics = result or {}, trend = trend, diagnostics = merged.diagnostics,
} .. "\n")

local kept = 0
for index = args.keep and #nights or 0, 1, -1 do
  local own = runs_of(nights[index] or "")
  kept = kept + (#own > 0 and 1 or 0)
  if kept > args.keep and #own > 0 then
    for _, s in ipairs(own) do s:delete() end
    os.remove(("%s/%s/output.log"):format(folder, nights[index]))
    os.remove(folder .. "/" .. nights[index]) -- This fails for a folder that has anything else.
  end
end

local status = ({["regression"] = 3, ["too few runs"] = 4})[outcome]
if status then
  print(("%s\nSee %s/report.html"):format(summary, args.out))
  os.exit(status)
end
