// The dot product of bytes, which this processor does in one of three ways.
#pragma once

#include "vector.h"

// Plain SIMD multiplies 16 bits, exactly. The relaxed dot product promises only 7 bits of its second operand, and
// a processor takes all 8 as unsigned, or as signed, or is of no use since it saturates.
typedef enum { DOT_PLAIN, DOT_UNSIGNED, DOT_SIGNED } Dot;
static Dot best_dot, dot;  // this processor's, and the one that the present step uses

// What is added to an int8 to make it a dot product's value. A bias makes up for 128.
INLINE int dot_shift(void) { return dot == DOT_SIGNED ? 0 : 128; }

INLINE v128_t bias_at(const float *bias, const float *totals, int channel) {
  v128_t own = wasm_v128_load(bias + channel);
  return dot == DOT_SIGNED ? wasm_i32x4_add(own, wasm_i32x4_shl(wasm_v128_load(totals + channel), 7)) : own;
}

#ifdef __wasm_relaxed_simd__
#define BY_DOT(name) (dot == DOT_PLAIN ? name##_plainly : name##_relaxed)
#define relaxed_dot wasm_i32x4_relaxed_dot_i8x16_i7x16_add
#else
#define BY_DOT(name) ((void)name##_relaxed, name##_plainly)
#define relaxed_dot(weights, values, sums) ((void)(weights), (void)(values), (sums))
#endif

INLINE v128_t plain_dot(v128_t weights, v128_t values, v128_t sums) {
  return wasm_i32x4_add(sums, wasm_i32x4_dot_i16x8(weights, values));
}

// The even or the odd ones of sixteen weights, as int16. The even are the upper bytes of what starts one byte early.
INLINE v128_t half_of(const char *weights, int is_odd) { return wasm_i16x8_shr(wasm_v128_load(weights - !is_odd), 8); }

INLINE int gives(int weight, int value) {
  volatile signed char bytes[2] = {weight, value};  // the compiler mustn't work it out
  v128_t sums = relaxed_dot(wasm_i8x16_splat(bytes[0]), wasm_i8x16_splat(bytes[1]), wasm_i32x4_splat(0));
  return wasm_i32x4_extract_lane(sums, 0) == LANE * weight * value;
}

// On Arm only an engine's optimizing tier emits SDOT. Its first tier, and any tier on a processor without SDOT, adds
// neighbouring products in 16 bits, which hold every sum but that of -128 * -128 twice. The probe leaves that case out,
// so its answer is the same in every tier, and `choose_dot` keeps that case from arising.
EXPORTED("probe") Dot probe(void) {
  int is_unsigned = gives(-128, 255) && gives(127, 255),
      is_signed = gives(-128, 127) && gives(127, -128) && gives(-127, -128);
  return best_dot = dot = is_unsigned ? DOT_UNSIGNED : is_signed ? DOT_SIGNED : DOT_PLAIN;
}

// Whether two weights whose products are added in 16 bits are both -128. `count` is a multiple of 16.
KERNEL int has_lowest_pair(const char *weights, unsigned count) {
  v128_t found = {0}, pair = wasm_i8x16_splat(-128);
  for (unsigned i = 0; i < count; i += 16) found |= wasm_i16x8_eq(wasm_v128_load(weights + i), pair);
  return wasm_v128_any_true(found);
}

// Set `dot` before a step is shared out. A step's first run looks at its weights, and leaves the verdict in its record.
INLINE void choose_dot(IntegerWindow *q) {
  enum { UNSEEN, SAFE, UNSAFE };
  const Window *p = &q->window;
  if (best_dot != DOT_SIGNED) return;
  if (q->verdict == UNSEEN)
    q->verdict = p->format == FORMAT_BYTES && has_lowest_pair(p->weights, p->groups * p->group_bytes) ? UNSAFE : SAFE;
  dot = q->verdict == SAFE ? DOT_SIGNED : DOT_PLAIN;
}

// How numbers of steps become bytes: rounded, moved by the zero point, and clamped. A NaN gives the lowest.
typedef struct {
  Vector least;
  v128_t origin, high, flip;
} Narrowing;

INLINE Narrowing narrowing(const Bytewise *out) {
  return (Narrowing){splat(out->low - out->zero), wasm_i32x4_splat(ROUNDER_BITS - out->zero),
                     wasm_i8x16_splat(out->high), wasm_i8x16_splat(out->flip)};
}

INLINE v128_t to_bytes(Narrowing out, const Vector *steps) {
  v128_t words[4];
  Vector rounder = K(ROUNDER);
  UNROLLED_FOR (int i = 0; i < 4; i++)
    words[i] = wasm_i32x4_sub((v128_t)(at_least(out.least, steps[i]) + rounder), out.origin);
  return wasm_i8x16_min(narrowed(words), out.high) ^ out.flip;
}

INLINE Vector as_floats(v128_t whole) { return (Vector)wasm_f32x4_convert_i32x4(whole); }

// `count` pixels at `y`, for sixteen channels from `channel` on. A pixel may have a term of its own, or a factor.
// The scaled sum is rounded to a float and then to a whole number, which gives XNNPACK's very bytes.
KERNEL void sums_to_bytes(const IntegerWindow *q, const Window *p, int channel, const v128_t *sums, int count, char *y,
                          const int *terms, const float *factors) {
  Narrowing out = narrowing(&q->output);
  int left = p->outputs - channel, step = p->y_step;
  v128_t bias[4];
  Vector scales[4], steps[4];
  UNROLLED_FOR (int j = 0; j < 4; j++)
    bias[j] = bias_at(p->bias, q->totals, channel + 4 * j), scales[j] = load(p->scales + channel + 4 * j);
  y += channel;
  if (left >= 16 && !terms && !factors) {
    ROLLED_FOR (int i = 0; i < count; i++, sums += 4, y += step) {
      UNROLLED_FOR (int j = 0; j < 4; j++) steps[j] = as_floats(wasm_i32x4_add(sums[j], bias[j])) * scales[j];
      wasm_v128_store(y, to_bytes(out, steps));
    }
    return;
  }
  ROLLED_FOR (int i = 0; i < count; i++, sums += 4, y += step) {
    v128_t term = wasm_i32x4_splat(terms ? terms[i] : 0);
    UNROLLED_FOR (int j = 0; j < 4; j++)
      steps[j] = as_floats(wasm_i32x4_add(wasm_i32x4_add(sums[j], bias[j]), term)) * scales[j];
    if (factors)
      UNROLLED_FOR (int j = 0; j < 4; j++) steps[j] *= splat_at(factors + i);
    store_bytes(y, to_bytes(out, steps), left);
  }
}
