// The SIMD kernels, as a module with a memory of its own. One call runs a list of steps, loops included.
// `backends/wasm/` writes the steps, and its `records.py` declares their fields.

#include "elementwise.h"
#include "mixed.h"
#include "movement.h"
#include "products.h"
#include "rows.h"
#include "windows.h"

static long long culprit;

KERNEL int holds(const Check *p) {
  for (int i = 0; i < p->length; i++) {
    culprit = integer_at(p->x, p->type, i);
    if (culprit < p->least || culprit > p->most[p->period > 1 ? i % p->period : 0]) return 0;
  }
  return 1;
}

// The value that the last check failed on.
EXPORTED("culprit") long long last_culprit(void) { return culprit; }

// Does up to `fuel` steps from number `next` on, and gives the one to go on with. If a check fails, it gives the
// complement of that step's number.
EXPORTED("run") int run(const Step *steps, int count, int next, int fuel) {
  for (; next < count && fuel--; next++) {
    const Step *step = steps + next;
    switch (step->kernel) {
#define CALL(name, NAME) case NAME: name(&step->name); break;
      KERNELS(CALL)
#undef CALL
      case RUN_CHECK:
        if (!holds(&step->check)) return ~next;
        break;
      case RUN_JUMP:
        if ((*step->jump.flag != 0) == step->jump.when) next += step->jump.distance;
        break;
    }
  }
  return next;
}
