/* What the workloads share: a way to spend a known amount of CPU time in the calling function. */
#include <time.h>

#define KEEP __attribute__((noipa))

static volatile unsigned long sink;

static inline double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

/* Reading this clock is a system call, so it is read seldom enough to stay under 1 % of the time. */
#define BURN(seconds) \
    for (double stop = cpu_seconds() + (seconds); cpu_seconds() < stop;) \
        for (int step = 0; step < 500000; step++) sink = sink + step
