-- Run a command and count exactly: time, memory and events.

local args = rprof.options{
  about = "Runs a command, and gives its wall and CPU time, its peak memory and exact counts of events.",
  {"-e, --event EVENT...", "Events to count; see `rprof-shell events` [default: the usual ones]"},
  {"-r, --repeat N", "How often to run it", type = "integer", default = 1},
  {"--format FORMAT", "How to print the rows", choices = {"table", "csv", "json", "md"}, default = "table"},
  {"-- COMMAND...", "The command to run"},
}

rprof.stat{args.command, event = args.event, runs = args["repeat"]}:print(args.format)
