// Kernels that read or write rows at indices.
#pragma once

#include "movement.h"

// An index counts from the end if it is negative, and is then clamped.
INLINE int row_at(const Gather *p, int i) {
  long long index = integer_at(p->indices, p->type, i);
  return index >= p->size ? p->size - 1 : index >= 0 ? index : index >= -p->size ? index + p->size : 0;
}

INLINE void copy_any(char *y, const char *x, int count) {
  if (count == 4) *(int *)y = *(const int *)x;
  else count % 4 ? copy_bytes(y, x, count) : copy_row((float *)y, (const float *)x, count / 4);
}

KERNEL void gather(const Gather *p, Share share) {
  const Gather u = *p;
  int sizes[4] = {1, 1, u.outer, u.length};
  EACH_STRETCH (w, sizes, share) {
    const char *x = u.x + w.place[2] * u.size * u.inner;
    for (int j = 0; j < w.count; j++)
      copy_any(u.y + (w.flat + j) * u.inner, x + row_at(&u, w.place[3] + j) * u.inner, u.inner);
  }
}

// The other way: the input's rows go to the indices. A thread has a stretch of the output's rows, so the order stays.
INLINE void scatter_rows(const Gather *p, Share share, int adds) {
  const Gather u = *p;
  Span own = span_of(share, u.size, 1);
  for (int i = 0; i < u.outer; i++) {
    for (int j = 0; j < u.length; j++) {
      int row = row_at(&u, j);
      if (row < own.first || row >= own.last) continue;
      float *y = (float *)(u.y + (i * u.size + row) * u.inner);
      const float *x = (const float *)(u.x + (i * u.length + j) * u.inner);
      if (adds)
        for (int k = 0; k < u.inner / 4; k += 4) store(y + k, load(y + k) + load(x + k), u.inner / 4 - k);
      else copy_any((char *)y, (const char *)x, u.inner);
    }
  }
}

KERNEL void scatter(const Gather *p, Share share) { scatter_rows(p, share, 0); }
KERNEL void scatter_add(const Gather *p, Share share) { scatter_rows(p, share, 1); }

INLINE void between(float *y, const float *a, const float *b, float share, int count) {
  for (int k = 0; k < count; k += 4)
    store(y + k, multiply_add(load(b + k) - load(a + k), splat(share), load(a + k)), count - k);
}

KERNEL void interpolate(const Interpolation *p, Share share) {
  const Interpolation u = *p;
  int sizes[4] = {1, 1, u.outer, u.length};
  if (u.outer * u.length < 64 * share.parts && u.inner >= 64) {  // few long rows, which a walk wouldn't share out
    sizes[1] = u.outer, sizes[2] = u.length, sizes[3] = u.inner;
    EACH_STRETCH (w, sizes, share) {
      const float *x = u.x + w.place[1] * u.size * u.inner + w.place[3];
      int below = u.below[w.place[2]];
      between(u.y + w.flat, x + below * u.inner, x + least(below + 1, u.size - 1) * u.inner, u.shares[w.place[2]],
              w.count);
    }
    return;
  }
  EACH_STRETCH (w, sizes, share) {
    const float *x = u.x + w.place[2] * u.size * u.inner;
    for (int j = 0; j < w.count; j++) {
      int below = u.below[w.place[3] + j];
      between(u.y + (w.flat + j) * u.inner, x + below * u.inner, x + least(below + 1, u.size - 1) * u.inner,
              u.shares[w.place[3] + j], u.inner);
    }
  }
}
