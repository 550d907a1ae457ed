/* A main loop that shares its document with a thread that saves it now and then. */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <rprof.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

static pthread_mutex_t document = PTHREAD_MUTEX_INITIALIZER;
static volatile unsigned pixels;

KEEP void write_to_slow_disk(void) { pixels += usleep(60000); }

KEEP void *autosave(void *unused) {
    pthread_setname_np(pthread_self(), "autosave");
    for (;;) {
        usleep(250000);
        pthread_mutex_lock(&document);
        write_to_slow_disk();
        pthread_mutex_unlock(&document);
    }
    return unused;
}

KEEP void wait_for_input(void) {
    RPROF_SCOPE("Idle");
    poll(NULL, 0, 8);
}

KEEP void update_document(void) {
    RPROF_SCOPE("Update");
    pthread_mutex_lock(&document);
    for (int i = 0; i < 1000000; i++) pixels = pixels * 3 + i;
    pthread_mutex_unlock(&document);
}

KEEP void paint(void) {
    RPROF_SCOPE("Paint");
    for (int i = 0; i < 3000000; i++) pixels = pixels * 3 + i;
}

int main(void) {
    pthread_t saver;
    pthread_create(&saver, NULL, autosave, NULL);
    for (int frame = 0; frame < 100; frame++) {
        wait_for_input();
        update_document();
        paint();
        RPROF_FRAME();
    }
    return 0;
}
