-- Run SQL over the tables of sessions.

local args = rprof.options{
  about = "Runs SQL over the tables of sessions. Each table also has `session`, `host`, `date`, `day` and the tags.",
  {"QUERY", "A SELECT, such as: select symbol, sum(weight) from samples group by 1"},
  {"[SESSION...]", "Sessions, folders of them, or one dataset [default: the newest under ./rprof_data]"},
  {"--format FORMAT", "How to print the rows", choices = {"table", "csv", "json", "md"}, default = "table"},
  {"--spark MASTER", "Run it on Spark, over a dataset; such as spark://HOST:7077 or local[*]"},
}

local sessions = rprof.sessions(#args.session > 0 and args.session or rprof.open().path, {spark = args.spark})
sessions:sql(args.query):print(args.format)
