/* Timers and counters with known values. The first argument picks the case. */
#include <pthread.h>
#include <rprof.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void spin(double milliseconds) {
    struct timespec start, now;
    clock_gettime(CLOCK_MONOTONIC, &start);
    do clock_gettime(CLOCK_MONOTONIC, &now);
    while ((now.tv_sec - start.tv_sec) * 1e3 + (now.tv_nsec - start.tv_nsec) / 1e6 < milliseconds);
}

static __attribute__((noinline)) void lay_out(void) {
    RPROF_SCOPE("Layout");
    spin(40);
}

/* Every tenth frame lays out, and counts three times as much. */
static void frames(int count) {
    for (int frame = 0; frame < count; frame++) {
        {
            RPROF_MAINLOOP();
            if (frame % 10 == 5) lay_out();
            for (int i = 0; i < 2; i++) {
                RPROF_SCOPE("Painting");
                RPROF_COUNT("rectangles", frame % 10 == 5 ? 9 : 3);
                spin(0.5);
            }
            RPROF_LEVEL("queue", frame);
        }
        RPROF_FRAME();
    }
}

static void descend(int depth, const char *name, const char *next) {
    RPROF_SCOPE(name);
    spin(1);
    if (depth > 1) descend(depth - 1, next, name);
}

static void *work(void *unused) {
    for (int i = 0; i < 1000; i++) {
        RPROF_SCOPE("Job");
        RPROF_COUNT("jobs", 1);
    }
    return unused;
}

static void per_run(const rprof_row *row, char *text, size_t size, void *data) {
    snprintf(text, size, "%s%s=%lld", (const char *)data, row->name, (long long)(row->count ? row->count : row->total));
}

int main(int argc, char **argv) {
    const char *which = argv[1];
    if (!strcmp(which, "frames") || !strcmp(which, "crash")) {
        rprof_add_timer_column("mine", per_run, (void *)"runs:");
        rprof_add_counter_column("mine", per_run, (void *)"sum:");
        frames(argc > 2 ? atoi(argv[2]) : 30);
        RPROF_COUNT("rectangles", 1);
        if (!strcmp(which, "crash")) {
            RPROF_SCOPE("Doomed");
            lay_out();
            abort();
        }
    } else if (!strcmp(which, "recursion")) {
        descend(10, "direct", "direct");
        descend(10, "ping", "pong");
    } else if (!strcmp(which, "threads")) {
        pthread_t threads[8];
        for (int i = 0; i < 8; i++) pthread_create(&threads[i], NULL, work, NULL);
        for (int i = 0; i < 4; i++) {
            if (fork() == 0) return work(NULL), 0;
            wait(NULL);
        }
        for (int i = 0; i < 8; i++) pthread_join(threads[i], NULL);
    } else if (!strcmp(which, "suspend")) {
        rprof_suspend();
        for (int frame = 0; frame < 10; frame++) {
            {
                RPROF_SCOPE("Frame");
                lay_out();
                RPROF_COUNT("picks", 100);
                rprof_resume();
                RPROF_START("Picking");
                spin(1);
                RPROF_COUNT("picks", 2);
                RPROF_STOP("Picking");
                rprof_suspend();
            }
            RPROF_FRAME();
        }
    } else if (!strcmp(which, "contexts")) {
        rprof_context *toolkit = rprof_context_get("Toolkit");
        rprof_context_link(toolkit, rprof_mainloop_context());
        for (int turn = 0; turn < 5; turn++) {
            if (turn == 3) rprof_context_suspend(toolkit);
            RPROF_MAINLOOP();
            RPROF_SCOPE_IN("Driver", "Flush");
            RPROF_SCOPE_IN("Toolkit", "Paint");
        }
        rprof_report(toolkit, stdout);
    } else if (!strcmp(which, "unbalanced")) {
        RPROF_STOP("never started");
        RPROF_START("outer");
        RPROF_START("inner");
        RPROF_STOP("outer");
        RPROF_START("never stopped");
        rprof_resume();
    } else if (!strcmp(which, "flood")) {
        for (int i = 0; i < 5000000; i++) {
            RPROF_SCOPE("Tiny");
        }
    }
    return 0;
}
