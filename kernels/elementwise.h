// Kernels that treat each element alone, in floats.
#pragma once

#include "vector.h"

// The browser's own, which are exact for any argument.
#define FROM_MATH(name) __attribute__((import_module("Math"), import_name(name))) double
FROM_MATH("sin") sine(double);
FROM_MATH("cos") cosine(double);
FROM_MATH("log") logarithm(double);
FROM_MATH("pow") power(double, double);

INLINE Vector each(double (*function)(double), Vector x) {
  return (Vector){function(x[0]), function(x[1]), function(x[2]), function(x[3])};
}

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
    case FUNCTION_RECIPROCAL: return 1.f / x;
    case FUNCTION_EXP: return exponential(x);
    case FUNCTION_LOG: return each(logarithm, x);
    case FUNCTION_SIN: return each(sine, x);
    case FUNCTION_COS: return each(cosine, x);
    case FUNCTION_HARD_SWISH: return x * (clamp(x + 3.f, 0, 6) / 6.f);
    case FUNCTION_SIGMOID: {
      Vector small = decay(-absolute(x));
      return choose(is_negative, small, splat(1)) / (small + 1.f);
    }
    case FUNCTION_TANH: {
      Vector twice = absolute(x) * -2.f, less = choose((v128_t)(twice > -0.34f), small_expm1(twice), decay(twice) - 1.f);
      return choose(is_negative, less, -less) / (less + 2.f);
    }
    case FUNCTION_GELU: {  // erfc by Abramowitz and Stegun's 7.1.26, as in `ops/special.py`
      Vector z = absolute(x) * 0.707106781f, t = 1.f / multiply_add(z, splat(0.3275911f), splat(1));
      Vector sum = multiply_add(t, splat(1.061405429f), splat(-1.453152027f));
      sum = multiply_add(sum, t, splat(1.421413741f));
      sum = multiply_add(sum, t, splat(-0.284496736f));
      Vector tail = multiply_add(sum, t, splat(0.254829592f)) * t * decay(-z * z);
      return x * 0.5f * choose(is_negative, tail, 2.f - tail);
    }
  }
}

INLINE void map(const Unary *p, Function function) {
  const Unary u = *p;
  for (int i = 0; i < u.length; i += 4) store(u.y + i, clamp(evaluate(function, load(u.x + i)), u.low, u.high), u.length - i);
}

KERNEL void unary(const Unary *p) {
#define CASE(function) case FUNCTION_##function: return map(p, FUNCTION_##function);
  switch (p->function) {
    CASE(CLAMP) CASE(ROUND_EVEN) CASE(FLOOR) CASE(CEIL) CASE(ABS) CASE(NEG) CASE(SQRT) CASE(RECIPROCAL)
    CASE(EXP) CASE(LOG) CASE(SIN) CASE(COS) CASE(SIGMOID) CASE(TANH) CASE(GELU) CASE(HARD_SWISH)
  }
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
    case OPERATION_POW:  // JavaScript's has no answer for 1 or -1 to an infinite power
      UNROLLED for (int i = 0; i < 4; i++) a[i] = a[i] == 1 || (a[i] == -1 && __builtin_isinf(b[i])) ? 1 : power(a[i], b[i]);
      return a;
    default: return leak(a, b);
  }
}

INLINE void zip(const Binary *p, Operation operation, int a_moves, int b_moves) {
  const Binary u = *p;
  float *y = u.y;
  for (int i = 0; i < u.sizes[0]; i++) {
    for (int j = 0; j < u.sizes[1]; j++) {
      const float *a = u.a + i * u.a_steps[0] + j * u.a_steps[1], *b = u.b + i * u.b_steps[0] + j * u.b_steps[1];
      for (int k = 0; k < u.sizes[2]; k++, a += u.a_steps[2], b += u.b_steps[2], y += u.sizes[3]) {
        Vector first_a = splat(*a), first_b = splat(*b);
        for (int n = 0; n < u.sizes[3]; n += 4) {
          Vector result = apply(operation, a_moves ? load(a + n) : first_a, b_moves ? load(b + n) : first_b);
          store(y + n, clamp(result, u.low, u.high), u.sizes[3] - n);
        }
      }
    }
  }
}

INLINE void broadcast(const Binary *p, Operation operation) {
  !p->a_steps[3] ? zip(p, operation, 0, 1) : !p->b_steps[3] ? zip(p, operation, 1, 0) : zip(p, operation, 1, 1);
}

KERNEL void binary(const Binary *p) {
#define CASE(operation) case OPERATION_##operation: return broadcast(p, OPERATION_##operation);
  switch (p->operation) { CASE(ADD) CASE(SUB) CASE(MUL) CASE(DIV) CASE(MAX) CASE(MIN) CASE(POW) default: CASE(PRELU) }
#undef CASE
}
