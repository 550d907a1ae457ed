//! Sessions of other tools' files, which are held in memory.

use super::{Session, folder};
use crate::gl::tables;
use rprof_collectors::gl::{self, CaptureOptions};
use rprof_collectors::import::{self, Imported};
use rprof_model::{Ending, Info, Result};
use std::path::Path;

impl Session {
    pub(super) fn of_file(path: &Path, Imported { format, command, log }: Imported) -> Result<Self> {
        let times = &log.call_times;
        let timed = || {
            (0..log.calls.len()).filter_map(|call| Some((times.start.get(call)?, times.duration.get(call)?)))
        };
        let start = timed().next().map(|(start, _)| start);
        let end = timed().next_back().map(|(start, duration)| start.saturating_add(duration));
        let info = Info {
            format: Some(format.into()),
            trace: std::path::absolute(path)
                .ok()
                .filter(|_| format == import::TRACE)
                .map(|path| path.display().to_string()),
            command,
            start,
            duration: end.zip(start).map_or(0, |(end, start)| end.saturating_sub(start)),
            ended: Ending::Exit,
            ..Info::default()
        };
        Self::held(path, info, tables::of(&log, None, None)?, log.diagnostics)
    }

    /// Traces a program into `out`, or by default into a new file under `./rprof_data`.
    pub fn trace(
        options: &CaptureOptions,
        out: Option<&Path>,
        report: &mut dyn FnMut(String),
    ) -> Result<Self> {
        rprof_model::interrupt::check_before_starting()?;
        let by_default =
            || folder::default_paths(&options.command.program(), ".trace").find(|path| !path.exists());
        let path = out.map(Into::into).or_else(by_default).unwrap_or_default();
        let trace = gl::capture(options, &path, report)?;
        Self::of_file(
            &path,
            Imported { format: import::TRACE, command: Some(options.command.quoted()), log: trace.log },
        )
    }
}
