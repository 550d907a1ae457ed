/* Generates a function, runs it for 0.2 s as `first`, and again at the same address as `second`.
 * The argument says how it names them: by a perf `map`, a jit`dump`, or `none`. */
#define _GNU_SOURCE
#include "burn.h"
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __x86_64__
/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};
#else
/* stp x29,x30,[sp,-16]!; mov x29,sp; 1: subs x0,x0,1; b.ne 1b; ldp x29,x30,[sp],16; ret */
static const uint32_t code[] = {0xa9bf7bfd, 0x910003fd, 0xf1000400, 0x54ffffe1, 0xa8c17bfd, 0xd65f03c0};
#endif

static void announce(int dump, void *address, const char *name) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t size = 56 + strlen(name) + 1 + sizeof code;
    uint64_t record[] = {size << 32, now.tv_sec * 1000000000ull + now.tv_nsec, (uint64_t)getpid() << 32 | getpid(),
                         (uint64_t)address, (uint64_t)address, sizeof code, name[0]};
    sink += write(dump, record, sizeof record) + write(dump, name, strlen(name) + 1) + write(dump, code, sizeof code);
}

KEEP void interpreter(void (*generated)(long)) {
    for (double stop = cpu_seconds() + 0.2; cpu_seconds() < stop;) generated(1000000);
}

int main(int argc, char **argv) {
    char path[64], *memory = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(memory, code, sizeof code);
    __builtin___clear_cache(memory, memory + sizeof code);
    int dump = -1;
    if (argc > 1 && !strcmp(argv[1], "map")) {
        sprintf(path, "/tmp/perf-%d.map", getpid());
        dprintf(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644), "%lx %zx JS:*first a.js:1\n", (long)memory, sizeof code);
    } else if (argc > 1 && !strcmp(argv[1], "dump")) {
        uint32_t header[10] = {0x4a695444, 1, sizeof header, 0, 0, getpid()};
        sprintf(path, "jit-%d.dump", getpid());
        dump = open(path, O_RDWR | O_CREAT, 0644);
        sink += write(dump, header, sizeof header);
        mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump, 0);
    }
    announce(dump, memory, "first");
    interpreter((void (*)(long))memory);
    announce(dump, memory, "second");
    interpreter((void (*)(long))memory);
    return 0;
}
