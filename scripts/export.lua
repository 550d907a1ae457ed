-- Write a session for another viewer.

local args = rprof.options{
  about = "Writes a session for another viewer.",
  {"SESSION", "A session's folder, or another tool's file"},
  {"FILE", "NAME.pb.gz, .folded, .callgrind, .speedscope.json, .firefox.json, or .json for Perfetto"},
  {"--format FORMAT", "pprof, folded, callgrind, speedscope, firefox or chrome, where the name does not give it"},
  {"-e, --event EVENT", "The event to export [default: the CPU event]"},
}

rprof.open(args.session):export(args.file, {format = args.format, event = args.event})
