/* The main thread computes for 0.2 s, sleeps for 0.6 s, and then waits 0.4 s each for a lock and a
 * pipe. Four workers wait throughout. */
#define _GNU_SOURCE
#include "burn.h"
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int go[2], data[2];
static char byte;

KEEP void compute(void) { BURN(0.2); }
KEEP void nap(void) { sink += usleep(600000); }
KEEP void take_lock(void) { sink += pthread_mutex_lock(&lock); }
KEEP void read_pipe(void) { sink += read(data[0], &byte, 1); }

KEEP void *idle_worker(void *unused) {
    pthread_setname_np(pthread_self(), "idle");
    pause();
    return unused;
}

KEEP void *holder(void *unused) {
    pthread_setname_np(pthread_self(), "holder");
    pthread_mutex_lock(&lock);
    sink += read(go[0], &byte, 1) + usleep(400000);
    pthread_mutex_unlock(&lock);
    usleep(400000);
    sink += write(data[1], "", 1);
    return unused;
}

int main(void) {
    pthread_t thread;
    sink += pipe(go) + pipe(data);
    for (int i = 0; i < 4; i++) pthread_create(&thread, NULL, idle_worker, NULL);
    pthread_create(&thread, NULL, holder, NULL);
    compute();
    nap();
    sink += write(go[1], "", 1);
    take_lock();
    read_pipe();
    return 0;
}
