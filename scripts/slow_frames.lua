-- Say why the slow frames of a GL trace were slow.

local args = rprof.options{
  about = "Finds the slow frames of a trace, their slow calls, and what ran and waited inside those.",
  {"-o, --output DIR", "A new folder for the replay's session [default: ./rprof_data/<time>-<name>]"},
  {"--factor X", "A frame is slow if it takes so many times the median", type = "number", default = 2},
  {"--top N", "How many of the slowest frames to explain", type = "integer", default = 3},
  {"--flamegraph FILE", "Where to draw slow frames against the others [default: in the session's folder]"},
  {"TRACE", "An apitrace trace, or the session of a replay"},
}

---@param title string
---@param contents any
local function section(title, contents)
  print(("\n%s\n%s"):format(title, contents))
end

local manifest <close> = io.open(args.trace .. "/manifest.json")
local s = manifest and rprof.open(args.trace) or rprof.replay(args.trace, {out = args.output})
local is_whole = #s.diagnostics:filter("kind = 'replay-failed'") == 0
local is_sampled = #s.samples:filter("event = 'off-cpu'") > 0

local steady = s.frames:filter("frame > 0 and duration is not null")
if #steady == 0 then error(args.trace .. " has no timed frame after the first", 0) end
section("Frames", s:frame_stats())
local slow = steady:sql([[
  select * from (select *, median(duration) over (partition by surface) as typical from df) as rated
  where duration > ? * typical order by duration desc]], args.factor)
print(("\n%d of %d frames took over %g times the median."):format(#slow, #steady, args.factor))

for frame in slow:head(args.top):rows() do
  local calls = s:frame(frame.frame)
  local worst = calls:filter("duration is not null"):sort("-duration")
  if #worst == 0 then break end
  local dear = calls:filter("duration >= ?", math.max(worst[1].duration // 10, (worst[5] or worst[#worst]).duration))
  local ratio = frame.duration / frame.typical
  section(("Frame %d took %.1f times the median. Its slowest calls:"):format(frame.frame, ratio), dear)
  if is_sampled then
    local inside = s:within(worst:head(1))
    local ran = inside:top{by = {"thread", "symbol"}}:filter("self > 0"):select("thread, symbol, module, self")
    if #ran > 0 then section(("What ran inside %s:"):format(worst[1].name), ran:head(6)) end
    local caller = inside:filter("tid = pid")
    local waited = caller:top{event = "off-cpu", by = "module"}:filter("total > ?", worst[1].duration // 2)
    if #waited > 0 then
      local path = caller:tree{event = "off-cpu", min_pct = 50}:filter("module != '[kernel]'")
      section("Where it waited, innermost last:", path:select("symbol, module, total"):tail(6))
    end
  end
end

if is_sampled and #slow > 0 and #slow < #steady then
  local change = rprof.diff(s:outside(slow), s:within(slow))
  section("What a slow frame runs that the others do not", change:head(8))
  print("\nDrawn in " .. change:flamegraph(args.flamegraph or s.path .. "/slow_frames.svg"))
end

local findings = s:lint()
if #findings > 0 then section("Findings", findings:head(8)) end
os.exit(is_whole)
