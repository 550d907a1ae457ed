-- Say what stands out in a session, as text or as a page.

local args = rprof.options{
  about = "Says what stands out in a session, and where its time went by process, thread, module and symbol.",
  {"[SESSION]", "A session's folder, or another tool's file [default: the newest under ./rprof_data]"},
  {"-e, --event EVENT", "Only this event; `off-cpu` is waiting, and `wall` both"},
  {"-n, --limit N", "The most rows in each table", type = "integer", default = 30},
  {"-o, --out FILE", "Write it to a file. An .html or .md page has pictures too"},
}

local text = rprof.open(args.session):report{event = args.event, limit = args.limit, out = args.out}
if not args.out then print(text) end
