-- Benchmark GL programs into one table of frame rates and instruments.

local args = rprof.options{
  about = "Runs each GL program under the GL layer, and prints one table of frame rates and instruments per frame.\n"
    .. "With no programs it runs the GL hacks of xscreensaver. One that fails gets a row that says why.",
  {"--warmup S", "Seconds to let each run first", default = 1},
  {"--duration S", "Seconds to measure each", default = 3},
  {"--folder DIR", "Where the hacks are", default = "/usr/libexec/xscreensaver"},
  {"--limit N", "Run only the first so many", type = "integer"},
  {"--out DIR", "Where the sessions and hacks.csv go [default: ./rprof_data/<time>-hacks]"},
  {"[PROGRAM...]", "A hack's name, or a command with spaces between its words"},
}
local out = args.out or os.date("rprof_data/%Y%m%d-%H%M%S-hacks")
local COLUMNS = {
  "program", "fps", "low_fps", "p99", "draw_calls", "vertices", "primitives", "depth_complexity", "texture_binds",
  "bytes_sent", "gpu_time", "problem",
}
local UNITS = {
  fps = "count", low_fps = "count", p99 = "ns", draw_calls = "count", vertices = "count", primitives = "count",
  depth_complexity = "count", texture_binds = "count", bytes_sent = "bytes", gpu_time = "ns",
}

---The first bytes of a file, which in a program name the libraries that it links.
---@param path string
---@return string
local function start_of(path)
  local file <close> = io.open(path, "rb")
  return file and file:read(1 << 16) or ""
end

---@return string[]
local function installed_hacks()
  local hacks = {}
  for _, name in ipairs(rprof.list(args.folder)) do
    if not name:find("^xscreensaver") and start_of(args.folder .. "/" .. name):find("libGL.so", 1, true) then
      table.insert(hacks, name)
    end
  end
  if #hacks == 0 then
    error(("there are no GL hacks in %s; install xscreensaver-gl, or name some programs"):format(args.folder), 0)
  end
  return hacks
end

---@param program string
---@return string[]
local function command_of(program)
  local hack, words = args.folder .. "/" .. program, {}
  -- By default a hack sleeps between frames.
  if not program:find("/") and start_of(hack) ~= "" then return {hack, "-delay", "0"} end
  for word in program:gmatch("%S+") do table.insert(words, word) end
  return words
end

---@param program string
---@param folder string
---@return table<string, any>
local function measure(program, folder)
  local s = rprof.record{
    command_of(program), gl = true, delay = args.warmup, duration = args.duration,
    env = {vblank_mode = 0, __GL_SYNC_TO_VBLANK = 0}, stdout = false, stderr = false,
    out = folder, quiet = true, warn = false,
  }
  local row = s:frame_stats():filter("source = 'swap' and frames > 0"):sort("-frames")[1] or {}
  for counter in s:counter_stats():rows() do
    row[counter.name:gsub("^gl%.", "")] = counter.per_frame
  end
  if (s.info.exit_status or 0) ~= 0 then
    row.problem = ("it ended with status %d"):format(s.info.exit_status)
  elseif not row.frames then
    row.problem = "it drew no frame"
  end
  return row
end

local programs, rows = #args.program > 0 and args.program or installed_hacks(), {}
for number, program in ipairs(programs) do
  local name = program:gsub("[^%w]+", "-"):sub(1, 40)
  local has_run, row = pcall(measure, program, ("%s/%d-%s"):format(out, number, name))
  rows[number] = has_run and row or {problem = tostring(row):match("[^\n]*")}
  rows[number].program = program
  if number == args.limit or rprof.interrupted() then break end
end

local results = rprof.dataframe(rows, {columns = COLUMNS, units = UNITS})
results:write(out .. "/hacks.csv")
results:print()
