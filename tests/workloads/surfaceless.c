/* GLES through EGL with no window and no swap, loaded as SDL and GLFW load it. It draws 12 triangles. */
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES2/gl2.h>
#include <dlfcn.h>
#include <stddef.h>

#define EGL(name) ((__typeof__(&name))dlsym(library, #name))
#define GL(name) ((__typeof__(&name))EGL(eglGetProcAddress)(#name))

int main(void) {
    void *library = dlopen("libEGL.so.1", RTLD_NOW | RTLD_LOCAL);
    EGLDisplay display = EGL(eglGetPlatformDisplay)(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
    EGL(eglInitialize)(display, NULL, NULL);
    EGLint version[] = {EGL_CONTEXT_CLIENT_VERSION, 2, EGL_NONE};
    if (!EGL(eglMakeCurrent)(display, NULL, NULL, EGL(eglCreateContext)(display, NULL, NULL, version))) return 2;
    for (int i = 0; i < 6; i++) GL(glDrawArrays)(GL_TRIANGLE_STRIP, 0, 4), GL(glFlush)();
    return 0;
}
