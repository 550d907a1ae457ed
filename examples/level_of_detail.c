/* Holds its frame rate by reading its own GL instruments and changing its level of detail.
 *
 *   rprof-shell sdk sdk
 *   cc -O2 level_of_detail.c -o level_of_detail \
 *       $(PKG_CONFIG_PATH=sdk/lib/pkgconfig pkg-config --cflags --libs rprof rprof-gl) -lGL -lX11 -lm
 *   ./level_of_detail [FRAMES_A_SECOND [SECONDS]]
 *
 * It draws a torus as finely as the time allows. Halfway through, three more appear.
 */
#include <GL/glx.h>
#include <math.h>
#include <rprof.h>
#include <stdlib.h>

enum { SIDE = 400, COARSEST = 8, FINEST = 4000 };

static Window open_window(Display *display) {
    int wanted[] = {GLX_RGBA, GLX_DOUBLEBUFFER, GLX_DEPTH_SIZE, 16, None};
    XVisualInfo *visual = glXChooseVisual(display, DefaultScreen(display), wanted);
    Window root = DefaultRootWindow(display);
    XSetWindowAttributes attributes = {.colormap = XCreateColormap(display, root, visual->visual, AllocNone)};
    Window window = XCreateWindow(display, root, 0, 0, SIDE, SIDE, 0, visual->depth, InputOutput, visual->visual,
                                  CWColormap | CWBorderPixel, &attributes);
    XMapWindow(display, window);
    glXMakeCurrent(display, window, glXCreateContext(display, visual, NULL, True));
    return window;
}

static void vertex(float around, float across) {
    float radius = 0.3f + 0.12f * cosf(across);
    glNormal3f(cosf(around) * cosf(across), sinf(around) * cosf(across), sinf(across));
    glVertex3f(radius * cosf(around), radius * sinf(around), 0.12f * sinf(across));
}

static void draw_torus(int index, int segments, float angle) {
    RPROF_SCOPE("Torus");
    float step = 2 * (float)M_PI / segments;
    glLoadIdentity();
    glTranslatef(index % 2 - 0.5f, 0.5f - index / 2, 0);
    glRotatef(angle, 1, 0.5f, 0);
    for (int ring = 0; ring < segments; ring++) {
        glBegin(GL_TRIANGLE_STRIP);
        for (int side = 0; side <= segments; side++) vertex(ring * step, side * step), vertex((ring + 1) * step, side * step);
        glEnd();
    }
}

int main(int argc, char **argv) {
    double budget = 1e9 / (argc > 1 ? atof(argv[1]) : 30), length = 1e9 * (argc > 2 ? atof(argv[2]) : 10);
    Display *display = XOpenDisplay(NULL);
    if (!display) return fputs("no X display\n", stderr), 2;
    Window window = open_window(display);
    glEnable(GL_DEPTH_TEST), glEnable(GL_LIGHTING), glEnable(GL_LIGHT0);

    rprof_gl_measurement buffer[16], frame;
    rprof_gl_buffer(buffer, 16);
    rprof_gl_enable("gl.wall_time"), rprof_gl_enable("gl.gpu_time"), rprof_gl_enable("gl.api_primitives");
    rprof_gl_start();

    double segments = COARSEST, elapsed = 0;
    for (int second = 0, frames = 0; elapsed < length;) {
        glClear(GL_COLOR_BUFFER_BIT | GL_DEPTH_BUFFER_BIT);
        for (int index = 0; index < (elapsed < length / 2 ? 1 : 4); index++) draw_torus(index, segments, elapsed / 2e7);
        RPROF_LEVEL("segments", segments);
        glXSwapBuffers(display, window);

        /* A result comes some frames late, so its marker says how finely that frame was drawn. */
        rprof_gl_snapshot((int)segments);
        for (int answer; (answer = rprof_gl_poll(&frame)) != RPROF_GL_NONE;) {
            if (answer == RPROF_GL_OVERFLOW) continue;
            double wall = rprof_gl_value(&frame, "gl.wall_time");
            /* fmax passes over the NaN of a driver with no timer. Work goes with the square of the segments. */
            double cost = fmax(wall, rprof_gl_value(&frame, "gl.gpu_time"));
            segments = fmin(FINEST, fmax(COARSEST, 0.7 * segments + 0.3 * frame.marker * sqrt(budget / cost)));
            elapsed += wall, frames++;
            if (elapsed > 1e9 * (second + 1)) {
                printf("second %d: %d frames of %.0f triangles\n", ++second, frames, rprof_gl_value(&frame, "gl.api_primitives"));
                frames = 0;
            }
        }
    }
    return 0;
}
