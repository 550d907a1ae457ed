/* Places that are hard to unwind from. The first argument picks the case. */
#define _GNU_SOURCE
#include "burn.h"
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

KEEP void in_handler(void) { BURN(0.3); }

KEEP void handler(int signal) {
    in_handler();
    sink += signal;
}

KEEP void raiser(void) {
    raise(SIGUSR1);
    sink++;
}

/* Most of its time is in stubs, prologues and the vDSO. */
KEEP void busy_caller(void) {
    long (*volatile unused)(long) = NULL;
    struct timespec now;
    for (double stop = cpu_seconds() + 0.6; cpu_seconds() < stop && !unused;)
        for (int i = 0; i < 2000; i++) {
            for (int j = 0; j < 8; j++) sink += labs(j);
            clock_gettime(CLOCK_MONOTONIC, &now);
        }
}

/* Its frame is found through an expression, not a register and an offset. */
KEEP void realigned(int size) {
    _Alignas(64) volatile char aligned[64];
    volatile char *dynamic = alloca(size);
    aligned[0] = dynamic[0] = 1;
    in_handler();
    sink += aligned[0];
}

KEEP void bottom(void) { BURN(0.2); }

KEEP void deep(int depth) {
    volatile char frame[1000];
    frame[0] = 1;
    if (depth > 1) deep(depth - 1);
    else bottom();
    sink += frame[0];
}

/* Two ways in with frames of one size, so that nothing below them tells them apart. */
KEEP void shallow_way(void) {
    deep(5);
    sink++;
}

KEEP void deep_way(void) {
    deep(50);
    sink++;
}

/* No call frame information, and the frame pointer is left as the caller had it. */
void bare_assembly(long count);
#ifdef __x86_64__
__asm__(".text\n.type bare_assembly,@function\nbare_assembly: dec %rdi\njnz bare_assembly\nret\n"
        ".size bare_assembly,.-bare_assembly");
#else
__asm__(".text\n.type bare_assembly,@function\nbare_assembly: subs x0,x0,1\nb.ne bare_assembly\nret\n"
        ".size bare_assembly,.-bare_assembly");
#endif

KEEP void assembly_caller(void) {
    for (double stop = cpu_seconds() + 0.2; cpu_seconds() < stop;) bare_assembly(1000000);
}

int main(int argc, char **argv) {
    signal(SIGUSR1, handler);
    if (!strcmp(argv[1], "signal")) raiser();
    if (!strcmp(argv[1], "calls")) busy_caller();
    if (!strcmp(argv[1], "realigned")) realigned(argc * 100);
    if (!strcmp(argv[1], "deep")) shallow_way(), deep_way();
    if (!strcmp(argv[1], "assembly")) assembly_caller();
    return 0;
}
