//! The pass that measures the GPU. It is apart because its queries change the CPU's times.

use super::Replay;
use crate::import::glretrace;
use foldhash::HashMap;
use rprof_model::gl::Times;
use rprof_model::{Context, Diagnostics, Result};

impl Replay<'_> {
    /// Whether the program runs queries of a kind that cannot be nested in glretrace's.
    fn has_own_queries(&self, target: &str) -> bool {
        let mut begun = self.log.invocations.iter().filter(|call| call.name.starts_with("glBeginQuery"));
        begun.any(|call| call.argument("target").is_some_and(|name| name.contains(target)))
    }

    /// Adds the GPU time and the pixels of each draw to the `calls`' times.
    pub fn measure_gpu(
        &self,
        calls: &mut Times,
        diagnostics: &mut Diagnostics,
        report: &mut dyn FnMut(String),
    ) -> Result<()> {
        let mut flags = Vec::new();
        for (flag, target, what) in
            [("--pgpu", "TIME_ELAPSED", "GPU times"), ("--ppd", "SAMPLES_PASSED", "pixel counts")]
        {
            let clashes = self.has_own_queries(target);
            diagnostics.add(
                "no-gpu-figures",
                clashes.into(),
                format!("there are no {what}: the program runs such queries itself"),
            );
            flags.extend((!clashes).then_some(flag));
        }
        if flags.is_empty() {
            return Ok(());
        }
        let mut pass = self.pass(&flags, 0)?;
        let status = pass.run(report)?;
        let output = std::fs::read(pass.output.path()).context(|| "cannot read what glretrace wrote")?;
        let measured = glretrace::read(&String::from_utf8_lossy(&output)).unwrap_or_default();
        let rows: HashMap<u32, usize> = (0..measured.calls.len())
            .filter(|&row| measured.invocation(row).program.is_some())
            .map(|row| (measured.calls[row].number, row))
            .collect();
        for (index, row) in self
            .log
            .calls
            .iter()
            .enumerate()
            .filter_map(|(index, call)| Some((index, *rows.get(&call.number)?)))
        {
            let Times { gpu_start, gpu_duration, pixels, .. } = &measured.call_times;
            for (from, to) in [
                (gpu_start, &mut calls.gpu_start),
                (gpu_duration, &mut calls.gpu_duration),
                (pixels, &mut calls.pixels),
            ] {
                from.get(row).inspect(|&value| to.set(index, value));
            }
        }
        diagnostics.merge(&measured.diagnostics);
        if let Some(cause) = pass.failure(status) {
            diagnostics.add(
                "no-gpu-figures",
                1,
                format!(
                    "GPU times and pixel counts are {}: {cause}",
                    if rows.is_empty() { "missing" } else { "incomplete" }
                ),
            );
        }
        Ok(())
    }
}
