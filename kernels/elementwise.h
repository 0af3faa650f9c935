// Kernels that treat each element alone, in floats.
#pragma once

#include "functions.h"
#include "sharing.h"

INLINE Pair evaluate(Function function, Pair x) {
  Whole is_negative = x < 0.f;
  switch (function) {
    case FUNCTION_CLAMP: return x;
    case FUNCTION_ROUND_EVEN: return rounded2(x);
    case FUNCTION_FLOOR: return __builtin_elementwise_floor(x);
    case FUNCTION_CEIL: return __builtin_elementwise_ceil(x);
    case FUNCTION_ABS: return absolute2(x);
    case FUNCTION_NEG: return -x;
    case FUNCTION_SQRT: return __builtin_elementwise_sqrt(x);
    case FUNCTION_RECIPROCAL: return K2(1) / x;
    case FUNCTION_EXP: return exponential(x);
    case FUNCTION_LOG: return logarithm(x);
    case FUNCTION_SIN: return sine(x, 0);
    case FUNCTION_COS: return sine(x, 1);
    case FUNCTION_HARD_SWISH: return x * (at_most(at_least(x + K2(3), (Pair){0}), K2(6)) * K2(1.f / 6));
    case FUNCTION_ELU: return choose(is_negative, decay_less_one(x), x);
    case FUNCTION_SIGMOID:
    case FUNCTION_SILU: {
      Pair small = decay(-absolute2(x)), sigmoid = choose(is_negative, small, K2(1)) / (small + K2(1));
      return function == FUNCTION_SILU ? x * sigmoid : sigmoid;
    }
    case FUNCTION_TANH: {
      Pair less = decay_less_one(absolute2(x) * K2(-2));
      return choose(is_negative, less, -less) / (less + K2(2));
    }
    case FUNCTION_GELU:
    case FUNCTION_GELU_SLOPE: {  // erfc by Abramowitz and Stegun's 7.1.26, as in `ops/special.py`
      Pair z = absolute2(x) * K2(0.707106781f), t = K2(1) / multiply_add(z, K2(0.3275911f), K2(1));
      Pair sum = multiply_add(t, K2(1.061405429f), K2(-1.453152027f));
      sum = multiply_add(sum, t, K2(1.421413741f));
      sum = multiply_add(sum, t, K2(-0.284496736f));
      Pair bell = decay(-z * z), tail = multiply_add(sum, t, K2(0.254829592f)) * t * bell;
      Pair erfc = choose(is_negative, tail, K2(2) - tail);
      return function == FUNCTION_GELU ? x * K2(0.5f) * erfc
                                       : multiply_add(x * bell, K2(0.398942280f), erfc * K2(0.5f));
    }
  }
}

INLINE void map(const Unary *p, Function function, Span span) {
  const Unary u = *p;
  Pair low = twice(splat(u.low)), high = twice(splat(u.high));
  ROLLED_FOR (int i = span.first; i < span.last; i += 8) {
    store_pair(u.y + i, at_most(at_least(evaluate(function, load_pair_within(u.x + i, span.last - i, 1)), low), high),
               span.last - i);
  }
}

#define DEFINE(function) \
  KERNEL void map_##function(const Unary *p, Span span) { map(p, FUNCTION_##function, span); }
EACH_FUNCTION(DEFINE)
#undef DEFINE

KERNEL void unary(const Unary *p, Share share) {
#define CASE(function) \
  case FUNCTION_##function: return map_##function(p, span_of(share, p->length, 64));
  switch (p->function) { EACH_FUNCTION(CASE) }
#undef CASE
}

INLINE Pair apply(Operation operation, Pair a, Pair b) {
  switch (operation) {
    case OPERATION_ADD: return a + b;
    case OPERATION_SUB: return a - b;
    case OPERATION_MUL: return a * b;
    case OPERATION_DIV: return a / b;
    case OPERATION_MAX: return __builtin_elementwise_maximum(a, b);
    case OPERATION_MIN: return __builtin_elementwise_minimum(a, b);
    case OPERATION_POW: return power(a, b);
    default: return pair(leak(first_of(a), first_of(b)), leak(second_of(a), second_of(b)));
  }
}

INLINE void zip(const Binary *p, Operation operation, int a_moves, int b_moves, Share share) {
  const Binary u = *p;
  Pair low = twice(splat(u.low)), high = twice(splat(u.high));
  int is_quick = operation != OPERATION_POW && u.low == -INFINITY && u.high == INFINITY;
  EACH_STRETCH (w, u.sizes, share) {
    const float *a = u.a + offset_of(&w, u.a_steps), *b = u.b + offset_of(&w, u.b_steps);
    float *y = u.y + w.flat;
    Pair first_a = twice(splat_at(a)), first_b = twice(splat_at(b));
#define AT(n) apply(operation, a_moves ? load_pair(a + (n)) : first_a, b_moves ? load_pair(b + (n)) : first_b)
    ROLLED_FOR (float *end = y + (is_quick ? w.count & -32 : 0); y != end;
                y += 32, a += 32 * a_moves, b += 32 * b_moves) {
      UNROLLED_FOR (int n = 0; n < 32; n += 8) store_pair(y + n, AT(n), 8);
    }
    ROLLED_FOR (int n = 0, rest = is_quick ? w.count & 31 : w.count; n < rest; n += 8)
      store_pair(y + n, at_most(at_least(AT(n), low), high), rest - n);
#undef AT
  }
}

#define OPERATIONS(X) X(ADD) X(SUB) X(MUL) X(DIV) X(MAX) X(MIN) X(POW) X(PRELU)
#define DEFINE(name)                                                                                    \
  KERNEL void zip_##name(const Binary *p, Share share) {                                                \
    if (!p->a_steps[3]) zip(p, OPERATION_##name, 0, 1, share);                                          \
    else p->b_steps[3] ? zip(p, OPERATION_##name, 1, 1, share) : zip(p, OPERATION_##name, 1, 0, share); \
  }
OPERATIONS(DEFINE)
#undef DEFINE

KERNEL void binary(const Binary *p, Share share) {
#define CASE(name) \
  case OPERATION_##name: return zip_##name(p, share);
  switch (p->operation) {
    default: OPERATIONS(CASE)
  }
#undef CASE
}
