-- Write a session for another viewer.

local args = rprof.options{
  about = "Writes a session for another viewer.",
  {"SESSION", "A session's folder"},
  {"FILE", "NAME.callgrind or callgrind.out, for KCacheGrind"},
  {"--format FORMAT", "The format, where the file's name does not give it"},
  {"-e, --event EVENT", "The event to export [default: the CPU event]"},
}

rprof.open(args.session):export(args.file, {format = args.format, event = args.event})
