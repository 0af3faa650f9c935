// Eight floats at a time. A function is one long chain of steps that wait for each other, and two chains fill the gaps.
#pragma once

#include "vector.h"

typedef float Pair __attribute__((vector_size(32), aligned(4)));
typedef int Whole __attribute__((vector_size(32), aligned(4)));

INLINE Vector first_of(Pair x) { return __builtin_shufflevector(x, x, 0, 1, 2, 3); }
INLINE Vector second_of(Pair x) { return __builtin_shufflevector(x, x, 4, 5, 6, 7); }
#define K2(x) twice(K(x))

INLINE Pair pair(Vector first, Vector second) { return __builtin_shufflevector(first, second, 0, 1, 2, 3, 4, 5, 6, 7); }
INLINE Pair twice(Vector x) { return pair(x, x); }
INLINE Pair load_pair(const float *x) { return pair(load(x), load(x + 4)); }

OVERLOADED Pair multiply_add(Pair a, Pair b, Pair c) {
  Vector first = multiply_add(first_of(a), first_of(b), first_of(c)),
         second = multiply_add(second_of(a), second_of(b), second_of(c));
  __asm__ volatile("" : "+r"(first), "+r"(second));  // or the compiler would put one whole chain after the other
  return pair(first, second);
}
OVERLOADED Pair at_least(Pair x, Pair low) {
  return pair(at_least(first_of(x), first_of(low)), at_least(second_of(x), second_of(low)));
}
OVERLOADED Pair at_most(Pair x, Pair high) {
  return pair(at_most(first_of(x), first_of(high)), at_most(second_of(x), second_of(high)));
}
OVERLOADED Pair choose(Whole mask, Pair a, Pair b) {
  return pair(choose((v128_t)first_of((Pair)mask), first_of(a), first_of(b)),
              choose((v128_t)second_of((Pair)mask), second_of(a), second_of(b)));
}

#define absolute2 __builtin_elementwise_abs
#define rounded2 __builtin_elementwise_rint

INLINE int all(Whole mask) {
  return wasm_i32x4_all_true((v128_t)((v128_t)first_of((Pair)mask) & (v128_t)second_of((Pair)mask)));
}

INLINE void store_pair(float *y, Pair x, int count) {
  if (__builtin_expect(count >= 8, 1)) return store(y, first_of(x), 4), store(y + 4, second_of(x), 4);
  store(y, first_of(x), count), store(y + 4, second_of(x), count - 4);
}

INLINE Pair load_pair_within(const float *x, int count, float filler) {
  if (__builtin_expect(count >= 8, 1)) return load_pair(x);
  return pair(load_within(x, count, filler), load_within(x + 4, count - 4, filler));
}
