-- Show which functions cost more or less on one side.

local args = rprof.options{
  about = "Lists each function's self weight on two sides, with the greatest change first.",
  {"BASE", "A session, another tool's file, or a folder of them"},
  {"NEW", "The same"},
  {"-e, --event EVENT", "The event to compare [default: the CPU event]"},
  {"--by KEY...", "What a row is, such as module or thread [default: symbol]"},
  {"--basis BASIS", "What weights are divided by", choices = {"total", "share", "second", "frame"}},
  {"-n, --limit N", "The most rows [default: 30 in a table, else all]", type = "integer"},
  {"--format FORMAT", "How to print the rows", choices = {"table", "csv", "json", "md"}, default = "table"},
  {"-o, --out FILE", "Write an .html or .md page, with a flame graph of the change"},
}

local options = {event = args.event, by = #args.by > 0 and args.by or nil, basis = args.basis}
local change = rprof.diff(args.base, args.new, options)
if not args.out then
  change:head(args.limit or args.format == "table" and 30 or #change):print(args.format)
  return
end

local page = rprof.page(("%s against %s"):format(args.new, args.base))
page:add("A positive delta means that the new side costs more. From low to high is its 95 % interval.")
page:add(change:head(args.limit or 200))
if #change > 0 then
  page:add(change:head(12):plot{kind = "bar", y = {"base", "new"}, title = "The greatest changes"})
end
local has_stacks, flames = pcall(change.flamegraph, change)
if has_stacks then page:heading("Flame graph"):add(flames) end
page:write(args.out)
