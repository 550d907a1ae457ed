/* Breaks each GL lint rule a known number of times, beside calls that only look as if they did.
 *
 *   cc wasteful.c -o wasteful -lGL -lX11 && ./wasteful
 *
 * It draws 10 frames. A comment names the rule that its line breaks.
 */
#define GL_GLEXT_PROTOTYPES
#include <GL/glx.h>
#include <string.h>

enum { SIDE = 32, FRAMES = 10, BYTES = 1024 };

static void compile_shader(void) {
    const char *source = "void main() { gl_Position = vec4(0); }";
    GLuint shader = glCreateShader(GL_VERTEX_SHADER);
    glShaderSource(shader, 1, &source, NULL);
    glCompileShader(shader);
}

int main(void) {
    Display *display = XOpenDisplay(NULL);
    if (!display) return 2;
    XVisualInfo *visual = glXChooseVisual(display, 0, (int[]){GLX_RGBA, GLX_DOUBLEBUFFER, None});
    Window root = DefaultRootWindow(display);
    XSetWindowAttributes attributes = {.colormap = XCreateColormap(display, root, visual->visual, AllocNone)};
    Window window = XCreateWindow(display, root, 0, 0, SIDE, SIDE, 0, visual->depth, InputOutput, visual->visual,
                                  CWColormap | CWBorderPixel, &attributes);
    glXMakeCurrent(display, window, glXCreateContext(display, visual, NULL, True));

    static char constant[BYTES], changing[BYTES], pixels[SIDE * SIDE * 4];
    GLuint buffers[4], texture;
    glGenBuffers(4, buffers);
    glGenTextures(1, &texture);
    for (int i = 0; i < 4; i++) {
        glBindBuffer(GL_ARRAY_BUFFER, buffers[i]);
        glBufferData(GL_ARRAY_BUFFER, sizeof pixels, NULL, GL_DYNAMIC_DRAW);
    }
    compile_shader();

    for (int frame = 0; frame < FRAMES; frame++) {
        glEnable(GL_DEPTH_TEST); /* redundant-state, after frame 0 */
        glEnable(GL_BLEND);
        glDisable(GL_BLEND);
        for (int unit = 0; unit < 2; unit++) {
            glActiveTexture(GL_TEXTURE0 + unit);
            glBindTexture(GL_TEXTURE_2D, texture); /* redundant-bind, after frame 0 */
        }
        changing[7] = frame;
        for (int twice = 0; twice < 2; twice++) {
            glBindBuffer(GL_ARRAY_BUFFER, buffers[0]);
            glBufferSubData(GL_ARRAY_BUFFER, 0, BYTES, constant); /* repeated-upload, the second time */
            changing[8] = twice;
            glBindBuffer(GL_ARRAY_BUFFER, buffers[1]);
            glBufferSubData(GL_ARRAY_BUFFER, 0, BYTES, changing);
        }
        glBindBuffer(GL_ARRAY_BUFFER, buffers[2]);
        char *mapped = glMapBuffer(GL_ARRAY_BUFFER, GL_WRITE_ONLY); /* whole-map */
        glBindBuffer(GL_ARRAY_BUFFER, buffers[2]);                  /* rebind-mapped */
        memset(mapped, frame, 16);
        glUnmapBuffer(GL_ARRAY_BUFFER);
        memset(glMapBufferRange(GL_ARRAY_BUFFER, 16, 16, GL_MAP_WRITE_BIT), frame, 16);
        glUnmapBuffer(GL_ARRAY_BUFFER);

        glBindBuffer(GL_PIXEL_PACK_BUFFER, buffers[3]);
        glReadPixels(0, 0, SIDE, SIDE, GL_RGBA, GL_UNSIGNED_BYTE, 0);
        glBindBuffer(GL_PIXEL_PACK_BUFFER, 0);
        if (frame == 3) glReadPixels(0, 0, SIDE, SIDE, GL_RGBA, GL_UNSIGNED_BYTE, pixels); /* readback */
        if (frame == 4) glFinish();                                                        /* finish */
        if (frame == 5) compile_shader();                                                  /* late-shader */
        glXSwapBuffers(display, window);
    }
    return 0;
}
