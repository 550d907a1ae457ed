/* Fails if a sampler interrupts a system call, changes errno, or minds what a daemon does to signals. */
#define _GNU_SOURCE
#include "burn.h"
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/time.h>

static volatile int own_ticks;
static void on_own_tick(int signal) { own_ticks += signal == SIGPROF; }

KEEP void *masked(void *unused) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    struct epoll_event event;
    int epoll = epoll_create1(0);
    for (int i = 0; i < 100; i++) {
        errno = EDOM;
        BURN(0.003);
        if (errno != EDOM) exit(2);
        if (poll(NULL, 0, 1) || epoll_wait(epoll, &event, 1, 1) || nanosleep(&(struct timespec){0, 100000}, NULL)) exit(3);
    }
    pthread_exit(unused);
}

KEEP void with_own_timer(void) {
    signal(SIGPROF, on_own_tick);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    BURN(0.3);
}

int main(void) {
    for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
    pthread_t thread;
    pthread_create(&thread, NULL, masked, NULL);
    pthread_join(thread, NULL);
    with_own_timer();
    return own_ticks > 10 ? 0 : 4;
}
