// Elementwise operations on any types: integer arithmetic, comparisons, logic, choices and casts.
// A row goes by in chunks, each widened to 32 bits, worked on, and narrowed again.
#pragma once

#include "sharing.h"

enum { CHUNK = 256 };

#define EACH for (int i = 0; i < count; i++)

// `count` elements as 32 bits each: where they lie if they have that form, and else in `scratch`.
INLINE const int *widened(const Term *term, const char *x, int count, int *scratch) {
  Type type = term->type;
  if (type == TYPE_FLOAT16) {  // it is only ever cast
    for (int i = 0; i < count; i += 4) {
      v128_t halves = wasm_u32x4_load16x4(x + 2 * i), exponent = wasm_i32x4_splat(0x7C00);
      v128_t is_odd = wasm_i32x4_eq(halves & exponent, exponent);
      wasm_v128_store(scratch + i, (v128_t)load_halves(x + 2 * i) | (is_odd & wasm_i32x4_splat(0x7F800000)));
    }
  } else if (!term->steps[3]) {
    int value = type == TYPE_UINT8  ? *(const unsigned char *)x
                : type == TYPE_INT8 ? *(const signed char *)x
                                    : *(const int *)x;
    EACH scratch[i] = value;
  } else if (type == TYPE_UINT8) {
    for (int i = 0; i < count; i += 4)
      wasm_v128_store(scratch + i, wasm_u32x4_extend_low_u16x8(wasm_u16x8_load8x8(x + i)));
  } else if (type == TYPE_INT8) {
    for (int i = 0; i < count; i += 4)
      wasm_v128_store(scratch + i, wasm_i32x4_extend_low_i16x8(wasm_i16x8_load8x8(x + i)));
  } else if (type == TYPE_INT64) {
    EACH scratch[i] = ((const int *)x)[2 * i];
  } else {
    return (const int *)x;
  }
  return scratch;
}

// The nearest float16s, in the low half of each lane. Adding a large power of two has the processor do the rounding.
INLINE Lanes to_halves(Vector x) {
  Vector size = at_most(absolute(x), splat(65536));
  Lanes power = (Lanes)at_least((Vector)((Lanes)size & 0x7F800000), splat(0x1p-14f)) + (13 << 23);
  Lanes steps = (Lanes)(size + (Vector)power) - power, bits = ((power >> 13) - (126 << 10)) + steps;
  return (Lanes)choose((v128_t)(x != x), (Vector)wasm_i32x4_splat(0x7E00), (Vector)bits) | ((Lanes)x >> 16 & 0x8000);
}

// Floats round toward zero and stop at the ends of their new type. Integers keep their low bits.
INLINE Lanes converted(Lanes x, Type from, Type to) {
  if (to == TYPE_FLOAT16) return to_halves((Vector)x);
  if (from == TYPE_FLOAT16 || (from == TYPE_FLOAT32) == (to == TYPE_FLOAT32)) return x;
  if (to == TYPE_FLOAT32) return (Lanes)wasm_f32x4_convert_i32x4((v128_t)x);
  Vector within = to == TYPE_INT32  ? (Vector)x
                  : to == TYPE_INT8 ? clamp((Vector)x, -128, 127)
                                    : clamp((Vector)x, 0, 255);
  return (Lanes)wasm_i32x4_trunc_sat_f32x4((v128_t)within);
}

// Integer division as in `ops/elementwise.py`, with no trap: 0 for a divisor of 0, and the lowest integer over -1
// wraps.
INLINE Lanes quotient(Lanes a, Lanes b) {
  UNROLLED_FOR (int i = 0; i < 4; i++) a[i] = !b[i] ? 0 : b[i] == -1 ? (int)-(unsigned)a[i] : a[i] / b[i];
  return a;
}

INLINE void operate(const Mixed *p, int *y, const int *as, const int *bs, const int *cs, int count) {
  typedef unsigned Wrapping __attribute__((vector_size(16)));
  int is_float = p->a.type == TYPE_FLOAT32;
  Type from = p->a.type, to = p->type;
#define A (*(const Lanes *)(as + i))
#define B (*(const Lanes *)(bs + i))
#define C (*(const Lanes *)(cs + i))
#define GIVE(result)                                                                       \
  {                                                                                        \
    for (int i = 0; i < count; i += 4) store((float *)y + i, (Vector)(result), count - i); \
    return;                                                                                \
  }
#define COMPARE(relation) \
  if (is_float) GIVE(-((Vector)A relation(Vector) B)) else GIVE(-(A relation B))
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

KERNEL void mixed(const Mixed *p, Share share) {
  int scratch[4][CHUNK], width = p->type == TYPE_INT64     ? 8
                                 : p->type == TYPE_FLOAT16 ? 2
                                 : p->type <= TYPE_INT32   ? 4
                                                           : 1;
  EACH_STRETCH (w, p->sizes, share) {
    for (int n = 0, count; n < w.count; n += count) {
      count = least(CHUNK, w.count - n);
#define WIDENED(term, scratch) \
  widened(&p->term, p->term.x + offset_of(&w, p->term.steps) + n * p->term.steps[3], count, scratch)
      const int *a = WIDENED(a, scratch[0]), *b = p->b.x ? WIDENED(b, scratch[1]) : a,
                *c = p->c.x ? WIDENED(c, scratch[2]) : a;
#undef WIDENED
      char *y = p->y + (w.flat + n) * width;
      operate(p, width == 4 ? (int *)y : scratch[3], a, b, c, count);
      if (width == 1)
        for (int i = 0; i < count; i += 16) {
          v128_t words[4];
          UNROLLED_FOR (int j = 0; j < 4; j++)
            words[j] = wasm_i32x4_shr(wasm_i32x4_shl(wasm_v128_load(scratch[3] + i + 4 * j), 24), 24);
          store_bytes(y + i, narrowed(words), count - i);
        }
      if (width == 2)
        for (int i = 0; i < count; i++) ((short *)y)[i] = (short)scratch[3][i];
      if (width == 8)
        for (int i = 0; i < count; i++) ((Long *)y)[i] = scratch[3][i];
    }
  }
}

#undef EACH
