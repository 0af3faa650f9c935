// Kernels that treat each element alone, or a row of them.
#pragma once

#include "vector.h"

typedef enum { CLAMP, ROUND, ABS, NEG, SQRT, RECIPROCAL, EXP, SIGMOID, TANH, GELU, HARD_SWISH } Function;

typedef struct {
  const float *x;
  float *y;
  Function function;
  int count;
  float low, high;
} Unary;

INLINE Vector evaluate(Function function, Vector x) {
  v128_t is_negative = (v128_t)(x < 0.f);
  switch (function) {
    case CLAMP: return x;
    case ROUND: return rounded(x);
    case ABS: return absolute(x);
    case NEG: return -x;
    case SQRT: return (Vector)wasm_f32x4_sqrt((v128_t)x);
    case RECIPROCAL: return 1.f / x;
    case EXP: return exponential(x);
    case HARD_SWISH: return x * (clamp(x + 3.f, 0, 6) / 6.f);
    case SIGMOID: {
      Vector small = decay(-absolute(x));
      return choose(is_negative, small, splat(1)) / (small + 1.f);
    }
    case TANH: {
      Vector twice = absolute(x) * -2.f, less = choose((v128_t)(twice > -0.34f), small_expm1(twice), decay(twice) - 1.f);
      return choose(is_negative, less, -less) / (less + 2.f);
    }
    case GELU: {  // erfc by Abramowitz and Stegun's 7.1.26, as in `ops/special.py`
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
  for (int i = 0; i < u.count; i += 4) store(u.y + i, clamp(evaluate(function, load(u.x + i)), u.low, u.high), u.count - i);
}

KERNEL void unary(const Unary *p) {
#define CASE(function) case function: return map(p, function);
  switch (p->function) {
    CASE(CLAMP) CASE(ROUND) CASE(ABS) CASE(NEG) CASE(SQRT) CASE(RECIPROCAL)
    CASE(EXP) CASE(SIGMOID) CASE(TANH) CASE(GELU) CASE(HARD_SWISH)
  }
#undef CASE
}

typedef enum { ADD, SUB, MUL, DIV, MAX, MIN, PRELU } Operation;

// The output is [sizes], and an operand moves by its `steps` along them. Its last step is 1, or 0 to broadcast.
typedef struct {
  const float *a, *b;
  float *y;
  Operation operation;
  int sizes[4], a_steps[4], b_steps[4];
  float low, high;
} Binary;

INLINE Vector apply(Operation operation, Vector a, Vector b) {
  switch (operation) {
    case ADD: return a + b;
    case SUB: return a - b;
    case MUL: return a * b;
    case DIV: return a / b;
    case MAX: return (Vector)wasm_f32x4_max((v128_t)a, (v128_t)b);
    case MIN: return (Vector)wasm_f32x4_min((v128_t)a, (v128_t)b);
    case PRELU: return leak(a, b);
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

KERNEL void binary(const Binary *p) {
#define CASE(operation) \
  case operation: return !p->a_steps[3] ? zip(p, operation, 0, 1) : !p->b_steps[3] ? zip(p, operation, 1, 0) : zip(p, operation, 1, 1);
  switch (p->operation) { CASE(ADD) CASE(SUB) CASE(MUL) CASE(DIV) CASE(MAX) CASE(MIN) CASE(PRELU) }
#undef CASE
}

// The input is [outer][size][inner], and the kernel works along `size`.
typedef struct {
  const float *x;
  float *y;
  int outer, size, inner;
  float divisor;
} Along;

// The last vector of a row, with `filler` in the lanes past its end.
INLINE Vector load_within(const float *x, int count, float filler) {
  return count >= 4 ? load(x) : choose(wasm_i32x4_lt(wasm_i32x4_make(0, 1, 2, 3), wasm_i32x4_splat(count)), load(x), splat(filler));
}

INLINE float total(Vector v) { return v[0] + v[1] + (v[2] + v[3]); }

// Sums are taken in blocks, which keeps the rounding of a long one small.
enum { BLOCK = 256 };

INLINE float sum_of_row(const float *x, int size) {
  Vector all = splat(0);
  for (int start = 0; start < size; start += BLOCK) {
    Vector even = splat(0), odd = splat(0);
    int k = start, end = least(start + BLOCK, size);
    for (; k + 8 <= end; k += 8) even += load(x + k), odd += load(x + k + 4);
    for (; k < end; k += 4) even += load_within(x + k, end - k, 0);
    all += even + odd;
  }
  return total(all);
}

// Sixteen columns at a time, which is a cache line.
INLINE void sum_columns(float *y, const float *x, int size, int inner, float divisor) {
  for (int start = 0; start < size; start += BLOCK) {
    int end = least(start + BLOCK, size);
    for (int j = 0; j < inner; j += 16) {
      Vector block[4] = {0};
      for (int k = start; k < end; k++) UNROLLED for (int n = 0; n < 4; n++) block[n] += load(x + k * inner + j + 4 * n);
      UNROLLED for (int n = 0; n < 4; n++) {
        Vector all = start ? load(y + j + 4 * n) + block[n] : block[n];
        store(y + j + 4 * n, end == size ? all / divisor : all, inner - j - 4 * n);
      }
    }
  }
}

KERNEL void sum(const Along *p) {
  const Along u = *p;
  for (int i = 0; i < u.outer; i++) {
    const float *x = u.x + i * u.size * u.inner;
    if (u.inner == 1) {
      u.y[i] = sum_of_row(x, u.size) / u.divisor;
    } else {
      sum_columns(u.y + i * u.inner, x, u.size, u.inner, u.divisor);
    }
  }
}

// `inner` is 1.
KERNEL void softmax(const Along *p) {
  int size = p->size;
  for (int i = 0; i < p->outer; i++) {
    const float *x = p->x + i * size;
    float *y = p->y + i * size;
    Vector peak = splat(-INFINITY), all = splat(0);
    for (int k = 0; k < size; k += 4) peak = at_least(peak, load_within(x + k, size - k, -INFINITY));
    peak = at_least(at_least(splat(peak[0]), splat(peak[1])), at_least(splat(peak[2]), splat(peak[3])));
    for (int k = 0; k < size; k += 4) {
      Vector weight = decay(load_within(x + k, size - k, -INFINITY) - peak);
      store(y + k, weight, size - k);
      all += weight;
    }
    float share = 1 / total(all);
    for (int k = 0; k < size; k += 4) store(y + k, load(y + k) * share, size - k);
  }
}
