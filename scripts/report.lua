-- Say where the time went, by process, module and symbol.

local args = rprof.options{
  about = "Says where a session's time went, by process, thread, module and symbol.",
  {"[SESSION]", "A session's folder, or another tool's file [default: the newest under ./rprof_data]"},
  {"-e, --event EVENT", "Only this event; `off-cpu` is waiting, and `wall` both"},
  {"-n, --limit N", "The most rows in each table", type = "integer", default = 30},
}

print(rprof.open(args.session):report{event = args.event, limit = args.limit})
