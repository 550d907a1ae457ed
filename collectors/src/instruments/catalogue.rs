//! Which GL instruments a display's driver has.

use rprof_probe_shared::gl::{Description, Driver, GlSource, INSTRUMENTS};
use std::process::{Command, Stdio};

/// An instrument, on one driver.
pub struct Availability {
    /// Which one.
    pub instrument: &'static Description,
    /// None if the driver could not be asked.
    pub is_available: Option<bool>,
    /// Why it is not, or is not known to be.
    pub reason: Option<String>,
}

fn driver_of(display: &str) -> Option<Driver> {
    let output = Command::new("glxinfo").env("DISPLAY", display).stderr(Stdio::null()).output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let (_, compatibility) = text.split_once("OpenGL version string:")?;
    let words = compatibility.split("OpenGL ES").next()?.split([' ', ',', '\n']);
    Some(Driver {
        extensions: words.filter(|word| word.starts_with("GL_")).map(String::from).collect(),
        ..Driver::of_version(compatibility)
    })
}

/// Every instrument, as desktop GL on `display` has it.
pub fn availability(display: Option<&str>) -> Vec<Availability> {
    let driver = display.and_then(driver_of);
    let describe = |instrument: &'static Description| {
        let is_available = match instrument.source {
            GlSource::Calls | GlSource::Clock => Some(true),
            GlSource::Hardware => Some(false),
            source => driver.as_ref().map(|driver| driver.has(source)),
        };
        let reason = match (is_available, instrument.source.name()) {
            (Some(true), _) => None,
            (Some(false), Some(name)) => Some(format!("this driver has no {name}")),
            (Some(false), None) => Some(
                "only some chips' performance counters have it, and the layer does not read those".into(),
            ),
            (None, _) => Some("asking the driver takes a display and glxinfo".into()),
        };
        Availability { instrument, is_available, reason }
    };
    INSTRUMENTS.iter().map(describe).collect()
}
