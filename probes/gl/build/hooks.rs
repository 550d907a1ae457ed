//! What the wrappers do. Each line has a pattern for the names of some functions, less any vendor's
//! suffix, and code for them. In that, `c` is the current context and `<name>` a parameter.

pub enum When {
    Before,
    After,
    /// With no context too. The code gets `call` in place of `c`.
    AlwaysBefore,
    AlwaysAfter,
}

use When::*;

#[rustfmt::skip]
pub const HOOKS: &[(When, &str, &str)] = &[
    // Contexts and frames.
    (AlwaysAfter, "(glX|egl)GetProcAddress", "result = lookup::found_by_name(<procname> as _, result)"),
    (AlwaysAfter, "glXCreate(New)?Context(Attribs|WithConfigSGIX)?|eglCreateContext", "window::created(result, <sharelist|share_list|share_context>)"),
    (AlwaysAfter, "(glX|egl)DestroyContext", "window::destroyed(<ctx>)"),
    (AlwaysBefore, "glXMake(Context)?Current(ReadSGI)?|eglMakeCurrent", "window::before_switch(call.thread(), <ctx>)"),
    (AlwaysAfter, "glXMake(Context)?Current(ReadSGI)?|eglMakeCurrent", "window::after_switch(call.thread(), <ctx>, <drawable|draw>, result != 0)"),
    (AlwaysBefore, "eglReleaseThread", "window::before_switch(call.thread(), 0); window::after_switch(call.thread(), 0, 0, true)"),
    (Before, SWAPS, "c.stop_queries()"),
    (AlwaysAfter, SWAPS, "window::swapped(call.thread(), <drawable|surface>)"),
    (Before, "glFlush|glFinish|glReadn?Pixels", "c.before_flush()"),
    (After, "glFlush|glFinish", "c.after_flush()"),

    // Whatever makes the GPU work.
    (Before, "glBegin|gl(Multi)?Draw(Arrays|Elements|RangeElements|TransformFeedback|MeshTasks|Tex|Pixels).*|glRect[dfis]v?|glEvalMesh[12]|glBitmap|glCopyPixels|glClear|glClearBuffer[fiu]+v?|glBlit(Named)?Framebuffer|glDispatchCompute.*", "c.before_work()"),
    (After, "glBegin", "c.begin(<mode>)"),
    (After, "glEnd", "c.end()"),
    (After, r"glVertexP?(\d)(u?[bsihfdx])v?", "c.vertex(<$1> * <$2:size>)"),
    (After, r"glVertexAttrib[IL]?(\d)N?(u?[bsihfd])v?", "c.attribute(<index>, <$1> * <$2:size>)"),
    (After, r"gl(?:Normal|Color|SecondaryColor|TexCoord|MultiTexCoord|FogCoord|RasterPos|WindowPos)(\d?)(u?[bsihfdx])v?", "c.send(<$1|1> * <$2:size>)"),
    (After, r"glEvalCoord\d[fd]v?|glEvalPoint\d", "c.vertex(0)"),
    (After, "glArrayElement", "c.array_element()"),
    (After, "glRect[dfis]v?", "c.begin(GL_QUADS); (0..4).for_each(|_| c.vertex(4)); c.end()"),
    (After, "glDrawArrays(Instanced(BaseInstance)?)?", "c.draw(<mode>, &[<count>], <instancecount|primcount|1>, 0)"),
    (After, "glDraw(Range)?Elements(Instanced)?(BaseVertex)?(BaseInstance)?", "c.draw(<mode>, &[<count>], <instancecount|primcount|1>, <type>)"),
    (After, "glMultiDraw(Arrays|Elements(BaseVertex)?)", "c.draw(<mode>, items(<count>, <drawcount|primcount>), 1, <type|0>)"),
    (After, "gl(Multi)?Draw(Arrays|Elements)Indirect.*|gl(Multi)?DrawMeshTasks.*|glDrawTransformFeedback.*|glEvalMesh[12]", "c.draw_unseen()"),
    (After, "gl(Enable|Disable)", "c.switch(<cap>, Switch::<$1>)"),
    (After, "glPatchParameteri", "c.patch_parameter(<pname>, <value>)"),
    (After, "glViewport", "c.viewport(<width>, <height>)"),
    (After, "glViewportIndexedf", "if <index> == 0 { c.viewport(<w> as i32, <h> as i32) }"),
    (After, "glViewport(Indexedf|Array)v", "if let (0, &[_, _, w, h]) = (<index|first>, items(<v>, 4 * i32::min(<count|1>, 1))) { c.viewport(f32::round(w) as i32, f32::round(h) as i32) }"),
    (After, "glPushAttrib", "c.draws.push_state(<mask>)"),
    (After, "glPopAttrib", "c.draws.pop_state()"),
    (After, "glBindFramebuffer", "c.bind_framebuffer(<target>, <framebuffer>)"),

    // Matrices and uniforms.
    (After, "gl(Matrix)?(LoadIdentity|(Rotate|Scale|Translate)[fdx]|(Frustum|Ortho)[fx]?|(Push|Pop)Matrix)|glMatrix(Push|Pop)", "c.count(MatrixOperations, 1.0)"),
    (After, "gl(?:(?:Load|Mult)(?:Transpose)?Matrix|Matrix(?:Load|Mult)(?:Transpose)?)([fdx])", "c.count(MatrixOperations, 1.0); c.send(16 * <$1:size>)"),
    (After, r"gl(?:Program)?UniformMatrix(\d)x?(\d?)([fd])v", "c.count(MatrixOperations, <count>.into()); c.send(<$1> * <$2|$1> * <$3:size> * i64::from(<count>))"),
    (After, r"gl(?:Program)?Uniform(\d)(u?i64|u?i|[fd])v?", "c.send(<$1> * <$2:size> * i64::from(<count|1>))"),

    // Pixels.
    (After, "glDrawPixels", "c.count(DrawPixels, 1.0); c.unpack(pixel_bytes([<width>, <height>, 1], <format>, <type>), <pixels>)"),
    (After, "glBitmap", "c.count(Bitmaps, 1.0); c.unpack(pixel_bytes([<width>, <height>, 1], GL_COLOR_INDEX, GL_BITMAP), <bitmap>)"),
    (After, "glCopyPixels", "c.count(CopyPixels, 1.0)"),
    (After, "glReadn?Pixels", "c.read_pixels(pixel_bytes([<width>, <height>, 1], <format>, <type>))"),

    // Textures.
    (After, "glBind(Multi)?Texture|glBindTextureUnit", "c.bind_texture(<texture>)"),
    (After, "glBindTextures", "c.count(TextureBinds, <count>.into())"),
    (After, r"gl(Tex|Texture)Image\dD", "c.tex_image(Place::of(<texture|None>, <target>, <level>), [<width>, <height|1>, <depth|1>], <internalformat> as u32, <format>, <type>, <pixels>)"),
    (After, r"glCompressed(Tex|Texture)Image\dD", "c.compressed_image(Place::of(<texture|None>, <target>, <level>), [<width>, <height|1>, <depth|1>], <internalformat>, <imagesize>, <data|bits>)"),
    (After, r"gl(Tex|Texture)SubImage\dD", "c.count(TexSubImages, 1.0); c.upload(pixel_bytes([<width>, <height|1>, <depth|1>], <format>, <type>), <pixels>)"),
    (After, r"glCompressed(Tex|Texture)SubImage\dD", "c.count(TexSubImages, 1.0); c.upload(<imagesize>.into(), <data|bits>)"),
    (After, r"glCopy(Tex|Texture)Image\dD", "c.copy_image(Place::of(<texture|None>, <target>, <level>), [<width>, <height|1>, 1], <internalformat>)"),
    (After, r"glCopy(Tex|Texture)SubImage\dD", "c.count(CopyTexSubImages, 1.0)"),
    (After, r"gl(Tex|Texture)(Storage\dD(Multisample)?|Image\dDMultisample)", "c.storage(<texture|None>.into(), <target|0>, <levels|1>, [<width>, <height|1>, <depth|1>], <samples|1>, <internalformat> as u32)"),
    (After, "glGenerate(Texture)?Mipmap", "c.generate_mipmap(Place::of(<texture|None>, <target|0>, 0))"),
    (After, "gl(Tex|Texture)Parameter[if]", "c.texture_parameter(Place::of(<texture|None>, <target|0>, 0), <pname>, || <param> as i32)"),
    (After, "gl(?:Tex|Texture)Parameter([if])v", "c.texture_parameter(Place::of(<texture|None>, <target|0>, 0), <pname>, || *(<params|param> as *const <$1>32) as i32)"),
    (After, "glCreateTextures", "c.create_textures(<target>, items(<textures>, <n>))"),
    (After, "glDeleteTextures", "c.delete_textures(items(<textures>, <n>))"),
    (After, "glGetn?(Compressed)?TexImage|glGet(Compressed)?TextureImage", "c.get_image(Place::of(<texture|None>, <target|0>, <level|lod>), <format|0>, <type|0>)"),
    (After, "glGet(Compressed)?TextureSubImage", "c.count_now(GetTexImages, 1.0); c.pack(pixel_bytes([<width>, <height>, <depth>], <format|0>, <type|0>))"),

    // Buffers, and arrays in the program's memory.
    (After, "glBindBuffer", "c.bind_buffer(<target>, <buffer>)"),
    (After, "glDeleteBuffers", "c.delete_buffers(items(<buffers>, <n>))"),
    (After, "gl(Named)?Buffer(Data|SubData|Storage)", "if <data> != 0 { c.send(<size> as i64) }"),
    (After, "glGet(Named)?BufferSubData", "c.receive(<size> as i64)"),
    (After, "glMap(Named)?Buffer", "if result != 0 { c.map_whole(<buffer|None>.into(), <target|0>, <access>) }"),
    (After, "glMap(Named)?BufferRange", "if result != 0 { c.map(<length> as i64, <access>) }"),
    (After, "glFlushMapped(Named)?BufferRange", "c.send(<length|size> as i64)"),
    (After, "gl(Vertex|Normal|Color|SecondaryColor|TexCoord|FogCoord)Pointer", "c.pointer(Array::<$1>, <size|0>, <type>)"),
    (After, "glVertexAttrib[IL]?Pointer", "c.pointer(Array::Generic(<index>), <size|fsize>, <type>)"),
    (After, "glInterleavedArrays", "c.interleaved(<format>)"),
    (After, "gl(Enable|Disable)ClientState", "c.arrays.enable_fixed(<array>, Switch::<$1>)"),
    (After, "gl(Enable|Disable)VertexAttribArray", "c.arrays.enable(Array::Generic(<index>), Switch::<$1>)"),
    (After, "glClientActiveTexture", "c.arrays.select_unit(<texture>)"),
    (After, "glBindVertexArray", "c.arrays.bind(<array>)"),
    (After, "glVertexArrayElementBuffer", "c.arrays.set_index_buffer(<vaobj>, <buffer>)"),
    (After, "glDeleteVertexArrays", "c.arrays.delete(items(<arrays>, <n>))"),
    (After, "glPushClientAttrib", "c.push_client_state(<mask>)"),
    (After, "glPopClientAttrib", "c.pop_client_state()"),

    // Display lists.
    (Before, "glNewList", "c.new_list(<list>, <mode>)"),
    (After, "glEndList", "c.end_list()"),
    (After, "glListBase", "c.list_base(<base>)"),
    (Before, "glCallList", "c.call_list(Step::Call(<list>))"),
    (Before, "glCallLists", "c.call_lists(<n>, <type>, <lists>)"),
    (After, "glCallLists?", "c.after_lists()"),
    (After, "glDeleteLists", "c.delete_lists(<list>, <range>)"),

    // The program's own queries.
    (Before, "glBeginQuery(Indexed)?", "c.before_begin_query(<target>, <id>)"),
    (After, "glBeginQuery(Indexed)?", "c.after_begin_query(<target>, <id>)"),
    (Before, "glEndQuery(Indexed)?|glGetQuery(Indexed)?iv", "c.yield_target(<target>)"),
    (After, "glEndQuery(Indexed)?", "c.after_end_query(<target>)"),
    (Before, "glQueryCounter", "c.before_use_of_query(<id>)"),
    (Before, "glDeleteQueries", "items(<ids>, <n>).iter().for_each(|&id| c.before_use_of_query(id))"),
    (After, "glGetQueryObjectu?i(64)?v", "c.after_reading_query(<id>)"),
    (After, "glGet(Boolean|Integer|Integer64|Float)v", "if <pname> == GL_GPU_DISJOINT_EXT { c.share_disjoint(&mut *(<data|params> as *mut GL<$1>)) }"),
    (After, "glIsQuery", "if c.owns_query(<id>) { result = 0 }"),
];

const SWAPS: &str = "glXSwapBuffers(MscOML)?|eglSwapBuffers(WithDamage)?|eglPostSubBuffer";
