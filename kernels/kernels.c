// The SIMD kernels of the NumPy backend, as a side module of Pyodide. One call runs a list of instructions.
// `backends/simd/instructions.py` writes them: the kinds and the fields there are in the order of those here.

#include "elementwise.h"
#include "movement.h"
#include "windows.h"

typedef struct {
  enum { CONVOLVE, CONVOLVE_DEPTHWISE, MAX_POOL, AVERAGE_POOL, MULTIPLY, UNARY, BINARY, SUM, SOFTMAX, COPY, GATHER } kind;
  union {
    Window window;
    Products products;
    Unary unary;
    Binary binary;
    Along along;
    Copy copy;
    Gather gather;
    int words[31];
  };
} Instruction;

_Static_assert(sizeof(Instruction) == 128, "Python writes 32 words for each instruction");

KERNEL void depthwise(const Window *p) { slide(p, DEPTHWISE); }
KERNEL void max_pool(const Window *p) { slide(p, LARGEST); }
KERNEL void average_pool(const Window *p) { slide(p, AVERAGE); }

__attribute__((visibility("default"))) void run(const Instruction *next, int count) {
  for (; count--; next++) {
    switch (next->kind) {
      case CONVOLVE: convolve(&next->window); break;
      case CONVOLVE_DEPTHWISE: depthwise(&next->window); break;
      case MAX_POOL: max_pool(&next->window); break;
      case AVERAGE_POOL: average_pool(&next->window); break;
      case MULTIPLY: multiply_matrices(&next->products); break;
      case UNARY: unary(&next->unary); break;
      case BINARY: binary(&next->binary); break;
      case SUM: sum(&next->along); break;
      case SOFTMAX: softmax(&next->along); break;
      case COPY: copy(&next->copy); break;
      case GATHER: gather(&next->gather); break;
    }
  }
}
