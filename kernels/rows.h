// Kernels that work along one axis.
#pragma once

#include "functions.h"
#include "sharing.h"

typedef enum { SUM, LARGEST_OF, SMALLEST_OF } Reduction;

// Sums are taken in blocks, which keeps the rounding of a long one small.
enum { BLOCK = 256 };

INLINE float neutral(Reduction how) { return how == SUM ? 0 : how == LARGEST_OF ? -INFINITY : INFINITY; }

// The quick maximum keeps a NaN in its first operand only, so the caller notes those in the second.
INLINE Vector merged(Reduction how, Vector a, Vector b) {
  return how == SUM ? a + b : how == LARGEST_OF ? at_least(a, b) : at_most(a, b);
}
INLINE void merge(Reduction how, Vector *into, Lanes *is_nan, Vector value) {
  *into = merged(how, *into, value);
  if (how != SUM) *is_nan |= value != value;
}

INLINE float of_row(Reduction how, const float *x, int size) {
  Vector all = splat(neutral(how));
  Lanes is_nan = {0};
  for (int start = 0; start < size; start += BLOCK) {
    Vector own[4];
    UNROLLED_FOR (int n = 0; n < 4; n++) own[n] = splat(neutral(how));
    int k = start, end = least(start + BLOCK, size);
    for (; k + 16 <= end; k += 16)
      UNROLLED_FOR (int n = 0; n < 4; n++) merge(how, own + n, &is_nan, load(x + k + 4 * n));
    for (; k < end; k += 4) merge(how, own, &is_nan, load_within(x + k, end - k, neutral(how)));
    all = merged(how, all, merged(how, merged(how, own[0], own[1]), merged(how, own[2], own[3])));
  }
  all = merged(how, all, __builtin_shufflevector(all, all, 2, 3, 0, 1));
  return wasm_v128_any_true((v128_t)is_nan) ? __builtin_nanf("") : merged(how, all, splat(all[1]))[0];
}

// Sixteen columns at a time, which is a cache line, and few enough rows that the next sixteen's are near.
INLINE void of_columns(Reduction how, float *y, const float *x, int size, int inner, Span columns, float divisor) {
  int rows = inner > 64 ? 16 : BLOCK;
  for (int start = 0; start < size; start += rows) {
    int end = least(start + rows, size);
    for (int j = columns.first; j < columns.last; j += 16) {
      Vector own[4];
      Lanes is_nan[4] = {0};
      UNROLLED_FOR (int n = 0; n < 4; n++) own[n] = splat(neutral(how));
      for (int k = start; k < end; k++)
        UNROLLED_FOR (int n = 0; n < 4; n++) merge(how, own + n, is_nan + n, load(x + k * inner + j + 4 * n));
      UNROLLED_FOR (int n = 0; n < 4; n++) {
        Vector all = (Vector)((Lanes)(start ? merged(how, load(y + j + 4 * n), own[n]) : own[n]) | is_nan[n]);
        store(y + j + 4 * n, how == SUM && end == size ? all / divisor : all, columns.last - j - 4 * n);
      }
    }
  }
}

// Threads take whole slabs if there are many, and else some columns of each.
#define EACH_SLAB(u, share)                                             \
  int is_many = u.outer >= share.parts || u.inner == 1;                 \
  Span slabs = span_of(is_many ? share : all_of(share), u.outer, 1);    \
  Span columns = span_of(is_many ? all_of(share) : share, u.inner, 16); \
  for (int i = slabs.first; i < slabs.last; i++)

INLINE void reduce(const Along *p, Reduction how, Share share) {
  const Along u = *p;
  EACH_SLAB (u, share) {
    const float *x = u.x + i * u.size * u.inner;
    if (u.inner == 1) u.y[i] = of_row(how, x, u.size) / u.divisor;
    else of_columns(how, u.y + i * u.inner, x, u.size, u.inner, columns, u.divisor);
  }
}

KERNEL void sum(const Along *p, Share share) { reduce(p, SUM, share); }
KERNEL void largest(const Along *p, Share share) { reduce(p, LARGEST_OF, share); }
KERNEL void smallest(const Along *p, Share share) { reduce(p, SMALLEST_OF, share); }

// The place of the first largest, as an int32. A NaN counts as the largest, as in NumPy.
KERNEL void place_of_largest(const Along *p, Share share) {
  const Along u = *p;
  EACH_SLAB (u, share) {
    const float *x = u.x + i * u.size * u.inner;
    if (u.inner == 1) {
      Vector peak = splat(of_row(LARGEST_OF, x, u.size));
      int k = 0, found;
      while (!(found = wasm_i32x4_bitmask((v128_t)((load(x + k) == peak) | (load(x + k) != load(x + k)))))) k += 4;
      ((int *)u.y)[i] = k + __builtin_ctz(found);
      continue;
    }
    for (int j = columns.first; j < columns.last; j += 16) {
      Vector best[4], places[4] = {0};
      UNROLLED_FOR (int n = 0; n < 4; n++) best[n] = load(x + j + 4 * n);
      for (int k = 1; k < u.size; k++)
        UNROLLED_FOR (int n = 0; n < 4; n++) {
          Vector value = load(x + k * u.inner + j + 4 * n);
          v128_t wins = (v128_t)(~(value <= best[n]) & (best[n] == best[n]));
          best[n] = choose(wins, value, best[n]), places[n] = choose(wins, (Vector)wasm_i32x4_splat(k), places[n]);
        }
      UNROLLED_FOR (int n = 0; n < 4; n++) store(u.y + i * u.inner + j + 4 * n, places[n], columns.last - j - 4 * n);
    }
  }
}

KERNEL void running_sum(const Along *p, Share share) {
  const Along u = *p;
  EACH_SLAB (u, share) {
    const float *x = u.x + i * u.size * u.inner;
    float *y = u.y + i * u.size * u.inner, so_far = 0;
    for (int k = 0; k < u.size; k++, x += u.inner, y += u.inner) {
      if (u.inner == 1) *y = so_far += *x;
      else
        for (int j = columns.first; j < columns.last; j += 4)
          store(y + j, k ? load(y - u.inner + j) + load(x + j) : load(x + j), columns.last - j);
    }
  }
}

#undef EACH_SLAB

KERNEL void softmax_of_row(float *y, const float *x, int size) {
  Pair peak = twice(splat(of_row(LARGEST_OF, x, size))), sum = {0};
  ROLLED_FOR (int k = 0; k < size; k += 8) {
    Pair weights = decay(load_pair_within(x + k, size - k, -INFINITY) - peak);
    store_pair(y + k, weights, size - k);
    sum += weights;
  }
  float share = 1 / total(first_of(sum) + second_of(sum));
  ROLLED_FOR (int k = 0; k < size; k += 8) store_pair(y + k, load_pair(y + k) * share, size - k);
}

// `inner` is 1.
KERNEL void softmax(const Along *p, Share share) {
  Span rows = span_of(share, p->outer, 1);
  for (int i = rows.first; i < rows.last; i++) softmax_of_row(p->y + i * p->size, p->x + i * p->size, p->size);
}

KERNEL void visible(const Along *p, Share share) {
  int count = 0;
  for (int i = 0; i < p->outer; i++) {
    int own = p->size;
    while (own && p->x[i * p->size + own - 1] <= MASKED) own--;
    count = own && p->x[i * p->size + own - 1] > MASKED / 4 ? most(count, own) : p->size;
  }
  *(int *)p->y = count;
}

KERNEL void masked_softmax(const MaskedRows *given, Share share) {
  const MaskedRows p = *given;
  Span rows = span_of(share, p.rows, 1);
  Pair low = twice(splat(p.low)), high = twice(splat(p.high));
  for (int i = rows.first, count = *p.columns; i < rows.last; i++) {
    const float *x = p.x + i * p.size, *mask = p.mask + p.mask_rows[i] * p.size;
    float *y = p.y + i * p.size;
    ROLLED_FOR (int k = 0; k < count; k += 8)
      store_pair(y + k, at_most(at_least(load_pair(x + k) + load_pair(mask + k), low), high), count - k);
    softmax_of_row(y, y, count);
  }
}

// Each row less its mean, if it is `centred`, over the root of its mean square plus epsilon, scaled and shifted.
KERNEL void normalize(const Normalization *p, Share share) {
  const Normalization u = *p;
  Span rows = span_of(share, u.rows, 1);
  for (int i = rows.first; i < rows.last; i++) {
    const float *x = u.x + i * u.size;
    float *y = u.y + i * u.size, mean = u.is_centred ? of_row(SUM, x, u.size) / u.size : 0;
    Vector squares = splat(0);
    for (int start = 0; start < u.size; start += BLOCK) {
      Vector own[4] = {0};
      int k = start, end = least(start + BLOCK, u.size);
#define SQUARE(n, value)                 \
  {                                      \
    Vector v = (value) - mean;           \
    own[n] = multiply_add(v, v, own[n]); \
  }
      for (; k + 16 <= end; k += 16)
        UNROLLED_FOR (int n = 0; n < 4; n++) SQUARE(n, load(x + k + 4 * n))
      for (; k < end; k += 4) SQUARE(0, load_within(x + k, end - k, mean))
#undef SQUARE
      squares += own[0] + own[1] + (own[2] + own[3]);
    }
    float factor = 1 / __builtin_sqrtf(total(squares) / u.size + u.epsilon);
    for (int k = 0; k < u.size; k += 4) {
      Vector value = (load(x + k) - mean) * factor;
      if (u.scale) value *= load(u.scale + k);
      store(y + k, u.bias ? value + load(u.bias + k) : value, u.size - k);
    }
  }
}
