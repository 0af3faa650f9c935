// What the lanes of `mixed.h` and `rows.h` don't hold, one number at a time: such integers as int64, and products.
#pragma once

#include "sharing.h"

enum { WIDE_CHUNK = 128 };

typedef unsigned long long Wraps;

#define SCALAR_FOR _Pragma("clang loop unroll(disable) vectorize(disable)") for  // this keeps the code small
#define EACH SCALAR_FOR (int i = 0; i < count; i++)

INLINE int width_of(Type type) {
  return type == TYPE_INT64                          ? 8
         : type == TYPE_INT8 || type == TYPE_UINT8   ? 1
         : type == TYPE_INT16 || type == TYPE_UINT16 ? 2
                                                     : 4;
}

// A float rounds toward zero, and stops at the ends of the type that it is cast `to`.
INLINE long long truncated(float x, Type to) {
  int is_signed = to != TYPE_UINT16 && to != TYPE_UINT32;
  long long high = -1ull >> (64 - 8 * width_of(to) + is_signed), low = is_signed ? ~high : 0;
  return x >= high ? high : x > low ? (long long)x : x == x ? low : 0;
}

KERNEL void read_wide(long long *y, const char *x, int step, int count, Type from, Type to) {
#define READ(type)                           \
  EACH y[i] = *(const type *)(x + i * step); \
  return;
  switch (from) {
    case TYPE_INT8: READ(signed char)
    case TYPE_UINT8: READ(unsigned char)
    case TYPE_INT16: READ(short)
    case TYPE_UINT16: READ(unsigned short)
    case TYPE_INT32: READ(int)
    case TYPE_UINT32: READ(unsigned)
    case TYPE_INT64: READ(Long)
    default: EACH y[i] = truncated(*(const float *)(x + i * step), to);
  }
#undef READ
}

KERNEL void write_wide(char *y, const long long *x, int count, Type to) {
#define WRITE(type)        \
  {                        \
    type *out = (type *)y; \
    EACH out[i] = x[i];    \
    return;                \
  }
  if (to == TYPE_FLOAT32) WRITE(float)
  switch (width_of(to)) {
    case 1: WRITE(char)
    case 2: WRITE(short)
    case 4: WRITE(int)
    default: WRITE(Long)
  }
#undef WRITE
}

#define ARITHMETIC                              \
  case OPERATION_ADD: GIVE((Wraps)A + (Wraps)B) \
  case OPERATION_MUL: GIVE((Wraps)A *(Wraps)B)  \
  case OPERATION_MAX: GIVE(A > B ? A : B)       \
  case OPERATION_MIN: GIVE(A < B ? A : B)

KERNEL void wide(const Mixed *p, Share share) {
  long long scratch[3][WIDE_CHUNK];
  EACH_STRETCH (w, p->sizes, share) {
    for (int n = 0, count; n < w.count; n += count) {
      count = least(WIDE_CHUNK, w.count - n);
      ROLLED_FOR (int t = 0; t < 3; t++) {
        const Term *term = &p->a + t;
        if (term->x)
          read_wide(scratch[t], term->x + offset_of(&w, term->steps) + n * term->steps[3], term->steps[3], count,
                    term->type, p->type);
      }
#define A scratch[0][i]
#define B scratch[1][i]
#define GIVE(result) \
  EACH A = (result); \
  break;
      switch (p->operation) {
        ARITHMETIC
        case OPERATION_SUB: GIVE((Wraps)A - (Wraps)B)
        case OPERATION_DIV: GIVE(!B ? 0 : B == -1 ? (long long)-(Wraps)A : A / B)
        case OPERATION_EQUAL: GIVE(A == B)
        case OPERATION_NOT_EQUAL: GIVE(A != B)
        case OPERATION_LESSER: GIVE(A < B)
        case OPERATION_LESSER_OR_EQUAL: GIVE(A <= B)
        case OPERATION_WHERE: GIVE(A ? B : scratch[2][i])
        default: break;
      }
#undef GIVE
#undef B
#undef A
      write_wide(p->y + (w.flat + n) * width_of(p->type), scratch[0], count, p->type);
    }
  }
}

// Each line along an axis becomes one number, or its running sums.
KERNEL void fold(const Fold *p, Share share) {
  const Fold u = *p;
  Span lines = span_of(share, u.outer * u.inner, 16);
  for (int line = lines.first; line < lines.last; line++) {
    int from = line / u.inner * u.size * u.inner + line % u.inner, end = from + u.size * u.inner;
    if (u.type == TYPE_FLOAT32) {  // only ever a product
      float product = 1;
      SCALAR_FOR (; from < end; from += u.inner) product *= ((const float *)u.x)[from];
      ((float *)u.y)[line] = product;
      continue;
    }
    long long A = integer_at(u.x, u.type, from);
#define B integer_at(u.x, u.type, from)
#define PUT(place)                                    \
  if (u.type == TYPE_INT64) ((Long *)u.y)[place] = A; \
  else ((int *)u.y)[place] = A;
#define GIVE(result)                                    \
  SCALAR_FOR (; (from += u.inner) < end;) A = (result); \
  break;
    if (u.is_running) {  // only ever a sum
      SCALAR_FOR (A = 0; from < end; from += u.inner) {
        A = (Wraps)A + (Wraps)B;
        PUT(from)
      }
      continue;
    }
    switch (u.operation) {
      default: ARITHMETIC
    }
    PUT(line)
#undef GIVE
#undef PUT
#undef B
  }
}

#undef ARITHMETIC
#undef EACH
#undef SCALAR_FOR
