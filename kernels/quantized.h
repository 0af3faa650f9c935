// Elementwise kernels for bytes that stand for real values.
#pragma once

#include "dots.h"
#include "sharing.h"

KERNEL void quantize(const Conversion *given, Share share) {
  const Conversion p = *given;
  Span span = span_of(share, p.length, 64);
  Narrowing out = narrowing(&p.bytes);
  Vector scale = splat(p.scale), steps[4];
  ROLLED_FOR (int n = span.first; n < span.last; n += 16) {
    UNROLLED_FOR (int i = 0; i < 4; i++) steps[i] = load((const float *)p.x + n + 4 * i) / scale;
    store_bytes(p.y + n, to_bytes(out, steps), span.last - n);
  }
}

KERNEL void dequantize(const Conversion *given, Share share) {
  const Conversion p = *given;
  Span span = span_of(share, p.length, 64);
  v128_t flip = wasm_i8x16_splat(p.bytes.flip), zero = wasm_i16x8_splat(p.bytes.zero);
  Vector scale = splat(p.scale);
  ROLLED_FOR (int n = span.first; n < span.last; n += 8) {
    v128_t steps = wasm_i16x8_sub(wasm_i16x8_extend_low_i8x16(wasm_v128_load64_zero(p.x + n) ^ flip), zero);
    store((float *)p.y + n, as_floats(wasm_i32x4_extend_low_i16x8(steps)) * scale, span.last - n);
    store((float *)p.y + n + 4, as_floats(wasm_i32x4_extend_high_i16x8(steps)) * scale, span.last - n - 4);
  }
}

// Sixteen bytes as unsigned integers. The first vector has the first byte of each lane, and so on.
INLINE void load_term(const Real *term, const char *x, v128_t *values) {
  v128_t bytes = (term->steps[3] ? wasm_v128_load(x) : wasm_v128_load8_splat(x)) ^ wasm_v128_load8_splat(&term->flip),
         low = (v128_t)BITS(255);
  UNROLLED_FOR (int i = 0; i < 4; i++)
    values[i] = i == 3 ? wasm_u32x4_shr(bytes, 24) : wasm_u32x4_shr(bytes, 8 * i) & low;
}

// A sum is in fixed point, and a product is scaled as a float. Both are then XNNPACK's very bytes.
INLINE void combine_terms(const Combining *p, int multiplies, Share share) {
  Narrowing out = narrowing(&p->output);
  v128_t numbers[2] = {wasm_i32x4_splat(p->a.number), wasm_i32x4_splat(p->b.number)},
         offset = wasm_i32x4_splat(p->offset);
  v128_t low = wasm_i8x16_splat(p->output.low), zero = wasm_i16x8_splat(p->output.zero);
  static const volatile v128_t TURNED = {0x0C080400, 0x0D090501, 0x0E0A0602, 0x0F0B0703};
  v128_t order = TURNED;
  int a_step = 16 * p->a.steps[3], b_step = 16 * p->b.steps[3], shift = p->shift;
  EACH_STRETCH (w, p->sizes, share) {
    const char *a = p->a.x + offset_of(&w, p->a.steps), *b = p->b.x + offset_of(&w, p->b.steps);
    ROLLED_FOR (int n = 0; n < w.count; n += 16, a += a_step, b += b_step) {
      v128_t x[4], other[4], bytes;
      load_term(&p->a, a, x);
      UNROLLED_FOR (int i = 0; i < 4; i++)
        x[i] = multiplies ? wasm_i32x4_sub(x[i], numbers[0]) : wasm_i32x4_add(wasm_i32x4_mul(x[i], numbers[0]), offset);
      load_term(&p->b, b, other);
      if (multiplies) {
        Vector steps[4], scale = splat_at(&p->scale);
        UNROLLED_FOR (int i = 0; i < 4; i++)
          steps[i] = as_floats(wasm_i32x4_mul(x[i], wasm_i32x4_sub(other[i], numbers[1]))) * scale;
        bytes = to_bytes(out, steps);
      } else {
        UNROLLED_FOR (int i = 0; i < 4; i++)
          x[i] = wasm_i32x4_shr(wasm_i32x4_add(x[i], wasm_i32x4_mul(other[i], numbers[1])), shift);
        UNROLLED_FOR (int i = 0; i < 2; i++)
          x[i] = wasm_i16x8_add_sat(wasm_i16x8_narrow_i32x4(x[2 * i], x[2 * i + 1]), zero);
        bytes = wasm_i8x16_min(wasm_i8x16_max(wasm_i8x16_narrow_i16x8(x[0], x[1]), low), out.high) ^ out.flip;
      }
      store_bytes(p->y + w.flat + n, wasm_i8x16_swizzle(bytes, order), w.count - n);
    }
  }
}

KERNEL void add_bytes(const Combining *p, Share share) { combine_terms(p, 0, share); }
KERNEL void multiply_bytes(const Combining *p, Share share) { combine_terms(p, 1, share); }

// The largest byte of each row, or its first place as an int32. Their `flip` makes the order that is wanted.
KERNEL void largest_in_rows(const ByteRows *given, Share share) {
  const ByteRows p = *given;
  Span rows = span_of(share, p.rows, 1);
  int whole = (p.size - 1) & -16;
  v128_t flip = wasm_i8x16_splat(p.flip), lowest = wasm_i8x16_splat(-128);
  v128_t is_there = wasm_i8x16_lt(wasm_i8x16_make(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15),
                                  wasm_i8x16_splat(p.size - whole));
  for (int i = rows.first; i < rows.last; i++) {
    const char *x = p.x + i * p.size;
    v128_t best = wasm_v128_bitselect(wasm_v128_load(x + whole) ^ flip, lowest, is_there);
    ROLLED_FOR (int k = 0; k < whole; k += 16) best = wasm_i8x16_max(best, wasm_v128_load(x + k) ^ flip);
    best = wasm_i8x16_max(best, wasm_i32x4_shuffle(best, best, 2, 3, 0, 1));
    best = wasm_i8x16_max(best, wasm_i32x4_shuffle(best, best, 1, 0, 3, 2));
    best = wasm_i8x16_max(best, wasm_u32x4_shr(best, 16));
    best = wasm_i8x16_max(best, wasm_u32x4_shr(best, 8)) ^ flip;
    if (!p.gives_place) {
      wasm_v128_store8_lane(p.y + i, best, 0);
      continue;
    }
    int k = 0, found;
    best = wasm_i8x16_swizzle(best, wasm_i8x16_splat(0));
    while (!(found = wasm_i8x16_bitmask(wasm_i8x16_eq(wasm_v128_load(x + k), best)))) k += 16;
    ((int *)p.y)[i] = k + __builtin_ctz(found);
  }
}

KERNEL void sum_bytes(const ByteSums *given, Share share) {
  const ByteSums p = *given;
  Span rows = span_of(share, p.rows, 1);
  v128_t lanes = wasm_i8x16_make(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15),
         upper = (v128_t)BITS(0xF0F0F0F0);
  for (int i = rows.first; i < rows.last; i++) {
    const char *x = p.x + i * p.size;
    Lanes total = {0};
    ROLLED_FOR (int left = p.size; left > 0; left -= 16, x += 16) {
      v128_t bytes = wasm_v128_load(x), pairs;
      if (left < 16) bytes &= wasm_i8x16_lt(lanes, wasm_i8x16_splat(left));
      if (p.are_nibbles)
        pairs = wasm_i16x8_add(wasm_i16x8_extadd_pairwise_i8x16(bytes & upper),
                               wasm_i16x8_extadd_pairwise_i8x16(wasm_i32x4_shl(bytes, 4) & upper));
      else pairs = wasm_i16x8_extadd_pairwise_i8x16(bytes);
      total += (Lanes)wasm_i32x4_extadd_pairwise_i16x8(pairs);
    }
    p.y[i] = total[0] + total[1] + total[2] + total[3];
  }
}

KERNEL void look_up(const Table *p, Share share) {
  const Table u = *p;
  Span span = span_of(share, u.length, 64);
  _Pragma("clang loop unroll_count(8)") for (int i = span.first; i < span.last; i++) u.y[i] =
      u.table[(unsigned char)u.x[i]];
}

// Each item's scale and zero point, as LiteRT chooses them in a dynamic-range model.
KERNEL void measure(const Rounding *p, Share share) {
  Span items = span_of(share, p->items, 1);
  for (int item = items.first; item < items.last; item++) {
    const float *x = p->x + item * p->size;
    Vector low[2] = {0}, high[2] = {0}, flaws[2] = {0};
    int k = 0;
#define NOTE(i, value)                                                              \
  {                                                                                 \
    Vector v = value;                                                               \
    low[i] = at_most(low[i], v), high[i] = at_least(high[i], v), flaws[i] += v - v; \
  }
    for (; k + 8 <= p->size; k += 8)
      UNROLLED_FOR (int i = 0; i < 2; i++) NOTE(i, load(x + k + 4 * i))
    for (; k < p->size; k += 4) NOTE(0, load_within(x + k, p->size - k, 0))
#undef NOTE
    float least = 0, most = 0, *ranges = p->ranges + 2 * item;
    for (int i = 0; i < 8; i++)
      least = low[i / 4][i % 4] < least ? low[i / 4][i % 4] : least,
      most = high[i / 4][i % 4] > most ? high[i / 4][i % 4] : most;
    double scale = ((double)most - least) / 255;
    int is_usable = scale > 1e-37 && scale < 1e37;
    ranges[0] =
        (is_usable ? scale : 1) + total(flaws[0] + flaws[1]);  // an infinity or a NaN makes its item's results NaN
    ranges[1] = is_usable ? __builtin_floor(-least / scale + 0.5) - 128 : 0;
  }
}

KERNEL void round_items(const Rounding *p, Share share) {
  int sizes[4] = {1, 1, p->items, p->size};
  EACH_STRETCH (w, sizes, share) {
    const float *x = p->x + w.flat, *ranges = p->ranges + 2 * w.place[2];
    Narrowing out = narrowing(&(Bytewise){.zero = ranges[1], .low = -128, .high = 127});
    float factor = 1 / ranges[0];
    for (int n = 0; n < w.count; n += 16) {
      Vector steps[4];
      UNROLLED_FOR (int i = 0; i < 4; i++) steps[i] = load(x + n + 4 * i) * factor;
      store_bytes(p->y + w.flat + n, to_bytes(out, steps), w.count - n);
    }
  }
}
