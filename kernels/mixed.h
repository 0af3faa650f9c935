// Elementwise operations on any types: integer arithmetic, comparisons, logic, choices and casts.
// A row goes by in chunks, each widened to 32 bits, worked on, and narrowed again.
#pragma once

#include "vector.h"

enum { CHUNK = 256 };

#define EACH for (int i = 0; i < count; i++)

// `count` elements as 32 bits each: where they lie if they have that form, and else in `room`.
INLINE const int *widened(const Term *term, const char *x, int count, int *room) {
  Type type = term->type;
  if (!term->steps[3]) {
    int value = type == TYPE_UINT8 ? *(const unsigned char *)x : type == TYPE_INT8 ? *(const signed char *)x : *(const int *)x;
    EACH room[i] = value;
  } else if (type == TYPE_UINT8) {
    EACH room[i] = ((const unsigned char *)x)[i];
  } else if (type == TYPE_INT8) {
    EACH room[i] = ((const signed char *)x)[i];
  } else if (type == TYPE_INT64) {
    EACH room[i] = ((const int *)x)[2 * i];
  } else {
    return (const int *)x;
  }
  return room;
}

// Floats round toward zero and stop at the ends of their new type. Integers keep their low bits.
INLINE Lanes converted(Lanes x, Type from, Type to) {
  if ((from == TYPE_FLOAT32) == (to == TYPE_FLOAT32)) return x;
  if (to == TYPE_FLOAT32) return (Lanes)wasm_f32x4_convert_i32x4((v128_t)x);
  Vector within = to == TYPE_INT32 ? (Vector)x : to == TYPE_INT8 ? clamp((Vector)x, -128, 127) : clamp((Vector)x, 0, 255);
  return (Lanes)wasm_i32x4_trunc_sat_f32x4((v128_t)within);
}

// As in `ops/elementwise.py`, and with no trap: 0 for a divisor of 0, and the lowest integer over -1 wraps.
INLINE Lanes quotient(Lanes a, Lanes b) {
  UNROLLED for (int i = 0; i < 4; i++) a[i] = !b[i] ? 0 : b[i] == -1 ? (int)-(unsigned)a[i] : a[i] / b[i];
  return a;
}

INLINE void operate(const Mixed *p, int *y, const int *as, const int *bs, const int *cs, int count) {
  typedef unsigned Wrapping __attribute__((vector_size(16)));
  int is_float = p->a.type == TYPE_FLOAT32;
  Type from = p->a.type, to = p->type;
#define A (*(const Lanes *)(as + i))
#define B (*(const Lanes *)(bs + i))
#define C (*(const Lanes *)(cs + i))
#define GIVE(result) { for (int i = 0; i < count; i += 4) store((float *)y + i, (Vector)(result), count - i); return; }
#define COMPARE(relation) if (is_float) GIVE(-((Vector)A relation (Vector)B)) else GIVE(-(A relation B))
  switch (p->operation) {
    case OPERATION_ADD: GIVE((Wrapping)A + (Wrapping)B)
    case OPERATION_SUB: GIVE((Wrapping)A - (Wrapping)B)
    case OPERATION_MUL: GIVE((Wrapping)A * (Wrapping)B)
    case OPERATION_DIV: GIVE(quotient(A, B))
    case OPERATION_MAX: GIVE(wasm_i32x4_max((v128_t)A, (v128_t)B))
    case OPERATION_MIN: GIVE(wasm_i32x4_min((v128_t)A, (v128_t)B))
    case OPERATION_EQUAL: COMPARE(==)
    case OPERATION_NOT_EQUAL: COMPARE(!=)
    case OPERATION_LESSER: COMPARE(<)
    case OPERATION_LESSER_OR_EQUAL: COMPARE(<=)
    case OPERATION_LOGICAL_AND: GIVE(-((A != 0) & (B != 0)))
    case OPERATION_LOGICAL_OR: GIVE(-((A | B) != 0))
    case OPERATION_LOGICAL_XOR: GIVE(-((A != 0) ^ (B != 0)))
    case OPERATION_WHERE: GIVE(choose((v128_t)(A != 0), (Vector)B, (Vector)C))
    default: GIVE(converted(A, from, to))
  }
#undef COMPARE
#undef GIVE
#undef C
#undef B
#undef A
}

// The address of element `n` of the row at `place`.
INLINE const char *term_at(const Term *term, const int *place, int n) {
  return term->x + place[0] * term->steps[0] + place[1] * term->steps[1] + place[2] * term->steps[2] + n * term->steps[3];
}

KERNEL void mixed(const Mixed *p) {
  int rooms[4][CHUNK], place[3], width = p->type == TYPE_INT64 ? 8 : p->type == TYPE_INT8 || p->type == TYPE_UINT8 ? 1 : 4;
  char *y = p->y;
  for (place[0] = 0; place[0] < p->sizes[0]; place[0]++) {
    for (place[1] = 0; place[1] < p->sizes[1]; place[1]++) {
      for (place[2] = 0; place[2] < p->sizes[2]; place[2]++) {
        for (int n = 0, count; n < p->sizes[3]; n += count, y += count * width) {
          count = least(CHUNK, p->sizes[3] - n);
          const int *a = widened(&p->a, term_at(&p->a, place, n), count, rooms[0]);
          const int *b = p->b.x ? widened(&p->b, term_at(&p->b, place, n), count, rooms[1]) : a;
          const int *c = p->c.x ? widened(&p->c, term_at(&p->c, place, n), count, rooms[2]) : a;
          operate(p, width == 4 ? (int *)y : rooms[3], a, b, c, count);
          if (width == 1) EACH y[i] = (char)rooms[3][i];
          if (width == 8) EACH ((Long *)y)[i] = rooms[3][i];
        }
      }
    }
  }
}

#undef EACH
