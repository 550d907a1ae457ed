/* Calls getppid() a known number of times, and prints that number.
 *
 *   storm calls N | processes N | threads N | tree SECONDS
 */
#include "burn.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EACH = 10 };
static pthread_barrier_t all_started;

KEEP long calls(long count) {
    for (long i = 0; i < count; i++) sink += getppid();
    return count;
}

/* Each execs, and four run at a time, as in a parallel build. */
static long processes(long count, const char *job) {
    for (long i = 0; i < count; i++) {
        if (i >= 4) wait(NULL);
        if (fork() == 0) _exit(execl("/proc/self/exe", "storm", job, "0", NULL));
    }
    while (wait(NULL) > 0) {}
    return count * EACH;
}

static void *in_thread(void *unused) {
    pthread_barrier_wait(&all_started);
    calls(EACH);
    return unused;
}

static long threads(long count) {
    pthread_t *each = calloc(count, sizeof *each);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    pthread_barrier_init(&all_started, NULL, count);
    for (long i = 0; i < count; i++)
        if (pthread_create(&each[i], &small, in_thread, NULL)) exit(1);
    for (long i = 0; i < count; i++) pthread_join(each[i], NULL);
    free(each);
    return count * EACH;
}

int main(int argc, char **argv) {
    long amount = atol(argv[2]), total = 0;
    if (!strcmp(argv[1], "brief") || !strcmp(argv[1], "busy")) {
        BURN(strcmp(argv[1], "busy") ? 0 : 0.02);
        return calls(EACH) != EACH;
    }
    if (!strcmp(argv[1], "calls")) total = calls(amount);
    if (!strcmp(argv[1], "processes")) total = processes(amount, "brief");
    if (!strcmp(argv[1], "threads")) total = threads(amount);
    for (time_t end = time(NULL) + amount; !strcmp(argv[1], "tree") && time(NULL) < end;)
        total += processes(20, "busy") + threads(10);
    printf("%ld\n", total);
    return 0;
}
