// Kernels that put things in order: the largest of a row, and the best boxes that don't overlap.
#pragma once

#include "functions.h"
#include "sharing.h"

// A value's order in the high half and the complement of its place in the low one, so the first of equals is larger.
typedef Long Rank;

// Integers in the order of these floats. The two zeros are equal, and a NaN is above all.
INLINE Lanes order_of(Vector x) {
  Lanes bits = (Lanes)x, sign = bits >> 31;
  return (Lanes)choose((v128_t)(x != x), (Vector)wasm_i32x4_splat(0x7FFFFFFF),
                       (Vector)(((bits & 0x7FFFFFFF) ^ sign) - sign));
}

INLINE Rank rank_of(int order, int place) { return (unsigned long long)order << 32 | (unsigned)~place; }
INLINE int place_of(Rank rank) { return ~(int)rank; }

// Puts `rank` at `hole` or below it, in a heap that has the lowest on top.
KERNEL void sink(Rank *heap, int count, int hole, Rank rank) {
  for (int child; (child = 2 * hole + 1) < count; hole = child) {
    child += heap[least(child + 1, count - 1)] < heap[child];
    if (rank <= heap[child]) break;
    heap[hole] = heap[child];
  }
  heap[hole] = rank;
}

INLINE void make_heap(Rank *heap, int count) {
  ROLLED_FOR (int i = count / 2 - 1; i >= 0; i--) sink(heap, count, i, heap[i]);
}

// The heap holds the best so far, and most vectors have nothing above the lowest of those.
KERNEL void top_k(const Top *p, Share share) {
  const Top u = *p;
  Rank *heap = (Rank *)share.scratch;
  Span rows = span_of(share, u.rows, 1);
  for (int row = rows.first; row < rows.last; row++) {
    const float *x = u.x + row * u.size;
    for (int k = 0; k < u.size; k += 4) {
      Lanes orders = u.type == TYPE_FLOAT32 ? order_of(load(x + k)) : (Lanes)load(x + k);
      int lanes = k < u.k ? 15 : wasm_i32x4_bitmask((v128_t)(orders > (int)(heap[0] >> 32)));
      ROLLED_FOR (int lane; lanes && k + (lane = __builtin_ctz(lanes)) < u.size; lanes &= lanes - 1) {
        int place = k + lane;
        Rank rank = rank_of(orders[lane], place);
        if (place < u.k) heap[place] = rank;
        else if (rank > heap[0]) sink(heap, u.k, 0, rank);
        if (place == u.k - 1) make_heap(heap, u.k);
      }
    }
    ROLLED_FOR (int left = u.k - 1; left >= 0; left--) {
      int place = u.places[row * u.k + left] = place_of(heap[0]);
      u.y[row * u.k + left] = x[place];
      sink(heap, left, 0, heap[left]);
    }
  }
}

// A box meets those that were taken only when it comes to the top, so most boxes never do.
typedef struct {
  const Suppression *p;
  Rank *heap;     // of complements, so that the best is on top
  float *scores;  // NaN for a box that is out
  int *met;       // how many of the taken each has met
  Vector *kept;   // the taken, in fours: a vector for each of their corners' numbers, and one of their areas
  int taken;
} Contest;

INLINE Vector lower(Vector a, Vector b) { return (Vector)wasm_f32x4_min((v128_t)a, (v128_t)b); }
INLINE Vector higher(Vector a, Vector b) { return (Vector)wasm_f32x4_max((v128_t)a, (v128_t)b); }

// The low corner and then the high one.
INLINE Vector corners_of(const Contest *c, int box) {
  Vector given = load(c->p->boxes + 4 * box), other = __builtin_shufflevector(given, given, 2, 3, 0, 1);
  return __builtin_shufflevector(lower(given, other), higher(given, other), 0, 1, 4, 5);
}

INLINE float box_area(Vector corners) { return (corners[2] - corners[0]) * (corners[3] - corners[1]); }
INLINE Rank entry_of(const Contest *c, int box) { return ~rank_of(order_of(splat_at(c->scores + box))[0], box); }

// Brings a box's score up to date, and gives whether it is still in.
KERNEL int meet(const Contest *c, int box) {
  Vector own = corners_of(c, box);
  float score = c->scores[box], sigma = *c->p->sigma, floor = *c->p->least;
  int next = c->met[box];
  while (next < c->taken && score > floor) {
    const Vector *kept = c->kept + next / 4 * 5;
#define SHARED(axis) \
  at_least(lower(kept[axis + 2], splat(own[axis + 2])) - higher(kept[axis], splat(own[axis])), splat(0))
    Vector shared = SHARED(0) * SHARED(1);
#undef SHARED
    Vector overlap = (Vector)((Lanes)(shared / (box_area(own) + kept[4] - shared)) & (shared > 0.f));
    Vector weights = sigma > 0 ? first_of(exponential(twice(-0.5f / sigma * overlap * overlap))) : splat(1);
    weights = (Vector)((Lanes)weights & (overlap < *c->p->overlap));
    int end = least((next | 3) + 1, c->taken);
    if (wasm_i32x4_all_true((v128_t)(weights == 1.f))) next = end;
    ROLLED_FOR (; next < end && score > floor; next++)
      score = weights[next & 3] > 0 ? score * weights[next & 3] : __builtin_nanf("");
  }
  c->met[box] = c->taken, c->scores[box] = score;
  return score > floor;
}

// Makes a heap of all that are still in, and gives their number.
KERNEL int line_up(const Contest *c) {
  int count = 0, size = c->p->size;
  for (int k = 0; k < size; k += 4) {
    int lanes = wasm_i32x4_bitmask((v128_t)(load(c->scores + k) > *c->p->least));
    ROLLED_FOR (int box; lanes && (box = k + __builtin_ctz(lanes)) < size; lanes &= lanes - 1) {
      if (!c->taken || meet(c, box)) c->heap[count++] = entry_of(c, box);
    }
  }
  make_heap(c->heap, count);
  return count;
}

KERNEL void suppress(const Suppression *p, Share share) {
  int size = p->size;
  Span rows = span_of(share, p->rows, 1);
  for (int row = rows.first; row < rows.last; row++) {
    Contest c = {p, (Rank *)share.scratch, (float *)share.scratch + 2 * size, (int *)share.scratch + 3 * size,
                 (Vector *)share.scratch + size};
    int *places = p->places + row * p->most;
    float *y = p->y + row * p->most;
    __builtin_memcpy(c.scores, p->scores + row * size, 4 * size), __builtin_memset(c.met, 0, 4 * size);
    __builtin_memset(places, 0, 4 * p->most), __builtin_memset(y, 0, 4 * p->most);
    for (int count = line_up(&c), lined_up_at = 0; count && c.taken < p->most;) {
      int box = place_of(~c.heap[0]);
      if (*p->sigma > 0 && c.scores[box] <= 0 && lined_up_at < c.taken) {  // a weight raises a negative score
        count = line_up(&c), lined_up_at = c.taken;
        continue;
      }
      if (c.met[box] == c.taken) {
        Vector own = corners_of(&c, box);
        float *kept = (float *)(c.kept + c.taken / 4 * 5) + c.taken % 4;
        kept[0] = own[0], kept[4] = own[1], kept[8] = own[2], kept[12] = own[3], kept[16] = box_area(own);
        places[c.taken] = box, y[c.taken++] = c.scores[box], c.scores[box] = __builtin_nanf("");
      } else if (meet(&c, box)) {
        sink(c.heap, count, 0, entry_of(&c, box));
        continue;
      }
      count--, sink(c.heap, count, 0, c.heap[count]);
    }
    p->counts[row] = c.taken;
  }
}
