/* A library whose work is done by the static function NAME. */
#include "burn.h"

KEEP void exported_before(void) { sink++; }

static KEEP void NAME(void) { BURN(0.2); }

KEEP void run(void) {
    NAME();
    sink++;
}
