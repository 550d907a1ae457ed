-- Run SQL over the tables of sessions.

local args = rprof.options{
  about = "Runs SQL over the tables of sessions. With several, each table has a `session` column.",
  {"QUERY", "A SELECT, such as: select symbol, sum(weight) from samples group by 1"},
  {"[SESSION...]", "Sessions' folders [default: the newest under ./rprof_data]"},
  {"--format FORMAT", "How to print the rows", choices = {"table", "csv", "json", "md"}, default = "table"},
}

local sessions = {}
for index = 1, math.max(#args.session, 1) do
  sessions[index] = rprof.open(args.session[index])
end
rprof.sql(args.query, sessions):print(args.format)
