/* Two threads, each of which clears a window of its own for 100 frames.
 *
 *   cc -pthread windows.c -o windows -lGL -lX11 && ./windows
 */
#include <GL/glx.h>
#include <pthread.h>

static void *draw(void *unused) {
    Display *display = XOpenDisplay(NULL);
    XVisualInfo *visual = glXChooseVisual(display, 0, (int[]){GLX_RGBA, GLX_DOUBLEBUFFER, None});
    Window root = DefaultRootWindow(display);
    XSetWindowAttributes attributes = {.colormap = XCreateColormap(display, root, visual->visual, AllocNone)};
    Window window = XCreateWindow(display, root, 0, 0, 64, 64, 0, visual->depth, InputOutput, visual->visual,
                                  CWColormap | CWBorderPixel, &attributes);
    glXMakeCurrent(display, window, glXCreateContext(display, visual, NULL, True));
    for (int frame = 0; frame < 100; frame++) {
        glClear(GL_COLOR_BUFFER_BIT);
        glXSwapBuffers(display, window);
    }
    return NULL;
}

int main(void) {
    pthread_t other;
    XInitThreads();
    pthread_create(&other, NULL, draw, NULL);
    draw(NULL);
    return pthread_join(other, NULL);
}
