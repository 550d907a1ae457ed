-- Fail if repeated runs of a new build are slower, beyond noise.

local args = rprof.options{
  about = "Compares repeated runs. The status is 3 for a regression, 4 if there are too few runs to tell, and else 0.",
  {"BASE", "A folder of sessions, each one run"},
  {"NEW", "The same"},
  {"--threshold PCT", "The least change that matters [default: 5]", type = "number"},
  {"--ignore REGEX", "Metrics to leave out"},
  {"--batch TAG", "A tag that tells the base's nights or machines apart"},
  {"-e, --event EVENT", "The event of the functions' costs [default: the CPU event]"},
  {"--format FORMAT", "How to print the rows", choices = {"table", "csv", "json", "md"}, default = "table"},
  {"-o, --out FILE", "Also write an .html or .md page"},
}

local result = rprof.compare(args.base, args.new, {
  threshold = args.threshold, ignore = args.ignore, batch = args.batch, event = args.event,
})
if args.format == "table" then
  result:filter("kind in ('total', 'frames') or verdict <> 'same'"):print()
else
  result:print(args.format)
  io.stderr:write(result.caption or "", "\n")
end
if args.out then
  rprof.page(("%s against %s: %s"):format(args.new, args.base, result.outcome)):add(result):write(args.out)
end
os.exit(({["regression"] = 3, ["too few runs"] = 4})[result.outcome] or 0)
