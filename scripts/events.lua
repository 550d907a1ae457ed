-- List the events that can be sampled or counted here.

local args = rprof.options{
  about = "Lists the events that you can sample or count on this machine.",
  {"[TEXT]", "Only those with this in their name or kind", default = ""},
}

rprof.events():filter("strpos(event, ?) > 0 or kind = ?", args.text, args.text):print()
