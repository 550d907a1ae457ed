/* Calls in known numbers: main calls even 100 times, which with odd makes 1,100 calls in a cycle, each of which calls work. */
#include "burn.h"

KEEP void work(void) {
    for (int step = 0; step < 100000; step++) sink = sink + step;
}

KEEP void odd(int depth);

KEEP void even(int depth) {
    if (depth) odd(depth - 1);
    work();
    sink = 0;
}

KEEP void odd(int depth) {
    even(depth - 1);
    work();
    sink = 0;
}

int main(void) {
    for (int round = 0; round < 100; round++) even(10);
    return 0;
}
