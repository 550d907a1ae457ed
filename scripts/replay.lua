-- Time each call of an apitrace trace, and sample the replay.

local args = rprof.options{
  about = "Replays an apitrace trace, times each call, samples the driver meanwhile, and saves a session.\n"
    .. "If the replay fails, the calls up to there are saved and the exit status is 1.",
  {"-o, --output DIR", "A new folder for the session [default: ./rprof_data/<time>-<name>]"},
  {"--frames FIRST-LAST", "Keep only these frames, or one; they count from 0"},
  {"--runs N", "Time it so many times, for medians and spread", type = "integer", default = 1},
  {"-F, --freq HZ", "Samples a second", type = "integer", default = 999},
  {"--gl", "Also read the GL instruments in each frame"},
  {"--no-samples", "Do not sample"},
  {"--no-gpu", "Skip the pass for GPU times and pixels"},
  {"--timeout S", "Stop if one call takes so many seconds", type = "number", default = 60},
  {"-q, --quiet", "Print only warnings"},
  {"TRACE", "The trace"},
}

local frames
if args.frames then
  local first, last = args.frames:match("^(%d+)%-(%d+)$")
  first = first or args.frames:match("^%d+$")
  if not first then rprof.usage(("--frames takes FIRST-LAST or one frame, not '%s'"):format(args.frames)) end
  frames = {math.tointeger(first), math.tointeger(last or first)}
end

local s = rprof.replay(args.trace, {
  frames = frames,
  runs = args.runs,
  freq = args.freq,
  sample = not args.no_samples,
  gl = args.gl,
  gpu = not args.no_gpu,
  timeout = args.timeout,
  out = args.output,
  quiet = args.quiet,
})

os.exit(#s.diagnostics:filter("kind = 'replay-failed'") == 0)
