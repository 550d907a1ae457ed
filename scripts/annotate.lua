-- Show the weight on each source line or instruction.

local args = rprof.options{
  about = "Shows the weight on each source line or instruction of a function or a source file.",
  {"[SESSION]", "A session's folder [default: the newest under ./rprof_data]"},
  {"[SYMBOL...]", "Functions or source files [default: the hottest function]"},
  {"-e, --event EVENT", "The event to weigh by [default: the CPU event]"},
  {"--asm", "Show instructions"},
  {"--fold-inlined", "Credit inlined code to the line that called it"},
  {"--remap FROM=TO...", "Where source that was compiled in FROM is now"},
}

local remap = {}
for _, pair in ipairs(args.remap) do
  local from, to = pair:match("^([^=]+)=(.+)$")
  if not from then rprof.usage(("--remap takes FROM=TO, not '%s'"):format(pair)) end
  remap[from] = to
end

-- A first word that names no folder is a symbol.
local folder = args.session and io.open(args.session .. "/.")
if folder then
  folder:close()
elseif args.session then
  table.insert(args.symbol, 1, args.session)
end
local s = rprof.open(folder and args.session or nil)

if #args.symbol == 0 then
  local hottest = s:top{event = args.event}[1] or error("the session has no samples", 0)
  args.symbol = {hottest.symbol}
end

local options = {event = args.event, asm = args.asm, fold_inlined = args.fold_inlined, remap = remap}
for _, symbol in ipairs(args.symbol) do
  local lines = s:annotate(symbol, options)
  local weights = "self_pct, total_pct"
  if args.asm then
    print(lines:select(weights, "address, line, instruction"))
  else
    -- A table for each file, so that its path does not crowd out the source.
    for row in lines:sql("select distinct file from df"):rows() do
      print(("\n%s, in %s"):format(symbol, row.file or "no known file"))
      print(lines:filter("file is not distinct from ?", row.file):select(weights, "line, source"))
    end
  end
end
