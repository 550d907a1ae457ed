/* Preloaded, it makes the driver like a real GPU's: a query's result comes two swaps after its end.
 * It aborts if the layer flushes, waits, asks before a flush, or takes an error. It also offers
 * GL_NVX_gpu_memory_info, with three evictions of 5 KiB in each frame. */
#define _GNU_SOURCE
#define GL_GLEXT_PROTOTYPES
#include <GL/glx.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int swaps, used_at[4096];

void glXSwapBuffers(Display *display, GLXDrawable window) { swaps++, REAL(glXSwapBuffers)(display, window); }
void glBeginQuery(GLenum target, GLuint id) { used_at[id] = swaps, REAL(glBeginQuery)(target, id); }
void glQueryCounter(GLuint id, GLenum target) { used_at[id] = swaps, REAL(glQueryCounter)(id, target); }
void glFlush(void) { abort(); }
void glFinish(void) { abort(); }

GLenum glGetError(void) {
    static int asked_at = -1;
    /* The program asks once in a frame. */
    if (asked_at == swaps) abort();
    asked_at = swaps;
    return REAL(glGetError)();
}

void glGetQueryObjectuiv(GLuint id, GLenum name, GLuint *value) {
    if (name != GL_QUERY_RESULT_AVAILABLE || used_at[id] == swaps) abort();
    *value = swaps - used_at[id] > 2;
}

void glGetQueryObjectui64v(GLuint id, GLenum name, GLuint64 *value) {
    if (swaps - used_at[id] <= 2) abort();
    REAL(glGetQueryObjectui64v)(id, name, value);
}

const GLubyte *glGetStringi(GLenum name, GLuint index) {
    return index == 0 ? (const GLubyte *)"GL_NVX_gpu_memory_info" : REAL(glGetStringi)(name, index);
}

void glGetIntegerv(GLenum name, GLint *values) {
    if (name == GL_GPU_MEMORY_INFO_EVICTION_COUNT_NVX) *values = 100 + 3 * swaps;
    else if (name == GL_GPU_MEMORY_INFO_EVICTED_MEMORY_NVX) *values = 15 * swaps;
    else REAL(glGetIntegerv)(name, values);
}
