/* Forks, execs and threads. The first argument picks the case. */
#define _GNU_SOURCE
#include "burn.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

KEEP void in_parent(void) { BURN(0.2); }
KEEP void in_child(void) { BURN(0.2); }

KEEP void *oddly_named(void *name) {
    pthread_setname_np(pthread_self(), name);
    BURN(0.1);
    return NULL;
}

KEEP void *idler(void *unused) {
    pause();
    return unused;
}

/* Each thread makes the next, so one that is missed takes all the later ones with it. */
KEEP void *relay(void *unused) {
    pthread_t next;
    BURN(0.01);
    pthread_create(&next, NULL, relay, NULL);
    pthread_detach(next);
    return unused;
}

int main(int argc, char **argv) {
    pthread_t thread;
    if (!strcmp(argv[1], "fork")) {
        if (fork() == 0) {
            prctl(PR_SET_NAME, "forked");
            in_child();
            return 0;
        }
        in_parent();
        wait(NULL);
        if (argc > 2) execv(argv[2], argv + 2);
    } else if (!strcmp(argv[1], "name")) {
        pthread_create(&thread, NULL, oddly_named, "a) (b \xff\n\x1b[2J");
        pthread_join(thread, NULL);
    } else if (!strcmp(argv[1], "relay")) {
        pthread_create(&thread, NULL, relay, NULL);
        for (int i = 0; i < 300; i++) pthread_create(&thread, NULL, idler, NULL);
        pause();
    } else if (!strcmp(argv[1], "abort")) {
        abort();
    }
    return 0;
}
