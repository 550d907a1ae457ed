-- Builds the notebooks' programs, each run in a new folder under ./rprof_data.

local build = {}
local notebook = arg[0] or ""
local sources = (notebook:match("^(.*)/") or ".") .. "/programs/"
build.folder = os.date("rprof_data/%Y%m%d-%H%M%S-notebook-") .. ("%04x"):format(math.random(0, 0xffff))
rprof.write(build.folder .. "/notebook.txt", notebook .. "\n")

---Compiles a source file, optimized and with debug info.
---@param source string Its name in `programs`.
---@param flags? string[]
---@return string program
function build.program(source, flags)
  local program = build.folder .. "/" .. source:match("^[^.]+")
  local compiler = source:match("%.cpp$") and "c++" or "cc"
  local status = rprof.spawn{compiler, "-O2", "-g", sources .. source, flags or {}, "-o", program}:wait()
  assert(status == 0, "cannot build " .. source)
  return program
end

return build
