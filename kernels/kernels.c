// The SIMD kernels, as a module with a memory of its own. One call runs a list of steps, loops included.
// `backends/wasm/` writes the steps, and its `records.py` declares their fields.

#include "byte_windows.h"
#include "convolution.h"
#include "elementwise.h"
#include "indexing.h"
#include "integer_products.h"
#include "mixed.h"
#include "movement.h"
#include "quantized.h"
#include "ranking.h"
#include "recurrence.h"
#include "rows.h"
#include "sliding.h"
#include "sparse.h"
#include "spectra.h"
#include "threads.h"
#include "wide.h"
#include "winograd.h"

static void perform(const Step *step, Share share) {
  switch (step->kernel) {
#define CALL(name, NAME) \
  case NAME: return name(&step->name, share);
    KERNELS(CALL)
#undef CALL
    default: __builtin_trap();
  }
}

// These kernels all have the same kind of record.
INLINE int takes_dot_products(const Step *step) {
  return step->kernel == RUN_MULTIPLY_INTEGERS || step->kernel == RUN_DEPTHWISE_BYTES ||
         step->kernel == RUN_AVERAGE_BYTES;
}

static long long culprit;

KERNEL int holds(const Check *p) {
  for (int i = 0; i < p->length; i++) {
    long long value = integer_at(p->x, p->type, i);
    if (value < p->least || value > p->most[p->period > 1 ? i % p->period : 0]) return culprit = value, 0;
  }
  return 1;
}

// The value that the last check failed on.
EXPORTED("culprit") long long last_culprit(void) { return culprit; }

// Does up to `fuel` steps from number `next` on, and gives the one to go on with. If a step calls the host, or
// fails as a check or as one whose worker died, it gives the complement of its number.
EXPORTED("run") int run(Step *steps, int count, int next, int fuel, int threads) {
  begin_run(threads);
  for (; next < count && fuel--; next++) {
    Step *step = steps + next;
    if (takes_dot_products(step)) choose_dot(&step->multiply_integers);
    if (step->kernel == RUN_JUMP) {
      if ((*step->jump.flag != 0) == step->jump.when) next += step->jump.distance;
    } else if (step->kernel == RUN_CALL || !(step->kernel == RUN_CHECK ? holds(&step->check) : share_out(step))) {
      next = ~next;
      break;
    }
  }
  end_run();
  return next;
}
