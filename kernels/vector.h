// Four floats at a time, and the functions of them that the kernels share.
//
// The kernels check nothing: `backends/wasm` has proved every size. They may read up to 64 bytes past
// the end of an array, which it leaves room for, and never write past one.
#pragma once

#include <wasm_simd128.h>

#include "records.h"

#define INLINE static inline __attribute__((always_inline))
#define KERNEL static __attribute__((noinline))  // the engine then optimizes each on its own
#define EXPORTED(name) __attribute__((export_name(name)))
#define UNROLLED _Pragma("clang loop unroll(full)")
#define ROLLED _Pragma("clang loop unroll(disable)")
#define INFINITY __builtin_inff()

typedef float Vector __attribute__((vector_size(16), aligned(4)));
typedef int Lanes __attribute__((vector_size(16), aligned(4)));
typedef long long Long __attribute__((aligned(4)));

INLINE int least(int a, int b) { return a < b ? a : b; }
INLINE int most(int a, int b) { return a > b ? a : b; }

INLINE long long integer_at(const char *x, Type type, int i) { return type == TYPE_INT64 ? ((const Long *)x)[i] : ((const int *)x)[i]; }

INLINE Vector splat(float x) { return (Vector){x, x, x, x}; }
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

INLINE Vector multiply_add(Vector a, Vector b, Vector c) {
#ifdef __wasm_relaxed_simd__
  return (Vector)wasm_f32x4_relaxed_madd((v128_t)a, (v128_t)b, (v128_t)c);
#else
  return a * b + c;
#endif
}

// These are one instruction on x86, and keep a NaN in `x`.
INLINE Vector at_least(Vector x, Vector low) { return (Vector)wasm_f32x4_pmax((v128_t)x, (v128_t)low); }
INLINE Vector at_most(Vector x, Vector high) { return (Vector)wasm_f32x4_pmin((v128_t)x, (v128_t)high); }
INLINE Vector clamp(Vector x, float low, float high) { return at_most(at_least(x, splat(low)), splat(high)); }

INLINE Vector absolute(Vector x) { return (Vector)wasm_f32x4_abs((v128_t)x); }
INLINE Vector rounded(Vector x) { return (Vector)wasm_f32x4_nearest((v128_t)x); }
INLINE Vector choose(v128_t mask, Vector a, Vector b) {
  return (Vector)wasm_v128_bitselect((v128_t)a, (v128_t)b, mask);
}
INLINE Vector leak(Vector x, Vector slope) {
  return multiply_add(at_most(x, splat(0)), slope, at_least(x, splat(0)));
}

// exp(r) - 1 for |r| up to log(2) / 2, by Taylor's series.
INLINE Vector small_expm1(Vector r) {
  Vector sum = multiply_add(r, splat(1.f / 5040), splat(1.f / 720));
  sum = multiply_add(sum, r, splat(1.f / 120));
  sum = multiply_add(sum, r, splat(1.f / 24));
  sum = multiply_add(sum, r, splat(1.f / 6));
  sum = multiply_add(sum, r, splat(1.f / 2));
  return multiply_add(sum * r, r, r);
}

// exp(x) is 2^n exp(r). The power is made in two halves, so that it may overflow or fade out as it should.
INLINE Vector exponential(Vector x) {
  const float shift = 12582912.f;  // adding 1.5 * 2^23 rounds to a whole number, which the low bits then hold
  x = clamp(x, -104, 89);
  Vector shifted = multiply_add(x, splat(1.44269504f), splat(shift)), n = shifted - shift;
  Vector r = multiply_add(n, splat(2.12194440e-4f), multiply_add(n, splat(-0.693359375f), x));  // log(2), in two parts
  v128_t whole = wasm_i32x4_sub((v128_t)shifted, (v128_t)splat(shift)), half = wasm_i32x4_shr(whole, 1);
  Vector first = (Vector)wasm_i32x4_shl(wasm_i32x4_add(half, wasm_i32x4_splat(127)), 23);
  Vector second = (Vector)wasm_i32x4_shl(wasm_i32x4_add(wasm_i32x4_sub(whole, half), wasm_i32x4_splat(127)), 23);
  return multiply_add(small_expm1(r), first, first) * second;
}

// exp(x) for x of 0 or less. What would be subnormal is 0, since those are slow to compute with.
INLINE Vector decay(Vector x) {
  return choose((v128_t)(x < -87.f), splat(0), exponential(at_least(x, splat(-87))));
}
