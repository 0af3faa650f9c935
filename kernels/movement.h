// Kernels that move elements. Those of four bytes go as floats, whose bits a copy keeps.
#pragma once

#include "sharing.h"

INLINE void copy_row(float *y, const float *x, int count) {
  for (int i = 0; i < count; i += 4) store(y + i, load(x + i), count - i);
}

INLINE void copy_bytes(char *y, const char *x, int count) {
  int i = 0;
  for (; i + 16 <= count; i += 16) wasm_v128_store(y + i, wasm_v128_load(x + i));
  if (i < count) store_bytes(y + i, wasm_v128_load(x + i), count - i);
}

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

// The two innermost loops of a box.
INLINE void copy_floats(const Copy *u, float *y, const float *x) {
  if (u->y_steps[4] == 1 && u->x_steps[3] == 1 && least(u->sizes[3], u->sizes[4]) >= 4) {
    return transpose(y, u->y_steps[3], x, u->x_steps[4], u->sizes[3], u->sizes[4]);
  }
  for (int row = 0; row < u->sizes[3]; row++, x += u->x_steps[3], y += u->y_steps[3]) {
    if (u->y_steps[4] == 1 && u->x_steps[4] == 1) {
      copy_row(y, x, u->sizes[4]);
    } else if (u->y_steps[4] == 1 && !u->x_steps[4]) {
      for (int n = 0; n < u->sizes[4]; n += 4) store(y + n, splat(*x), u->sizes[4] - n);
    } else {
      for (int n = 0; n < u->sizes[4]; n++) y[n * u->y_steps[4]] = x[n * u->x_steps[4]];
    }
  }
}

INLINE void copy_narrow(const Copy *u, char *y, const char *x) {
  for (int row = 0; row < u->sizes[3]; row++, x += u->x_steps[3], y += u->y_steps[3]) {
    if (u->y_steps[4] == 1 && u->x_steps[4] == 1) {
      copy_bytes(y, x, u->sizes[4]);
    } else {
      for (int n = 0; n < u->sizes[4]; n++) y[n * u->y_steps[4]] = x[n * u->x_steps[4]];
    }
  }
}

// This kernel transposes, cuts, joins, pads, reverses and repeats.
KERNEL void copy(const Copy *p, Share share) {
  Copy u = *p;
  int origin = 0;
  if (share.parts > 1) {  // threads split the outermost axis that is long enough, or else the longest
    int axis = 0;
    for (int i = 1; i < 5 && u.sizes[axis] < 4 * share.parts; i++) axis = u.sizes[i] > u.sizes[axis] ? i : axis;
    Span own = span_of(share, u.sizes[axis], axis < 3 ? 1 : 4);
    u.sizes[axis] = own.last - own.first, u.x += own.first * u.x_steps[axis] * u.width,
    origin = own.first * u.y_steps[axis];
  }
  for (int axis = 0; axis < u.rank; axis++)
    origin += most(0, least(u.starts[axis], u.bounds[2 * axis])) * u.bounds[2 * axis + 1];
  for (int i = 0; i < u.sizes[0]; i++) {
    for (int j = 0; j < u.sizes[1]; j++) {
      for (int k = 0; k < u.sizes[2]; k++) {
        int from = i * u.x_steps[0] + j * u.x_steps[1] + k * u.x_steps[2];
        int to = origin + i * u.y_steps[0] + j * u.y_steps[1] + k * u.y_steps[2];
        u.width == 4 ? copy_floats(&u, (float *)u.y + to, (const float *)u.x + from)
                     : copy_narrow(&u, u.y + to, u.x + from);
      }
    }
  }
}
