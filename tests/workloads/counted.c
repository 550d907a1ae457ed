/* Touches as many fresh pages as its argument says, and calls getppid() 1000 times. */
#include "burn.h"
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

KEEP void touch(volatile char *memory, long pages, long page) {
    for (long i = 0; i < pages; i++) memory[i * page] = 1;
}

KEEP void ask(void) {
    for (int i = 0; i < 1000; i++) sink += getppid();
}

int main(int argc, char **argv) {
    long pages = argc > 1 ? atol(argv[1]) : 1, page = sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, pages * page, MADV_NOHUGEPAGE);
    touch(memory, pages, page);
    ask();
    BURN(0.1);
    return 0;
}
