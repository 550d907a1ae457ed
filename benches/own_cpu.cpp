// Prints the program's CPU seconds at exit, so that what is left of a run's CPU is the recorder's.
#include <cstdio>
#include <ctime>

__attribute__((destructor)) static void print_own_cpu() {
    timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    printf("%.6f\n", used.tv_sec + used.tv_nsec * 1e-9);
}
