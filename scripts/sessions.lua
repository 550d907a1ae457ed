-- List sessions, with their dates and tags.

local args = rprof.options{
  about = "Lists sessions, oldest first, with their hosts, dates and tags.",
  {"[FOLDER...]", "Folders to search, patterns, or one dataset", default = "rprof_data"},
  {"--format FORMAT", "How to print the rows", choices = {"table", "csv", "json", "md"}, default = "table"},
}

rprof.sessions(args.folder).sessions:print(args.format)
