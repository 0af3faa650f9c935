// Kernels that work along one axis.
#pragma once

#include "vector.h"

// The last vector of a row, with `filler` in the lanes past its end.
INLINE Vector load_within(const float *x, int count, float filler) {
  return count >= 4 ? load(x) : choose(wasm_i32x4_lt(wasm_i32x4_make(0, 1, 2, 3), wasm_i32x4_splat(count)), load(x), splat(filler));
}

INLINE float total(Vector v) { return v[0] + v[1] + (v[2] + v[3]); }

// Sums are taken in blocks, which keeps the rounding of a long one small.
enum { BLOCK = 256 };

INLINE float sum_of_row(const float *x, int size) {
  Vector all = splat(0);
  for (int start = 0; start < size; start += BLOCK) {
    Vector even = splat(0), odd = splat(0);
    int k = start, end = least(start + BLOCK, size);
    for (; k + 8 <= end; k += 8) even += load(x + k), odd += load(x + k + 4);
    for (; k < end; k += 4) even += load_within(x + k, end - k, 0);
    all += even + odd;
  }
  return total(all);
}

// Sixteen columns at a time, which is a cache line.
INLINE void sum_columns(float *y, const float *x, int size, int inner, float divisor) {
  for (int start = 0; start < size; start += BLOCK) {
    int end = least(start + BLOCK, size);
    for (int j = 0; j < inner; j += 16) {
      Vector block[4] = {0};
      for (int k = start; k < end; k++) UNROLLED for (int n = 0; n < 4; n++) block[n] += load(x + k * inner + j + 4 * n);
      UNROLLED for (int n = 0; n < 4; n++) {
        Vector all = start ? load(y + j + 4 * n) + block[n] : block[n];
        store(y + j + 4 * n, end == size ? all / divisor : all, inner - j - 4 * n);
      }
    }
  }
}

KERNEL void sum(const Along *p) {
  const Along u = *p;
  for (int i = 0; i < u.outer; i++) {
    const float *x = u.x + i * u.size * u.inner;
    if (u.inner == 1) {
      u.y[i] = sum_of_row(x, u.size) / u.divisor;
    } else {
      sum_columns(u.y + i * u.inner, x, u.size, u.inner, u.divisor);
    }
  }
}

INLINE Vector further(Vector a, Vector b, int is_largest) {
  return (Vector)(is_largest ? wasm_f32x4_max((v128_t)a, (v128_t)b) : wasm_f32x4_min((v128_t)a, (v128_t)b));
}

INLINE void extreme(const Along *p, int is_largest) {
  const Along u = *p;
  for (int i = 0; i < u.outer; i++) {
    const float *x = u.x + i * u.size * u.inner;
    float *y = u.y + i * u.inner;
    if (u.inner == 1) {
      Vector best = splat(*x);
      for (int k = 0; k < u.size; k += 4) best = further(best, load_within(x + k, u.size - k, *x), is_largest);
      best = further(best, __builtin_shufflevector(best, best, 2, 3, 0, 1), is_largest);
      *y = further(best, splat(best[1]), is_largest)[0];
      continue;
    }
    for (int k = 0; k < u.size; k++, x += u.inner) {
      for (int j = 0; j < u.inner; j += 4) store(y + j, further(load((k ? y : x) + j), load(x + j), is_largest), u.inner - j);
    }
  }
}

KERNEL void largest(const Along *p) { extreme(p, 1); }
KERNEL void smallest(const Along *p) { extreme(p, 0); }

// `inner` is 1.
KERNEL void softmax(const Along *p) {
  int size = p->size;
  for (int i = 0; i < p->outer; i++) {
    const float *x = p->x + i * size;
    float *y = p->y + i * size;
    Vector peak = splat(-INFINITY), all = splat(0);
    for (int k = 0; k < size; k += 4) peak = at_least(peak, load_within(x + k, size - k, -INFINITY));
    peak = at_least(at_least(splat(peak[0]), splat(peak[1])), at_least(splat(peak[2]), splat(peak[3])));
    for (int k = 0; k < size; k += 4) {
      Vector weight = decay(load_within(x + k, size - k, -INFINITY) - peak);
      store(y + k, weight, size - k);
      all += weight;
    }
    float share = 1 / total(all);
    for (int k = 0; k < size; k += 4) store(y + k, load(y + k) * share, size - k);
  }
}
