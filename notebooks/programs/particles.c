/* Each frame it draws from a buffer, and then works out the next frame's contents in that buffer.
 *
 *   particles [orphan]
 *
 * With `orphan` it asks for new storage first, so that it does not wait for the draw.
 */
#define GL_GLEXT_PROTOTYPES
#include <GL/glx.h>
#include <math.h>
#include <stdio.h>

enum { SIDE = 256, FRAMES = 60, COUNT = 4096 };

static const char *const SHADERS[] = {
    "#version 430\n"
    "void main() { gl_Position = vec4((gl_VertexID & 1) * 4 - 1, (gl_VertexID & 2) * 2 - 1, 0, 1); }",
    "#version 430\n"
    "layout(std430, binding = 0) buffer Particles { float heat[]; };\n"
    "out vec4 colour;\n"
    "void main() {\n"
    "  float glow = heat[int(gl_FragCoord.x)];\n"
    "  for (int i = 0; i < 80; i++) glow = sin(glow) + 1.0;\n"
    "  colour = vec4(glow * 0.5);\n"
    "}"};

__attribute__((noipa)) static void simulate(float *heat, int frame) {
    for (int i = 0; i < COUNT; i++) {
        float value = i + frame;
        for (int step = 0; step < 150; step++) value = cosf(value) + 0.5f;
        heat[i] = value;
    }
}

int main(int argc, char **argv) {
    Display *display = XOpenDisplay(NULL);
    if (!display) return fputs("no X display\n", stderr), 2;
    XVisualInfo *visual = glXChooseVisual(display, DefaultScreen(display), (int[]){GLX_RGBA, GLX_DOUBLEBUFFER, None});
    Window root = DefaultRootWindow(display);
    XSetWindowAttributes look = {.colormap = XCreateColormap(display, root, visual->visual, AllocNone)};
    Window window = XCreateWindow(display, root, 0, 0, SIDE, SIDE, 0, visual->depth, InputOutput, visual->visual,
                                  CWColormap | CWBorderPixel, &look);
    XMapWindow(display, window);
    glXMakeCurrent(display, window, glXCreateContext(display, visual, NULL, True));
    glViewport(0, 0, SIDE, SIDE);

    GLuint program = glCreateProgram(), buffer;
    for (int i = 0; i < 2; i++) {
        GLuint shader = glCreateShader(i ? GL_FRAGMENT_SHADER : GL_VERTEX_SHADER);
        glShaderSource(shader, 1, &SHADERS[i], NULL);
        glCompileShader(shader);
        glAttachShader(program, shader);
    }
    glLinkProgram(program);
    glUseProgram(program);
    glGenBuffers(1, &buffer);
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, buffer);
    glBufferData(GL_SHADER_STORAGE_BUFFER, COUNT * sizeof(float), NULL, GL_STREAM_DRAW);

    for (int frame = 0; frame < FRAMES; frame++) {
        glClear(GL_COLOR_BUFFER_BIT);
        glDrawArrays(GL_TRIANGLES, 0, 3);
        glFlush();
        if (argc > 1) glBufferData(GL_SHADER_STORAGE_BUFFER, COUNT * sizeof(float), NULL, GL_STREAM_DRAW);
        simulate(glMapBuffer(GL_SHADER_STORAGE_BUFFER, argc > 1 ? GL_WRITE_ONLY : GL_READ_WRITE), frame);
        glUnmapBuffer(GL_SHADER_STORAGE_BUFFER);
        glXSwapBuffers(display, window);
    }
    return 0;
}
