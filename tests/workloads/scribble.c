/* Uses timers and counters, and then overwrites parts of the memory that it shares with the recorder. */
#include <rprof.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void scribble(void) {
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "r");
    unsigned long start = 0, end = 0;
    while (fgets(line, sizeof line, maps) && !(strstr(line, "memfd:rprof") && sscanf(line, "%lx-%lx", &start, &end))) {}
    fclose(maps);
    if (!start) exit(3);
    size_t page = sysconf(_SC_PAGESIZE), pages = (end - start) / page;
    unsigned char *is_used = malloc(pages);
    mincore((void *)start, end - start, is_used);
    for (size_t index = 0; index < pages; index++)
        for (size_t at = 0; is_used[index] & 1 && at < page; at += 4) {
            unsigned *word = (unsigned *)(start + index * page + at);
            if (rand() % (*word ? 40 : 2000) == 0) *word = (unsigned[]){0, 1, 0x7fffffff, ~0u, rand(), rand() % 64}[rand() % 6];
        }
}

int main(int argc, char **argv) {
    srand(atoi(argv[1]));
    for (int frame = 0; frame < 200; frame++) {
        {
            RPROF_SCOPE("Outer");
            RPROF_COUNT("things", frame);
            RPROF_LEVEL("queue", frame);
            { RPROF_SCOPE("Inner"); }
        }
        RPROF_FRAME();
    }
    scribble();
    usleep(150000);
    _exit(0);
}
