-- Write the header and libraries for timers and counters in your program.

local args = rprof.options{
  about = "Writes rprof.h, librprof.so, librprof-gl.so and their pkg-config files. Then build with:\n"
    .. "  cc app.c $(PKG_CONFIG_PATH=DIR/lib/pkgconfig pkg-config --cflags --libs rprof)",
  {"DIR", "Where `include` and `lib` go"},
}

print(table.concat(rprof.sdk(args.dir), "\n"))
