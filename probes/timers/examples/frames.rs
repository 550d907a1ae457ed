//! Ten frames with timers and a counter. Run it alone for the report, or under `rprof-shell record`.

fn paint() {
    rprof::scope!("Painting");
    rprof::count!("rectangles", 3);
}

fn main() {
    for _ in 0..10 {
        {
            rprof::scope!("Frame");
            paint();
            rprof::scope!("Driver", "Flush");
        }
        rprof::frame();
    }
}
