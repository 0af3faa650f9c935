// Four floats at a time, and the functions of them that the kernels share.
//
// The kernels check nothing: `backends/wasm` has proved every size. They may read up to 128 bytes past
// either end of an array, which it leaves space for, and never write past one.
#pragma once

#include <wasm_simd128.h>

#include "records.h"

#define INLINE static inline __attribute__((always_inline))
#define OVERLOADED INLINE __attribute__((overloadable))
#define KERNEL static __attribute__((noinline))  // the engine then optimizes each on its own
#define EXPORTED(name) __attribute__((export_name(name)))
#define UNROLLED_FOR _Pragma("clang loop unroll(full)") for
#define ROLLED _Pragma("clang loop unroll(disable)")
#define ROLLED_FOR \
  ROLLED for
#define INFINITY __builtin_inff()

typedef float Vector __attribute__((vector_size(16), aligned(4)));
typedef int Lanes __attribute__((vector_size(16), aligned(4)));
typedef long long Long __attribute__((aligned(4)));

INLINE int least(int a, int b) { return a < b ? a : b; }
INLINE int most(int a, int b) { return a > b ? a : b; }

INLINE long long integer_at(const char *x, Type type, int i) {
  return type == TYPE_INT64 ? ((const Long *)x)[i] : ((const int *)x)[i];
}

// A constant that is loaded where it is used. V8 would build a literal afresh each time, in three instructions.
#define K(x)                                              \
  ({                                                      \
    static const volatile Vector constant = {x, x, x, x}; \
    constant;                                             \
  })
#define BITS(x)                                          \
  ({                                                     \
    static const volatile Lanes constant = {x, x, x, x}; \
    constant;                                            \
  })

// Adding 1.5 * 2^23 rounds a float to a whole number, which its low bits then hold.
#define ROUNDER 12582912.f
enum { ROUNDER_BITS = 0x4B400000 };

INLINE Vector splat(float x) { return (Vector){x, x, x, x}; }
INLINE Vector splat_at(const float *x) { return (Vector)wasm_v128_load32_splat(x); }
INLINE Vector load(const float *x) { return *(const Vector *)x; }

// Store the first `count` lanes, or all if there are that many.
INLINE void store(float *y, Vector v, int count) {
  if (__builtin_expect(count >= 4, 1)) {
    *(Vector *)y = v;
    return;
  }
  if (count > 0) y[0] = v[0];
  if (count > 1) y[1] = v[1];
  if (count > 2) y[2] = v[2];
}

// The first `count` bytes, or all if there are that many.
INLINE void store_bytes(char *y, v128_t bytes, int count) {
  if (__builtin_expect(count >= 16, 1)) return wasm_v128_store(y, bytes);
  if (count >= 8)
    wasm_v128_store64_lane(y, bytes, 0), bytes = wasm_i64x2_shuffle(bytes, bytes, 1, 1), y += 8, count -= 8;
  ROLLED_FOR (unsigned long long rest = wasm_i64x2_extract_lane(bytes, 0); count-- > 0; rest >>= 8) *y++ = rest;
}

// Four vectors of integers as int8, saturated.
INLINE v128_t narrowed(const v128_t *words) {
  return wasm_i8x16_narrow_i16x8(wasm_i16x8_narrow_i32x4(words[0], words[1]),
                                 wasm_i16x8_narrow_i32x4(words[2], words[3]));
}

OVERLOADED Vector multiply_add(Vector a, Vector b, Vector c) {
#ifdef __wasm_relaxed_simd__
  return (Vector)wasm_f32x4_relaxed_madd((v128_t)a, (v128_t)b, (v128_t)c);
#else
  return a * b + c;
#endif
}

// Each of these functions is one instruction on x86, and keeps a NaN in `x`.
OVERLOADED Vector at_least(Vector x, Vector low) { return (Vector)wasm_f32x4_pmax((v128_t)x, (v128_t)low); }
OVERLOADED Vector at_most(Vector x, Vector high) { return (Vector)wasm_f32x4_pmin((v128_t)x, (v128_t)high); }
INLINE Vector clamp(Vector x, float low, float high) { return at_most(at_least(x, splat(low)), splat(high)); }

INLINE Vector absolute(Vector x) { return (Vector)wasm_f32x4_abs((v128_t)x); }
INLINE Vector rounded(Vector x) { return (Vector)wasm_f32x4_nearest((v128_t)x); }

// Each lane of the mask is all ones or all zeros.
OVERLOADED Vector choose(v128_t mask, Vector a, Vector b) {
#ifdef __wasm_relaxed_simd__
  return (Vector)wasm_i32x4_relaxed_laneselect((v128_t)a, (v128_t)b, mask);
#else
  return (Vector)wasm_v128_bitselect((v128_t)a, (v128_t)b, mask);
#endif
}

// The last vector of a row, with `filler` in the lanes past its end.
INLINE Vector load_within(const float *x, int count, float filler) {
  return count >= 4
             ? load(x)
             : choose(wasm_i32x4_lt(wasm_i32x4_make(0, 1, 2, 3), wasm_i32x4_splat(count)), load(x), splat(filler));
}

INLINE float total(Vector v) { return v[0] + v[1] + (v[2] + v[3]); }

// Four finite float16s. Read as if it were normal, a subnormal one is half of itself plus 2^-14.
INLINE Vector load_halves(const char *x) {
  Lanes halves = (Lanes)wasm_i32x4_shl(wasm_i32x4_load16x4(x), 13);
  Vector normal = (Vector)((halves & BITS(0x0FFFE000)) + BITS(112 << 23));
  return (Vector)((Lanes)at_most(normal, multiply_add(normal, K(2), K(-0x1p-14f))) | (halves & (Lanes)K(-0.f)));
}

INLINE Vector leak(Vector x, Vector slope) { return multiply_add(at_most(x, splat(0)), slope, at_least(x, splat(0))); }
