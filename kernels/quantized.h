// Elementwise kernels for bytes that stand for real values.
#pragma once

#include "sharing.h"

// Sixteen real values, or one that is repeated.
INLINE void load_real(const Real *term, const char *x, Vector *values) {
  int moves = term->steps[3];
  if (!term->is_bytes) {
    UNROLLED for (int i = 0; i < 4; i++) values[i] = moves ? load((const float *)x + 4 * i) : splat_at((const float *)x);
    return;
  }
  v128_t bytes = (moves ? wasm_v128_load(x) : wasm_v128_load8_splat(x)) ^ wasm_i8x16_splat(term->bytes.flip);
  v128_t zero = wasm_i16x8_splat(term->bytes.zero);
  v128_t halves[2] = {wasm_i16x8_sub(wasm_i16x8_extend_low_i8x16(bytes), zero), wasm_i16x8_sub(wasm_i16x8_extend_high_i8x16(bytes), zero)};
  UNROLLED for (int i = 0; i < 4; i++) {
    v128_t words = i % 2 ? wasm_i32x4_extend_high_i16x8(halves[i / 2]) : wasm_i32x4_extend_low_i16x8(halves[i / 2]);
    values[i] = (Vector)wasm_f32x4_convert_i32x4(words) * term->scale;
  }
}

// Sixteen numbers of steps as bytes. A NaN gives the lowest.
INLINE v128_t round_to_bytes(const Bytewise *out, const Vector *steps) {
  const float shift = 12582912.f;  // adding 1.5 * 2^23 rounds to a whole number, which the low bits then hold
  v128_t words[4], origin = wasm_i32x4_splat(0x4B400000 - out->zero);
  UNROLLED for (int i = 0; i < 4; i++) words[i] = wasm_i32x4_sub((v128_t)(at_least(splat(out->low - out->zero), steps[i]) + shift), origin);
  return wasm_i8x16_min(narrowed(words), wasm_i8x16_splat(out->high)) ^ wasm_i8x16_splat(out->flip);
}

KERNEL void rescale(const Rescale *given, Share share) {
  const Rescale p = *given;
  EACH_STRETCH(w, p.sizes, share) {
    const char *a = p.a.x + offset_of(&w, p.a.steps), *b = p.b.x + offset_of(&w, p.b.steps);
    for (int n = 0; n < w.count; n += 16) {
      Vector x[4], other[4];
      load_real(&p.a, a + n * p.a.steps[3], x);
      if (p.b.x) {
        load_real(&p.b, b + n * p.b.steps[3], other);
        UNROLLED for (int i = 0; i < 4; i++) x[i] = p.multiplies ? x[i] * other[i] : x[i] + other[i];
      }
      if (p.divisor != 1) UNROLLED for (int i = 0; i < 4; i++) x[i] /= p.divisor;
      if (p.is_bytes) store_bytes(p.y + w.flat + n, round_to_bytes(&p.output, x), w.count - n);
      else UNROLLED for (int i = 0; i < 4; i++) store((float *)p.y + w.flat + n + 4 * i, x[i], w.count - n - 4 * i);
    }
  }
}

KERNEL void look_up(const Table *p, Share share) {
  const Table u = *p;
  Span span = span_of(share, u.length, 64);
  _Pragma("clang loop unroll_count(8)") for (int i = span.first; i < span.last; i++) u.y[i] = u.table[(unsigned char)u.x[i]];
}

// Each item's scale and zero point, as LiteRT chooses them in a dynamic-range model.
KERNEL void measure(const Rounding *p, Share share) {
  Span items = span_of(share, p->items, 1);
  for (int item = items.first; item < items.last; item++) {
    const float *x = p->x + item * p->size;
    Vector low[2] = {0}, high[2] = {0}, flaws[2] = {0};
    int k = 0;
#define NOTE(i, value) { Vector v = value; low[i] = at_most(low[i], v), high[i] = at_least(high[i], v), flaws[i] += v - v; }
    for (; k + 8 <= p->size; k += 8) UNROLLED for (int i = 0; i < 2; i++) NOTE(i, load(x + k + 4 * i))
    for (; k < p->size; k += 4) NOTE(0, load_within(x + k, p->size - k, 0))
#undef NOTE
    float least = 0, most = 0, *ranges = p->ranges + 2 * item;
    for (int i = 0; i < 8; i++) least = low[i / 4][i % 4] < least ? low[i / 4][i % 4] : least, most = high[i / 4][i % 4] > most ? high[i / 4][i % 4] : most;
    double scale = ((double)most - least) / 255;
    int is_usable = scale > 1e-37 && scale < 1e37;
    ranges[0] = (is_usable ? scale : 1) + total(flaws[0] + flaws[1]);  // an infinity or a NaN makes its item's results NaN
    ranges[1] = is_usable ? __builtin_floor(-least / scale + 0.5) - 128 : 0;
  }
}

KERNEL void round_items(const Rounding *p, Share share) {
  int sizes[4] = {1, 1, p->items, p->size};
  EACH_STRETCH(w, sizes, share) {
    const float *x = p->x + w.flat, *ranges = p->ranges + 2 * w.place[2];
    Bytewise output = {.zero = ranges[1], .low = -128, .high = 127};
    float factor = 1 / ranges[0];
    for (int n = 0; n < w.count; n += 16) {
      Vector steps[4];
      UNROLLED for (int i = 0; i < 4; i++) steps[i] = load(x + n + 4 * i) * factor;
      store_bytes(p->y + w.flat + n, round_to_bytes(&output, steps), w.count - n);
    }
  }
}
