/* Prints the nanoseconds of two reads of the clock, and then those of a timer's start and stop.
 * Each is the median of many short batches, which keep under the rate at which spans are dropped. */
#include <rprof.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { BATCHES = 101, RUNS = 10000 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static void read_twice(void) {
    struct timespec time;
    for (int run = 0; run < RUNS; run++) clock_gettime(CLOCK_MONOTONIC, &time), clock_gettime(CLOCK_MONOTONIC, &time);
}

static void time_scopes(void) {
    RPROF_SCOPE("Outer");
    for (int run = 0; run < RUNS; run++) {
        RPROF_SCOPE("Inner");
        __asm__ volatile("" ::: "memory");
    }
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

int main(void) {
    void (*jobs[])(void) = {read_twice, time_scopes};
    double costs[2][BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        usleep(10000);
        for (int job = 0; job < 2; job++) {
            double start = now();
            jobs[job]();
            costs[job][batch] = (now() - start) / RUNS;
        }
    }
    for (int job = 0; job < 2; job++) qsort(costs[job], BATCHES, sizeof(double), ascending), printf("%f\n", costs[job][BATCHES / 2]);
    return 0;
}
