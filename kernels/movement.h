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

// Four rows of four floats, from the four columns at `x`.
INLINE void turn(float *y, int y_step, const float *x, int x_step) {
  Vector a = load(x), b = load(x + x_step), c = load(x + 2 * x_step), d = load(x + 3 * x_step);
  Vector ab = __builtin_shufflevector(a, b, 0, 4, 1, 5), cd = __builtin_shufflevector(c, d, 0, 4, 1, 5);
  store(y, __builtin_shufflevector(ab, cd, 0, 1, 4, 5), 4);
  store(y + y_step, __builtin_shufflevector(ab, cd, 2, 3, 6, 7), 4);
  ab = __builtin_shufflevector(a, b, 2, 6, 3, 7), cd = __builtin_shufflevector(c, d, 2, 6, 3, 7);
  store(y + 2 * y_step, __builtin_shufflevector(ab, cd, 0, 1, 4, 5), 4);
  store(y + 3 * y_step, __builtin_shufflevector(ab, cd, 2, 3, 6, 7), 4);
}

// A matrix of 4 by 4 or more, in tiles that use whole cache lines. At an edge, some floats are done twice.
INLINE void transpose(float *y, int y_step, const float *x, int x_step, int rows, int columns) {
  for (int top = 0; top < rows; top += 16) {
    for (int left = 0; left < columns; left += 4) {
      for (int row = top; row < least(top + 16, rows); row += 4) {
        int i = least(row, rows - 4), j = least(left, columns - 4);
        turn(y + i * y_step + j, y_step, x + j * x_step + i, x_step);
      }
    }
  }
}

KERNEL void copy(const Copy *p) {
  const Copy u = *p;
  for (int i = 0; i < u.sizes[0]; i++) {
    for (int j = 0; j < u.sizes[1]; j++) {
      for (int k = 0; k < u.sizes[2]; k++) {
        const float *x = u.x + i * u.x_steps[0] + j * u.x_steps[1] + k * u.x_steps[2];
        float *y = u.y + i * u.y_steps[0] + j * u.y_steps[1] + k * u.y_steps[2];
        if (u.y_steps[4] == 1 && u.x_steps[3] == 1 && least(u.sizes[3], u.sizes[4]) >= 4) {
          transpose(y, u.y_steps[3], x, u.x_steps[4], u.sizes[3], u.sizes[4]);
          continue;
        }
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
