// Kernels that move floats.
#pragma once

#include "vector.h"

INLINE void copy_row(float *y, const float *x, int count) {
  for (int i = 0; i < count; i += 4) store(y + i, load(x + i), count - i);
}

// A box of [sizes], which lies in the input and in the output by their steps. It transposes, cuts, joins and pads.
typedef struct {
  const float *x;
  float *y;
  int sizes[5], x_steps[5], y_steps[5];
} Copy;

KERNEL void copy(const Copy *p) {
  const Copy u = *p;
  for (int i = 0; i < u.sizes[0]; i++) {
    for (int j = 0; j < u.sizes[1]; j++) {
      for (int k = 0; k < u.sizes[2]; k++) {
        const float *x = u.x + i * u.x_steps[0] + j * u.x_steps[1] + k * u.x_steps[2];
        float *y = u.y + i * u.y_steps[0] + j * u.y_steps[1] + k * u.y_steps[2];
        for (int row = 0; row < u.sizes[3]; row++, x += u.x_steps[3], y += u.y_steps[3]) {
          if (u.y_steps[4] == 1 && u.x_steps[4] == 1) {
            copy_row(y, x, u.sizes[4]);
          } else if (u.y_steps[4] == 1 && !u.x_steps[4]) {
            for (int n = 0; n < u.sizes[4]; n += 4) store(y + n, splat(*x), u.sizes[4] - n);
          } else {
            for (int n = 0; n < u.sizes[4]; n++) y[n * u.y_steps[4]] = x[n * u.x_steps[4]];
          }
        }
      }
    }
  }
}

// Rows of the input, which is [outer][size][inner], at `count` indices that are in range.
typedef struct {
  const float *x;
  float *y;
  const int *indices;
  int outer, size, inner, count;
} Gather;

KERNEL void gather(const Gather *p) {
  const Gather u = *p;
  for (int i = 0; i < u.outer; i++) {
    for (int j = 0; j < u.count; j++) {
      copy_row(u.y + (i * u.count + j) * u.inner, u.x + (i * u.size + u.indices[j]) * u.inner, u.inner);
    }
  }
}
