//! What each GL function does to the state that the rules follow.

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    None,
    /// Binds an object, to its `target` if it has one.
    Bind,
    /// Sets a value that only the functions of its family change.
    Set(&'static str),
    Enable,
    ActiveTexture,
    Map,
    Unmap,
    Copy,
    Upload(&'static str),
    Readback,
    Finish,
    Compile,
    /// May write to a buffer or a texture.
    Writes,
    /// May change the bindings whose function starts so.
    Forgets(&'static str),
}

pub fn effect(name: &str) -> Effect {
    const FAMILIES: [&str; 19] = [
        "glBlendFunc",
        "glBlendEquation",
        "glBlendColor",
        "glDepthFunc",
        "glDepthMask",
        "glColorMask",
        "glCullFace",
        "glFrontFace",
        "glViewport",
        "glScissor",
        "glClearColor",
        "glClearDepth",
        "glStencilFunc",
        "glStencilOp",
        "glStencilMask",
        "glPolygonOffset",
        "glLineWidth",
        "glMatrixMode",
        "glShadeModel",
    ];
    let name = ["ARB", "EXT", "OES"].iter().find_map(|vendor| name.strip_suffix(vendor)).unwrap_or(name);
    let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    match name {
        "glBindBuffer" | "glBindTexture" | "glBindVertexArray" | "glBindFramebuffer"
        | "glBindRenderbuffer" | "glUseProgram" => Effect::Bind,
        "glEnable" | "glDisable" => Effect::Enable,
        "glActiveTexture" => Effect::ActiveTexture,
        "memcpy" => Effect::Copy,
        "glFinish" => Effect::Finish,
        "glCompileShader" | "glLinkProgram" | "glProgramString" | "glCreateShaderProgramv" => Effect::Compile,
        "glBufferData" | "glBufferSubData" => Effect::Upload("glBindBuffer"),
        "glNamedBufferData" | "glNamedBufferSubData" => Effect::Upload(""),
        "glEnablei" | "glDisablei" => Effect::Forgets("glEnable"),
        _ if starts(&["glTexImage", "glTexSubImage", "glCompressedTexImage", "glCompressedTexSubImage"]) => {
            Effect::Upload("glBindTexture")
        }
        _ if starts(&["glMapBuffer", "glMapNamedBuffer"]) => Effect::Map,
        _ if starts(&["glUnmap"]) => Effect::Unmap,
        _ if starts(&[
            "glReadPixels",
            "glReadnPixels",
            "glGetTexImage",
            "glGetTextureImage",
            "glGetTextureSubImage",
            "glGetBufferSubData",
            "glGetNamedBufferSubData",
            "glGetQueryObject",
        ]) =>
        {
            Effect::Readback
        }
        _ if starts(&[
            "glCopy",
            "glClearBufferData",
            "glClearBufferSub",
            "glClearNamedBuffer",
            "glClearTex",
            "glDispatch",
            "glMemoryBarrier",
            "glBeginTransformFeedback",
            "glInvalidate",
            "glGenerateMipmap",
            "glTextureSubImage",
        ]) =>
        {
            Effect::Writes
        }
        _ if starts(&["glBindBuffer"]) => Effect::Forgets("glBindBuffer"),
        _ if starts(&["glBindTexture", "glBindMultiTexture"]) => Effect::Forgets("glBindTexture"),
        _ if starts(&[
            "glDelete",
            "glPopAttrib",
            "glPopClientAttrib",
            "glCallList",
            "glNewList",
            "glEndList",
            "glUseProgram",
        ]) || name.contains("MakeC")
            || name.contains("SetCurrent") =>
        {
            Effect::Forgets("")
        }
        _ => FAMILIES.into_iter().find(|family| name.starts_with(family)).map_or(Effect::None, Effect::Set),
    }
}
