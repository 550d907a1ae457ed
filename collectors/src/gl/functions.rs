//! What a GL function does, by its name.

/// The functions of GLX and EGL that end a frame.
pub const SWAPS: [&str; 6] = [
    "glXSwapBuffers",
    "glXSwapBuffersMscOML",
    "eglSwapBuffers",
    "eglSwapBuffersWithDamageEXT",
    "eglSwapBuffersWithDamageKHR",
    "eglPostSubBufferNV",
];
pub const MAKE_CURRENT: [&str; 3] = ["glXMakeCurrent", "glXMakeContextCurrent", "eglMakeCurrent"];
pub const CREATE_CONTEXT: [&str; 4] =
    ["glXCreateContext", "glXCreateNewContext", "glXCreateContextAttribsARB", "eglCreateContext"];

/// A trace from any system can be read, and glretrace replays those of WGL and CGL through GLX.
pub fn is_swap(name: &str) -> bool {
    SWAPS.contains(&name)
        || ["wglSwapBuffers", "wglSwapLayerBuffers", "wglSwapMultipleBuffers", "CGLFlushDrawable"]
            .contains(&name)
}

pub fn ends_frame(name: &str) -> bool {
    is_swap(name) || name == "glFrameTerminatorGREMEDY"
}

pub fn makes_current(name: &str) -> bool {
    MAKE_CURRENT.contains(&name)
        || ["wglMakeCurrent", "wglMakeContextCurrentARB", "CGLSetCurrentContext"].contains(&name)
}

pub fn creates_context(name: &str) -> bool {
    CREATE_CONTEXT.contains(&name) || name.starts_with("wglCreateContext") || name == "CGLCreateContext"
}

pub fn uses_program(name: &str) -> bool {
    ["glUseProgram", "glUseProgramObjectARB"].contains(&name)
}

pub fn maps(name: &str) -> bool {
    ["glMapBuffer", "glMapNamedBuffer", "glMapObjectBuffer"].iter().any(|start| name.starts_with(start))
}

pub fn draws(name: &str) -> bool {
    const STARTS: [&str; 5] =
        ["glDispatchCompute", "glBlitFramebuffer", "glCallList", "glRect", "glEvalMesh"];
    const PARTS: [&str; 6] = [
        "DrawArrays",
        "DrawElements",
        "DrawRangeElements",
        "DrawPixels",
        "DrawTransformFeedback",
        "DrawMeshTasks",
    ];
    ["glClear", "glBegin"].contains(&name)
        || STARTS.iter().any(|start| name.starts_with(start))
        || PARTS.iter().any(|part| name.contains(part))
}

/// Whether a replay makes this very call. glretrace leaves out those that only ask, and asks
/// things of its own.
pub fn is_replayed_as_it_is(name: &str) -> bool {
    let has_effect = ["Image", "Location", "Index", "Handle"].iter().any(|part| name.contains(part));
    let only_asks = name.starts_with("glIs") || name.starts_with("glGet") && !has_effect;
    name.starts_with("gl") && !name.starts_with("glX") && !only_asks
}
