// Exponentials, logarithms and sines of floats.
#pragma once

#include "pairs.h"

// exp(r) - 1 for |r| up to log(2) / 2, by Taylor's series.
INLINE Pair small_expm1(Pair r) {
  Pair sum = multiply_add(r, K2(1.f / 5040), K2(1.f / 720));
  sum = multiply_add(sum, r, K2(1.f / 120));
  sum = multiply_add(sum, r, K2(1.f / 24));
  sum = multiply_add(sum, r, K2(1.f / 6));
  sum = multiply_add(sum, r, K2(1.f / 2));
  return multiply_add(sum * r, r, r);
}

// x less n times log(2), which is in two parts.
INLINE Pair less_logarithms(Pair x, Pair n) {
  return multiply_add(n, K2(2.12194440e-4f), multiply_add(n, K2(-0.693359375f), x));
}

// exp(x) is 2^n exp(r). The power is made in two halves, so that it may overflow or fade out as it should.
INLINE Pair exponential(Pair x) {
  x = at_most(at_least(x, K2(-104)), K2(89));
  Pair shift = K2(ROUNDER), shifted = multiply_add(x, K2(1.44269504f), shift), one = K2(1);
  Whole whole = (Whole)shifted - (Whole)shift, half = whole >> 1;
  Pair first = (Pair)(half * (1 << 23) + (Whole)one), second = (Pair)((whole - half) * (1 << 23) + (Whole)one);
  return multiply_add(small_expm1(less_logarithms(x, shifted - shift)), first, first) * second;
}

// exp(x) for x of 0 or less. What would be subnormal is 0, since those are slow to compute with.
INLINE Pair decay(Pair x) {
  Pair shift = K2(ROUNDER + 127),
       shifted = multiply_add(x, K2(1.44269504f), shift);  // the low bits are then an exponent
  Pair power = (Pair)((Whole)shifted << 23), r = less_logarithms(x, shifted - shift);
  return (Pair)((Whole)multiply_add(small_expm1(r), power, power) & ~(x < K2(-87)));
}

// exp(x) - 1 for x of 0 or less.
INLINE Pair decay_less_one(Pair x) { return choose(x > K2(-0.34f), small_expm1(x), decay(x) - K2(1)); }

// The browser's own functions are exact for any argument, and take the lanes that the quick ways below can't.
#define FROM_MATH(name) __attribute__((import_module("Math"), import_name(name))) double
FROM_MATH("sin") exact_sine(double);
FROM_MATH("cos") exact_cosine(double);
FROM_MATH("log") exact_logarithm(double);
FROM_MATH("pow") exact_power(double, double);

typedef double Doubles __attribute__((vector_size(64)));

INLINE Whole is_normal(Pair x) { return (x >= K2(0x1p-126f)) & (x < K2(INFINITY)); }

// A positive normal float is 2^exponent times a number near 1, which this gives.
INLINE Pair near_one(Pair x, Pair *exponent) {
  Whole whole = ((Whole)x - (Whole)K2(0.707106781f)) >> 23;
  *exponent = __builtin_convertvector(whole, Pair);
  return (Pair)((Whole)x - whole * (1 << 23));
}

// log(m) is 2 atanh(s), for s = (m - 1) / (m + 1). This is that over 2 s, less 1.
INLINE Pair atanh_tail(Pair s) {
  Pair square = s * s, sum = multiply_add(square, K2(1.f / 11), K2(1.f / 9));
  return multiply_add(multiply_add(multiply_add(sum, square, K2(1.f / 7)), square, K2(1.f / 5)), square, K2(1.f / 3)) *
         square;
}

INLINE Pair logarithm(Pair x) {
  Pair exponent, m = near_one(x, &exponent), s = (m - K2(1)) / (m + K2(1)), doubled = s + s;
  Pair y = multiply_add(exponent, K2(0.693359375f),
                        multiply_add(exponent, K2(-2.12194440e-4f), multiply_add(doubled, atanh_tail(s), doubled)));
  Whole is_usual = is_normal(x);
  if (__builtin_expect(!all(is_usual), 0))
    ROLLED_FOR (int i = 0; i < 8; i++)
      if (!is_usual[i]) y[i] = exact_logarithm(x[i]);
  return y;
}

// exp(b log(a)). That product needs doubles, since its error counts as the result's relative one.
INLINE Pair power(Pair a, Pair b) {
#define WIDE(x) __builtin_convertvector(x, Doubles)
#define NARROW(x) __builtin_convertvector(x, Pair)
  Pair exponent;
  Doubles m = WIDE(near_one(a, &exponent)), s = (m - 1) / (m + 1);
  Doubles product = WIDE(b) * (WIDE(exponent) * 0.6931471805599453 + 2 * s * (1 + WIDE(atanh_tail(NARROW(s)))));
  Pair high = NARROW(product), y = exponential(high) * (K2(1) + NARROW(product - WIDE(high)));
  Whole is_usual = is_normal(a) & (absolute2(high) < K2(87));
  if (__builtin_expect(!all(is_usual), 0))
    ROLLED_FOR (int i = 0; i < 8; i++) {
      // JavaScript has no answer for 1 or -1 to an infinite power.
      if (!is_usual[i]) y[i] = a[i] == 1 || (a[i] == -1 && __builtin_isinf(b[i])) ? 1 : exact_power(a[i], b[i]);
    }
  return y;
}

// A cosine is a sine that is a quarter turn on. The whole half turns are taken off in doubles.
INLINE Pair sine(Pair x, int is_cosine) {
  Pair turns = rounded2(is_cosine ? multiply_add(x, K2(0.318309886f), K2(0.5f)) : x * K2(0.318309886f));
  Pair r = NARROW(WIDE(x) - WIDE(is_cosine ? turns - K2(0.5f) : turns) * 3.141592653589793), square = r * r;
#undef NARROW
#undef WIDE
  Pair sum = multiply_add(square, K2(1.f / 6227020800.f), K2(-1.f / 39916800));
  sum = multiply_add(multiply_add(sum, square, K2(1.f / 362880)), square, K2(-1.f / 5040));
  sum = multiply_add(multiply_add(sum, square, K2(1.f / 120)), square, K2(-1.f / 6));
  Pair y = (Pair)((Whole)multiply_add(sum * square, r, r) ^ (Whole)(turns + K2(ROUNDER)) << 31);
  Whole is_usual = absolute2(x) < K2(1e5f);
  if (__builtin_expect(!all(is_usual), 0))
    ROLLED_FOR (int i = 0; i < 8; i++)
      if (!is_usual[i]) y[i] = is_cosine ? exact_cosine(x[i]) : exact_sine(x[i]);
  return y;
}
