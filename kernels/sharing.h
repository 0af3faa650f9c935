// How threads share a step. Each output is computed in one way whoever has it, so their number changes no bit.
#pragma once

#include "vector.h"

// Part number `part` of `parts`. `scratch` is working memory that only this thread uses.
typedef struct {
  int part, parts;
  char *scratch;
} Share;

typedef struct {
  int first, last;
} Span;

// A share's stretch of `count` things, which starts at a multiple of `unit`.
INLINE Span span_of(Share share, int count, int unit) {
  if (share.parts == 1) return (Span){0, count};
  long long units = (count + unit - 1) / unit;
  return (Span){least(count, units * share.part / share.parts * unit),
                least(count, units * (share.part + 1) / share.parts * unit)};
}

INLINE Share all_of(Share share) { return (Share){0, 1, share.scratch}; }

// Goes over a share of four nested loops, a stretch of the innermost at a time: `count` elements from `place` on,
// which is number `flat` of all.
typedef struct {
  int place[4], flat, count, end;
} Walk;

INLINE Walk walk(const int *sizes, Share share) {
  Span span = span_of(share, sizes[0] * sizes[1] * sizes[2] * sizes[3], 64);
  Walk w = {.flat = span.first, .end = span.last};
  if (span.first) {
    int rest = span.first;
    UNROLLED_FOR (int axis = 3; axis >= 0; axis--) w.place[axis] = rest % sizes[axis], rest /= sizes[axis];
  }
  w.count = least(sizes[3] - w.place[3], w.end - w.flat);
  return w;
}

INLINE void walk_on(Walk *w, const int *sizes) {
  w->flat += w->count;
  w->place[3] = 0;
  if (++w->place[2] == sizes[2]) {
    w->place[2] = 0;
    if (++w->place[1] == sizes[1]) w->place[1] = 0, w->place[0]++;
  }
  w->count = least(sizes[3], w->end - w->flat);
}

INLINE int offset_of(const Walk *w, const int *steps) {
  return w->place[0] * steps[0] + w->place[1] * steps[1] + w->place[2] * steps[2] + w->place[3] * steps[3];
}

#define EACH_STRETCH(w, sizes, share) for (Walk w = walk(sizes, share); w.count > 0; walk_on(&w, sizes))
