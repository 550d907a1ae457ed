/* Timers, counters and frames for C and C++. Link with -lrprof.
 *
 * Under rprof-shell they are recorded on the samples' clock. Otherwise the program prints a report
 * at exit; RPROF=help lists the flags. Everything is safe in any thread and across fork, but not in
 * a signal handler. Define RPROF_DISABLE to compile it all out, with nothing to link.
 */
#ifndef RPROF_H
#define RPROF_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* A library defines this before the #include, to give its timers and counters their context. */
#ifndef RPROF_CONTEXT
#define RPROF_CONTEXT "main"
#endif

/* Times the rest of the block. Nesting makes the tree. A name may be any string, and a literal is fastest. */
#define RPROF_SCOPE(name) RPROF_SCOPE_IN(RPROF_CONTEXT, name)
/* For a timer that is no block. Both ends are in one thread, and a mismatch is reported. */
#define RPROF_START(name) RPROF_START_IN(RPROF_CONTEXT, name)
#define RPROF_STOP(name) RPROF_STOP_IN(RPROF_CONTEXT, name)
/* Adds to a counter. */
#define RPROF_COUNT(name, amount) RPROF_COUNT_IN(RPROF_CONTEXT, name, amount)
/* Sets a level, such as the length of a queue. */
#define RPROF_LEVEL(name, value) RPROF_LEVEL_IN(RPROF_CONTEXT, name, value)
/* Ends a frame. */
#define RPROF_FRAME() rprof_frame()
/* One turn of the main loop, and its wait for events, in whichever library owns the loop. */
#define RPROF_MAINLOOP() RPROF_SCOPE_IN("Mainloop", "Mainloop")
#define RPROF_MAINLOOP_IDLE() RPROF_SCOPE_IN("Mainloop", "Idle")

typedef struct rprof_context rprof_context;

/* A row of the report. Times are nanoseconds. A counter has only `total`. */
typedef struct rprof_row {
    const char *context, *name;
    int64_t frames, count, total, self, min, max;
} rprof_row;

/* Writes a row's text for a custom column, as snprintf does. */
typedef void rprof_column(const rprof_row *row, char *text, size_t size, void *data);

#ifdef RPROF_DISABLE
#define RPROF_API_(result, declaration) \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wunused-parameter\"") \
    static __inline__ declaration { return result; } _Pragma("GCC diagnostic pop")
#else
#define RPROF_API_(result, declaration) declaration;
#endif

#ifdef __cplusplus
extern "C" {
#endif

RPROF_API_(, void rprof_frame(void))

/* What lies between these is left out of every timer and counter. They nest. Frames are still counted. */
RPROF_API_(, void rprof_suspend(void))
RPROF_API_(, void rprof_resume(void))

/* The context of this name. Libraries that ask for the same name share it. */
RPROF_API_(0, rprof_context *rprof_context_get(const char *name))
#define rprof_mainloop_context() rprof_context_get("Mainloop")
/* Has `other` suspended and reported whenever `context` is. */
RPROF_API_(, void rprof_context_link(rprof_context *context, rprof_context *other))
RPROF_API_(, void rprof_context_suspend(rprof_context *context))
RPROF_API_(, void rprof_context_resume(rprof_context *context))

/* Prints the report so far: on a context and those that it links, or with NULL on all. */
RPROF_API_(, void rprof_report(rprof_context *context, FILE *file))
RPROF_API_(, void rprof_add_timer_column(const char *title, rprof_column *column, void *data))
RPROF_API_(, void rprof_add_counter_column(const char *title, rprof_column *column, void *data))

/* The macros that take a context's name first, and what they are made of. */
#ifdef RPROF_DISABLE

#define RPROF_SCOPE_IN(context, name) ((void)sizeof(context), (void)sizeof(name))
#define RPROF_START_IN RPROF_SCOPE_IN
#define RPROF_STOP_IN RPROF_SCOPE_IN
#define RPROF_COUNT_IN(context, name, amount) (RPROF_SCOPE_IN(context, name), (void)sizeof(amount))
#define RPROF_LEVEL_IN RPROF_COUNT_IN

#else

void *rprof_scope_at(void **site, const char *context, const char *name, int is_fixed);
void rprof_end_scope(void *scope);
void rprof_start_at(void **site, const char *context, const char *name, int is_fixed);
void rprof_stop_at(void **site, const char *context, const char *name, int is_fixed);
void rprof_count_at(void **site, const char *context, const char *name, int is_fixed, int64_t amount);
void rprof_level_at(void **site, const char *context, const char *name, int is_fixed, int64_t value);

static __inline__ void rprof_leave_(void **scope) {
    if (*scope) rprof_end_scope(*scope);
}

/* A site remembers what its names led to, or with 1 that nothing is measured. */
#define RPROF_IS_ON_(site) ((uintptr_t)__atomic_load_n(&site, __ATOMIC_RELAXED) != 1)
#define RPROF_ARGUMENTS_(site, context, name) \
    &site, context, name, __builtin_constant_p(context) && __builtin_constant_p(name)
#define RPROF_AT_SITE_(call) \
    do { \
        static void *rprof_site_; \
        if (RPROF_IS_ON_(rprof_site_)) call; \
    } while (0)
#define RPROF_SCOPE_NUMBERED_(context, name, n) \
    static void *rprof_site_##n; \
    void *rprof_scope_##n __attribute__((cleanup(rprof_leave_), unused)) = \
        RPROF_IS_ON_(rprof_site_##n) ? rprof_scope_at(RPROF_ARGUMENTS_(rprof_site_##n, context, name)) : NULL
#define RPROF_SCOPE_EXPANDED_(context, name, n) RPROF_SCOPE_NUMBERED_(context, name, n)

#define RPROF_SCOPE_IN(context, name) RPROF_SCOPE_EXPANDED_(context, name, __COUNTER__)
#define RPROF_START_IN(context, name) RPROF_AT_SITE_(rprof_start_at(RPROF_ARGUMENTS_(rprof_site_, context, name)))
#define RPROF_STOP_IN(context, name) RPROF_AT_SITE_(rprof_stop_at(RPROF_ARGUMENTS_(rprof_site_, context, name)))
#define RPROF_COUNT_IN(context, name, amount) \
    RPROF_AT_SITE_(rprof_count_at(RPROF_ARGUMENTS_(rprof_site_, context, name), (int64_t)(amount)))
#define RPROF_LEVEL_IN(context, name, value) \
    RPROF_AT_SITE_(rprof_level_at(RPROF_ARGUMENTS_(rprof_site_, context, name), (int64_t)(value)))

#endif

/* GL instruments, read by the program itself. Link with -lrprof-gl, ahead of any GL library.
 * Each function acts on the current context, and is not for use inside glBegin or glNewList. */

typedef struct rprof_gl_measurement {
    int64_t marker;
    double values[64]; /* Read them with rprof_gl_value. */
} rprof_gl_measurement;

enum { RPROF_GL_OVERFLOW = -1, RPROF_GL_NONE = 0, RPROF_GL_READY = 1 };

/* Gives room for so many measurements that have not been polled, and forgets any in the last buffer. */
RPROF_API_(, void rprof_gl_buffer(rprof_gl_measurement *buffer, size_t count))
/* Take a name such as "gl.primitives", or NULL for all. They give 0 if it is unknown or the driver lacks it. */
RPROF_API_(0, int rprof_gl_enable(const char *instrument))
RPROF_API_(0, int rprof_gl_disable(const char *instrument))
/* Begins a measurement. */
RPROF_API_(, void rprof_gl_start(void))
/* Ends it under a marker. A snapshot begins the next, and a stop does not. */
RPROF_API_(, void rprof_gl_snapshot(int64_t marker))
RPROF_API_(, void rprof_gl_stop(int64_t marker))
/* Copies out the oldest measurement and gives READY, or gives NONE at once. It gives OVERFLOW, once,
 * if any was dropped because the buffer was full. The driver's counts come after a swap or a flush. */
RPROF_API_(0, int rprof_gl_poll(rprof_gl_measurement *measurement))
/* The same, but it waits for the pipe if a measurement is on its way. */
RPROF_API_(0, int rprof_gl_wait(rprof_gl_measurement *measurement))
/* An instrument's reading, or NaN if it was not enabled or could not be measured. */
RPROF_API_(__builtin_nan(""), double rprof_gl_value(const rprof_gl_measurement *measurement, const char *instrument))

#ifdef __cplusplus
}
#endif

#endif
