/* outer() spends three quarters of its time in code inlined from inner(). The tests find lines by their comments. */
#include "burn.h"

static inline __attribute__((always_inline)) void inner(void) {
    BURN(0.3); /* the inlined line */
}

static KEEP void outer(void) {
    inner();   /* the calling line */
    BURN(0.1); /* its own line */
}

int main(void) {
    outer();
    return 0;
}
