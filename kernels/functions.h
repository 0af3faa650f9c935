// Exponentials, logarithms and sines of four floats at a time.
#pragma once

#include "vector.h"

// exp(r) - 1 for |r| up to log(2) / 2, by Taylor's series.
INLINE Vector small_expm1(Vector r) {
  Vector sum = multiply_add(r, K(1.f / 5040), K(1.f / 720));
  sum = multiply_add(sum, r, K(1.f / 120));
  sum = multiply_add(sum, r, K(1.f / 24));
  sum = multiply_add(sum, r, K(1.f / 6));
  sum = multiply_add(sum, r, K(1.f / 2));
  return multiply_add(sum * r, r, r);
}

// x less n times log(2), which is in two parts.
INLINE Vector less_logarithms(Vector x, Vector n) { return multiply_add(n, K(2.12194440e-4f), multiply_add(n, K(-0.693359375f), x)); }

// exp(x) is 2^n exp(r). The power is made in two halves, so that it may overflow or fade out as it should.
INLINE Vector exponential(Vector x) {
  x = at_most(at_least(x, K(-104)), K(89));
  Vector shift = K(ROUNDER), shifted = multiply_add(x, K(1.44269504f), shift), one = K(1);
  Lanes whole = (Lanes)shifted - (Lanes)shift, half = whole >> 1;
  Vector first = (Vector)(half * (1 << 23) + (Lanes)one), second = (Vector)((whole - half) * (1 << 23) + (Lanes)one);
  return multiply_add(small_expm1(less_logarithms(x, shifted - shift)), first, first) * second;
}

// exp(x) for x of 0 or less. What would be subnormal is 0, since those are slow to compute with.
INLINE Vector decay(Vector x) {
  Vector shift = K(ROUNDER + 127), shifted = multiply_add(x, K(1.44269504f), shift);  // the low bits are then an exponent
  Vector power = (Vector)wasm_i32x4_shl((v128_t)shifted, 23), r = less_logarithms(x, shifted - shift);
  return (Vector)wasm_v128_andnot((v128_t)multiply_add(small_expm1(r), power, power), (v128_t)(x < K(-87)));
}

// exp(x) - 1 for x of 0 or less.
INLINE Vector decay_less_one(Vector x) { return choose((v128_t)(x > K(-0.34f)), small_expm1(x), decay(x) - K(1)); }

// The browser's own functions are exact for any argument, and take the lanes that the quick ways below can't.
#define FROM_MATH(name) __attribute__((import_module("Math"), import_name(name))) double
FROM_MATH("sin") exact_sine(double);
FROM_MATH("cos") exact_cosine(double);
FROM_MATH("log") exact_logarithm(double);
FROM_MATH("pow") exact_power(double, double);

typedef double Doubles __attribute__((vector_size(32)));

INLINE int all(Lanes mask) { return wasm_i32x4_all_true((v128_t)mask); }
INLINE Lanes is_normal(Vector x) { return (x >= K(0x1p-126f)) & (x < K(INFINITY)); }

// A positive normal float is 2^exponent times a number near 1, which this gives.
INLINE Vector near_one(Vector x, Vector *exponent) {
  Lanes whole = ((Lanes)x - (Lanes)K(0.707106781f)) >> 23;
  *exponent = __builtin_convertvector(whole, Vector);
  return (Vector)((Lanes)x - whole * (1 << 23));
}

// log(m) is 2 atanh(s), for s = (m - 1) / (m + 1). This is that over 2 s, less 1.
INLINE Vector atanh_tail(Vector s) {
  Vector square = s * s, sum = multiply_add(square, K(1.f / 11), K(1.f / 9));
  return multiply_add(multiply_add(multiply_add(sum, square, K(1.f / 7)), square, K(1.f / 5)), square, K(1.f / 3)) * square;
}

INLINE Vector logarithm(Vector x) {
  Vector exponent, m = near_one(x, &exponent), s = (m - K(1)) / (m + K(1)), twice = s + s;
  Vector y = multiply_add(exponent, K(0.693359375f), multiply_add(exponent, K(-2.12194440e-4f), multiply_add(twice, atanh_tail(s), twice)));
  Lanes is_usual = is_normal(x);
  if (__builtin_expect(!all(is_usual), 0)) UNROLLED for (int i = 0; i < 4; i++) if (!is_usual[i]) y[i] = exact_logarithm(x[i]);
  return y;
}

// exp(b log(a)). That product needs doubles, since its error counts as the result's relative one.
INLINE Vector power(Vector a, Vector b) {
#define WIDE(x) __builtin_convertvector(x, Doubles)
#define NARROW(x) __builtin_convertvector(x, Vector)
  Vector exponent;
  Doubles m = WIDE(near_one(a, &exponent)), s = (m - 1) / (m + 1);
  Doubles product = WIDE(b) * (WIDE(exponent) * 0.6931471805599453 + 2 * s * (1 + WIDE(atanh_tail(NARROW(s)))));
  Vector high = NARROW(product), y = exponential(high) * (K(1) + NARROW(product - WIDE(high)));
  Lanes is_usual = is_normal(a) & (absolute(high) < K(87));
  if (__builtin_expect(!all(is_usual), 0)) UNROLLED for (int i = 0; i < 4; i++) {
    // JavaScript has no answer for 1 or -1 to an infinite power.
    if (!is_usual[i]) y[i] = a[i] == 1 || (a[i] == -1 && __builtin_isinf(b[i])) ? 1 : exact_power(a[i], b[i]);
  }
  return y;
}

// A cosine is a sine that is a quarter turn on. The whole half turns are taken off in doubles.
INLINE Vector sine(Vector x, int is_cosine) {
  Vector turns = rounded(is_cosine ? multiply_add(x, K(0.318309886f), K(0.5f)) : x * K(0.318309886f));
  Vector r = NARROW(WIDE(x) - WIDE(is_cosine ? turns - K(0.5f) : turns) * 3.141592653589793), square = r * r;
#undef NARROW
#undef WIDE
  Vector sum = multiply_add(square, K(1.f / 6227020800.f), K(-1.f / 39916800));
  sum = multiply_add(multiply_add(sum, square, K(1.f / 362880)), square, K(-1.f / 5040));
  sum = multiply_add(multiply_add(sum, square, K(1.f / 120)), square, K(-1.f / 6));
  Vector y = (Vector)((v128_t)multiply_add(sum * square, r, r) ^ wasm_i32x4_shl((v128_t)(turns + K(ROUNDER)), 31));
  Lanes is_usual = absolute(x) < K(1e5f);
  if (__builtin_expect(!all(is_usual), 0)) UNROLLED for (int i = 0; i < 4; i++) if (!is_usual[i]) y[i] = is_cosine ? exact_cosine(x[i]) : exact_sine(x[i]);
  return y;
}
