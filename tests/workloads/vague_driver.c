/* Linked ahead of GL, it makes the driver as vague as the specifications allow: its count of fragments
 * has no bits, and its clock breaks in frames 1 and 4. */
#define _GNU_SOURCE
#define GL_GLEXT_PROTOTYPES
#include <GL/glx.h>
#include <dlfcn.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

enum { GPU_DISJOINT = 0x8FBB };

static int frame, has_broken;

void glXSwapBuffers(Display *display, GLXDrawable window) { frame++, REAL(glXSwapBuffers)(display, window); }
void glClear(GLbitfield mask) { has_broken |= frame == 1 || frame == 4, REAL(glClear)(mask); }

void glGetIntegerv(GLenum name, GLint *values) {
    if (name == GPU_DISJOINT) *values = has_broken, has_broken = 0;
    else REAL(glGetIntegerv)(name, values);
}

void glGetQueryiv(GLenum target, GLenum name, GLint *value) {
    if (target == GL_FRAGMENT_SHADER_INVOCATIONS && name == GL_QUERY_COUNTER_BITS) *value = 0;
    else REAL(glGetQueryiv)(target, name, value);
}
