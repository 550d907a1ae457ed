-- Write a session for another viewer, or add sessions to a dataset.

local args = rprof.options{
  about = "Writes a session for another viewer: export SESSION FILE\n"
    .. "Or adds sessions to a Parquet dataset, each once: export --dataset DIR SESSION...",
  {"PATH...", "FILE is NAME.pb.gz, .folded, .callgrind, .speedscope.json, .firefox.json, or .json for Perfetto"},
  {"--format FORMAT", "pprof, folded, callgrind, speedscope, firefox or chrome, where the name does not give it"},
  {"-e, --event EVENT", "The event to export [default: the CPU event]"},
  {"--dataset DIR", "The dataset, or a new folder for one"},
}

if args.dataset then
  if args.format or args.event then rprof.usage("a dataset has one format, and every event") end
  local sessions = rprof.sessions(args.path)
  print(("added %d of %d sessions to %s"):format(sessions:export(args.dataset), #sessions, args.dataset))
elseif #args.path == 2 then
  rprof.open(args.path[1]):export(args.path[2], {format = args.format, event = args.event})
else
  rprof.usage("give a SESSION and a FILE, or --dataset")
end
