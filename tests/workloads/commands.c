/* GL commands in known numbers, through GLX. The first argument picks the case. It exits with 1 if
 * it sees a GL error, or anything else that it would not see alone. */
#define _GNU_SOURCE
#define GL_GLEXT_PROTOTYPES
#include <GL/glx.h>
#include <dlfcn.h>
#include <pthread.h>
#include <rprof.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) if (!(condition)) fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)

enum { SIDE = 64, FRAMES = 6 };

static Display *display;
static XVisualInfo *visual;
static Window window;
static GLXContext context;
static char pixels[SIDE * SIDE * 4];

static Window open_window(void) {
    Window root = DefaultRootWindow(display);
    XSetWindowAttributes attributes = {.colormap = XCreateColormap(display, root, visual->visual, AllocNone)};
    return XCreateWindow(display, root, 0, 0, SIDE, SIDE, 0, visual->depth, InputOutput, visual->visual,
                         CWColormap | CWBorderPixel, &attributes);
}

/* One triangle over the whole window. */
static void cover(float depth) {
    glBegin(GL_TRIANGLES);
    glVertex3f(-1, -1, depth), glVertex3f(3, -1, depth), glVertex3f(-1, 3, depth);
    glEnd();
}

static void everything(void) {
    static const float triangle[] = {5, 5, 6, 5, 5, 6};
    GLuint kept, passing;
    glGenTextures(1, &kept), glGenTextures(1, &passing);
    glBindTexture(GL_TEXTURE_2D, kept);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, 16, 16, 0, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
    glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, 4, 4, GL_RGB, GL_UNSIGNED_SHORT_5_6_5, pixels);
    glGetTexImage(GL_TEXTURE_2D, 0, GL_RGB, GL_UNSIGNED_BYTE, pixels);
    glCopyTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, 0, 0, 2, 2);
    glCopyTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, 0, 0, 16, 16, 0);
    glBindTexture(GL_TEXTURE_2D, passing);
    glTexStorage2D(GL_TEXTURE_2D, 3, GL_RG16F, 4, 4);
    glDeleteTextures(1, &passing);
    glPushMatrix(), glLoadIdentity(), glRotatef(1, 0, 0, 1), glPopMatrix();
    glDrawPixels(2, 2, GL_RGBA, GL_FLOAT, pixels);
    glBitmap(8, 8, 0, 0, 0, 0, (GLubyte *)pixels), glBitmap(0, 0, 0, 0, 0, 0, NULL);
    glCopyPixels(0, 0, 2, 2, GL_COLOR);
    glReadPixels(0, 0, 8, 8, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
    glVertexPointer(2, GL_FLOAT, 0, triangle), glEnableClientState(GL_VERTEX_ARRAY);
    glDrawArrays(GL_TRIANGLES, 0, 3);
    glXMakeCurrent(display, window, context);
}

/* Two strips of one triangle each, from buffers that are never bound. */
static void strips(int restarts) {
    static const GLubyte indices[] = {0, 1, 2, 255, 0, 2, 3};
    GLuint array, buffers[2];
    glCreateVertexArrays(1, &array), glCreateBuffers(2, buffers);
    glNamedBufferData(buffers[0], sizeof indices, indices, GL_STATIC_DRAW);
    glNamedBufferData(buffers[1], 256 * 8, NULL, GL_STATIC_DRAW);
    glVertexArrayElementBuffer(array, buffers[0]);
    glVertexArrayVertexBuffer(array, 0, buffers[1], 0, 8), glVertexArrayAttribFormat(array, 0, 2, GL_FLOAT, 0, 0);
    glEnableVertexArrayAttrib(array, 0), glBindVertexArray(array);
    (restarts ? glEnable : glDisable)(GL_PRIMITIVE_RESTART_FIXED_INDEX);
    glDrawElements(GL_TRIANGLE_STRIP, sizeof indices, GL_UNSIGNED_BYTE, NULL);
    glDeleteVertexArrays(1, &array), glDeleteBuffers(2, buffers);
}

/* Textures of 8x8 whose smaller levels GL makes: none, one, one from level 1, and all three. */
static void levels(void) {
    GLuint textures[4];
    glGenTextures(4, textures);
    glBindTexture(GL_TEXTURE_2D, textures[0]), glTexStorage2D(GL_TEXTURE_2D, 1, GL_R8, 8, 8);
    glGenerateMipmap(GL_TEXTURE_2D);
    for (int base = 0; base < 2; base++) {
        glBindTexture(GL_TEXTURE_2D, textures[1 + base]);
        glTexParameteriv(GL_TEXTURE_2D, GL_TEXTURE_BASE_LEVEL, &base);
        glTexParameterf(GL_TEXTURE_2D, GL_TEXTURE_MAX_LEVEL, base + 1);
        glTexImage2D(GL_TEXTURE_2D, base, GL_R8, 8, 8, 0, GL_RED, GL_UNSIGNED_BYTE, pixels);
        glGenerateMipmap(GL_TEXTURE_2D);
    }
    glBindTexture(GL_TEXTURE_2D, textures[3]), glTexParameteri(GL_TEXTURE_2D, GL_GENERATE_MIPMAP, GL_TRUE);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_R8, 8, 8, 0, GL_RED, GL_UNSIGNED_BYTE, pixels);
    for (int index = 0; index < 4 * 5; index++) {
        GLint side;
        glBindTexture(GL_TEXTURE_2D, textures[index / 5]);
        glGetTexLevelParameteriv(GL_TEXTURE_2D, index % 5, GL_TEXTURE_WIDTH, &side);
        RPROF_COUNT("texels", side * side);
    }
    glDeleteTextures(4, textures);
}

/* Each frame leaves another viewport for the next one's clear. */
static void viewports(int frame) {
    if (frame == 0) glPushAttrib(GL_ALL_ATTRIB_BITS), glViewport(0, 0, 2, 2), glPopAttrib();
    if (frame == 1) glPushAttrib(GL_ENABLE_BIT), glViewport(0, 0, 2, 2), glPopAttrib();
    if (frame == 2) glViewportIndexedf(0, 0, 0, 3, 3), glViewportIndexedf(1, 0, 0, 9, 9);
    if (frame == 3) glViewportArrayv(0, 2, (const float[]){0, 0, 4, 4, 0, 0, 9, 9});
}

/* On GLES, under vague_driver.c. It asks about the first break late, and the second at once. */
static void disjoint(int frame) {
    GLint answer = -1;
    glFinish();
    if (frame < 3) return;
    glGetIntegerv(0x8FBB, &answer);
    CHECK(answer == (frame == 3 || frame == 4));
}

static GLXContext new_es_context(void) {
    int count, id;
    int es[] = {GLX_CONTEXT_MAJOR_VERSION_ARB, 3, GLX_CONTEXT_PROFILE_MASK_ARB, GLX_CONTEXT_ES2_PROFILE_BIT_EXT, None};
    void *create = glXGetProcAddress((const GLubyte *)"glXCreateContextAttribsARB");
    GLXFBConfig *configs = glXGetFBConfigs(display, DefaultScreen(display), &count);
    while (glXGetFBConfigAttrib(display, *configs, GLX_VISUAL_ID, &id), id != (int)visual->visualid) configs++;
    return ((PFNGLXCREATECONTEXTATTRIBSARBPROC)create)(display, *configs, NULL, True, es);
}

/* From a second context: list 1 is a triangle and a bind, and list 2 calls it twice. */
static void *load(void *other) {
    glXMakeCurrent(display, open_window(), (GLXContext)other);
    glNewList(2, GL_COMPILE), glCallList(1), glCallList(1), glEndList();
    glNewList(1, GL_COMPILE), cover(0), glBindTexture(GL_TEXTURE_2D, 0), glEndList();
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, 8, 8, 0, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
    glXMakeCurrent(display, None, NULL);
    return NULL;
}

static void own_queries(int frame) {
    GLint current = -1;
    GLuint passed = 0, name = 1 + frame % 3;
    cover(0);
    glGetQueryiv(GL_SAMPLES_PASSED, GL_CURRENT_QUERY, &current);
    CHECK(current == 0 && !glIsQuery(5));
    /* Old GL lets a program pick its own names. */
    GLenum target = frame == 4 ? GL_ANY_SAMPLES_PASSED : GL_SAMPLES_PASSED;
    glBeginQuery(target, frame == 4 ? 4 : name), cover(0), glEndQuery(target);
    cover(0);
    glGetQueryObjectuiv(frame == 4 ? 4 : name, GL_QUERY_RESULT, &passed);
    CHECK(passed == (frame == 4 ? 1 : SIDE * SIDE));
    /* An error of the program's own is still there for it to find. */
    cover(0);
    glEndQuery(GL_SAMPLES_PASSED);
    CHECK(glGetError() == GL_INVALID_OPERATION);
}

static void control(void) {
    rprof_gl_measurement buffer[2], got;
    rprof_gl_buffer(buffer, 2);
    CHECK(rprof_gl_enable("gl.samples_passed") && rprof_gl_enable("gl.draw_calls"));
    CHECK(!rprof_gl_enable("gl.face_culled") && !rprof_gl_enable("gl.nonsense"));
    cover(0);
    rprof_gl_start();
    CHECK(rprof_gl_poll(&got) == RPROF_GL_NONE && rprof_gl_wait(&got) == RPROF_GL_NONE);
    cover(0), glXSwapBuffers(display, window), cover(0);
    rprof_gl_snapshot(7);
    CHECK(rprof_gl_poll(&got) == RPROF_GL_NONE && rprof_gl_wait(&got) == RPROF_GL_READY && got.marker == 7);
    CHECK(rprof_gl_value(&got, "gl.samples_passed") == 2 * SIDE * SIDE && rprof_gl_value(&got, "gl.draw_calls") == 2);
    CHECK(rprof_gl_value(&got, "gl.vertices") != rprof_gl_value(&got, "gl.vertices"));
    cover(0), rprof_gl_snapshot(8), rprof_gl_snapshot(9), rprof_gl_stop(10), rprof_gl_snapshot(11), glFinish();
    CHECK(rprof_gl_poll(&got) == RPROF_GL_OVERFLOW);
    CHECK(rprof_gl_poll(&got) == RPROF_GL_READY && got.marker == 8 && rprof_gl_value(&got, "gl.draw_calls") == 1);
    CHECK(rprof_gl_poll(&got) == RPROF_GL_READY && got.marker == 9 && rprof_gl_poll(&got) == RPROF_GL_NONE);
}

int main(int argc, char **argv) {
    const char *which = argv[1];
    int wanted[] = {GLX_RGBA, GLX_DOUBLEBUFFER, GLX_DEPTH_SIZE, 16, None};
    XInitThreads();
    CHECK(display = XOpenDisplay(NULL));
    visual = glXChooseVisual(display, DefaultScreen(display), wanted);
    context = strcmp(which, "disjoint") ? glXCreateContext(display, visual, NULL, True) : new_es_context();
    glXMakeCurrent(display, window = open_window(), context);
    CHECK(!dlsym(RTLD_DEFAULT, "eglSwapBuffers") && dlerror() && dlsym(RTLD_NEXT, "puts") && !dlerror());
    if (!strcmp(which, "control")) control();
    for (int frame = 0; frame < FRAMES; frame++) {
        glClear(GL_COLOR_BUFFER_BIT | GL_DEPTH_BUFFER_BIT);
        RPROF_COUNT("turns", frame);
        if (!strcmp(which, "everything")) {
            everything();
        } else if (!strcmp(which, "depth") || !strcmp(which, "crash")) {
            glEnable(GL_DEPTH_TEST), cover(0.5), cover(0), cover(0.25);
        } else if (!strcmp(which, "lists") && frame == 1) {
            pthread_t loader;
            pthread_create(&loader, NULL, load, glXCreateContext(display, visual, context, True));
            pthread_join(loader, NULL);
        } else if (!strcmp(which, "lists")) {
            glCallList(2), glListBase(1), glCallLists(2, GL_UNSIGNED_BYTE, "\0\1");
        } else if (!strcmp(which, "strips")) {
            strips(frame == 2);
        } else if (!strcmp(which, "state")) {
            levels(), viewports(frame);
        } else if (!strcmp(which, "disjoint")) {
            disjoint(frame);
        } else if (!strcmp(which, "queries")) {
            own_queries(frame);
        }
        CHECK(glGetError() == GL_NO_ERROR);
        glXSwapBuffers(display, window);
    }
    if (!strcmp(which, "crash")) abort();
    return 0;
}
