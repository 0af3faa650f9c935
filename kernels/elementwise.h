// Kernels that treat each element alone, in floats.
#pragma once

#include "functions.h"
#include "sharing.h"

INLINE Vector evaluate(Function function, Vector x) {
  v128_t is_negative = (v128_t)(x < 0.f);
  switch (function) {
    case FUNCTION_CLAMP: return x;
    case FUNCTION_ROUND_EVEN: return rounded(x);
    case FUNCTION_FLOOR: return (Vector)wasm_f32x4_floor((v128_t)x);
    case FUNCTION_CEIL: return (Vector)wasm_f32x4_ceil((v128_t)x);
    case FUNCTION_ABS: return absolute(x);
    case FUNCTION_NEG: return -x;
    case FUNCTION_SQRT: return (Vector)wasm_f32x4_sqrt((v128_t)x);
    case FUNCTION_RECIPROCAL: return K(1) / x;
    case FUNCTION_EXP: return exponential(x);
    case FUNCTION_LOG: return logarithm(x);
    case FUNCTION_SIN: return sine(x, 0);
    case FUNCTION_COS: return sine(x, 1);
    case FUNCTION_HARD_SWISH: return x * (at_most(at_least(x + K(3), splat(0)), K(6)) * K(1.f / 6));
    case FUNCTION_ELU: return choose(is_negative, decay_less_one(x), x);
    case FUNCTION_SIGMOID:
    case FUNCTION_SILU: {
      Vector small = decay(-absolute(x)), sigmoid = choose(is_negative, small, K(1)) / (small + K(1));
      return function == FUNCTION_SILU ? x * sigmoid : sigmoid;
    }
    case FUNCTION_TANH: {
      Vector less = decay_less_one(absolute(x) * K(-2));
      return choose(is_negative, less, -less) / (less + K(2));
    }
    case FUNCTION_GELU: {  // erfc by Abramowitz and Stegun's 7.1.26, as in `ops/special.py`
      Vector z = absolute(x) * K(0.707106781f), t = K(1) / multiply_add(z, K(0.3275911f), K(1));
      Vector sum = multiply_add(t, K(1.061405429f), K(-1.453152027f));
      sum = multiply_add(sum, t, K(1.421413741f));
      sum = multiply_add(sum, t, K(-0.284496736f));
      Vector tail = multiply_add(sum, t, K(0.254829592f)) * t * decay(-z * z);
      return x * K(0.5f) * choose(is_negative, tail, K(2) - tail);
    }
  }
}

// Two vectors at a time, since each is one long chain of steps that wait for each other.
INLINE void map(const Unary *p, Function function, Span span) {
  const Unary u = *p;
  int i = span.first;
  for (; i + 8 <= span.last; i += 8) {
    Vector first = evaluate(function, load(u.x + i)), second = evaluate(function, load(u.x + i + 4));
    store(u.y + i, clamp(first, u.low, u.high), 4), store(u.y + i + 4, clamp(second, u.low, u.high), 4);
  }
  ROLLED for (; i < span.last; i += 4) {
    store(u.y + i, clamp(evaluate(function, load_within(u.x + i, span.last - i, 1)), u.low, u.high), span.last - i);
  }
}

#define DEFINE(function) KERNEL void map_##function(const Unary *p, Span span) { map(p, FUNCTION_##function, span); }
EACH_FUNCTION(DEFINE)
#undef DEFINE

KERNEL void unary(const Unary *p, Share share) {
#define CASE(function) case FUNCTION_##function: return map_##function(p, span_of(share, p->length, 64));
  switch (p->function) { EACH_FUNCTION(CASE) }
#undef CASE
}

INLINE Vector apply(Operation operation, Vector a, Vector b) {
  switch (operation) {
    case OPERATION_ADD: return a + b;
    case OPERATION_SUB: return a - b;
    case OPERATION_MUL: return a * b;
    case OPERATION_DIV: return a / b;
    case OPERATION_MAX: return (Vector)wasm_f32x4_max((v128_t)a, (v128_t)b);
    case OPERATION_MIN: return (Vector)wasm_f32x4_min((v128_t)a, (v128_t)b);
    case OPERATION_POW: return power(a, b);
    default: return leak(a, b);
  }
}

INLINE void zip(const Binary *p, Operation operation, int a_moves, int b_moves, Share share) {
  const Binary u = *p;
  EACH_STRETCH(w, u.sizes, share) {
    const float *a = u.a + offset_of(&w, u.a_steps), *b = u.b + offset_of(&w, u.b_steps);
    float *y = u.y + w.flat;
    Vector first_a = splat_at(a), first_b = splat_at(b);
#define RESULT(n) clamp(apply(operation, a_moves ? load(a + (n)) : first_a, b_moves ? load(b + (n)) : first_b), u.low, u.high)
    int n = 0;
    for (; operation != OPERATION_POW && n + 8 <= w.count; n += 8) store(y + n, RESULT(n), 4), store(y + n + 4, RESULT(n + 4), 4);
    ROLLED for (; n < w.count; n += 4) store(y + n, RESULT(n), w.count - n);
#undef RESULT
  }
}

#define OPERATIONS(X) X(ADD) X(SUB) X(MUL) X(DIV) X(MAX) X(MIN) X(POW) X(PRELU)
#define DEFINE(name)                                                                                \
  KERNEL void zip_##name(const Binary *p, Share share) {                                            \
    if (!p->a_steps[3]) zip(p, OPERATION_##name, 0, 1, share);                                      \
    else p->b_steps[3] ? zip(p, OPERATION_##name, 1, 1, share) : zip(p, OPERATION_##name, 1, 0, share); \
  }
OPERATIONS(DEFINE)
#undef DEFINE

KERNEL void binary(const Binary *p, Share share) {
#define CASE(name) case OPERATION_##name: return zip_##name(p, share);
  switch (p->operation) { default: OPERATIONS(CASE) }
#undef CASE
}
