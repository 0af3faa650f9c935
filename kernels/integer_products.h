// Convolutions and matrix products of bytes, by integer dot products.
//
// The windows of a few pixels are first copied into rows, in the form that this processor's dot product takes. The
// weights are panels of PANEL output channels, in which each channel has LANE neighbours together.
#pragma once

#include "convolution.h"
#include "dots.h"

// Add four values of a row times their weights in a panel. A plain lane is two `half`s: its even values, and its odd.
INLINE void add_lanes(int is_relaxed, v128_t *sums, int rows, const char *x, int apart, const char *w, int half) {
  v128_t weights[2];
  UNROLLED_FOR (int n = 0; n < 2; n++) weights[n] = is_relaxed ? wasm_v128_load(w + 16 * n) : half_of(w + 16 * n, half);
  UNROLLED_FOR (int i = 0; i < rows; i++) {
    v128_t values = wasm_v128_load32_splat(x + i * apart), *pair = sums + 2 * i;
    UNROLLED_FOR (int n = 0; n < 2; n++)
      pair[n] = is_relaxed ? relaxed_dot(weights[n], values, pair[n]) : plain_dot(weights[n], values, pair[n]);
  }
}

// The sums of ROWS rows times a panel, over `steps` lanes.
INLINE void accumulate(int is_relaxed, v128_t *sums, const char *x, int apart, const char *w, int steps) {
  UNROLLED_FOR (int i = 0; i < 2 * ROWS; i++) sums[i] = wasm_i32x4_splat(0);
  const char *end = w + steps * PANEL * LANE;
  ROLLED
  do {
    UNROLLED_FOR (int half = 0; half < (is_relaxed ? 1 : 2); half++, x += 4)
      add_lanes(is_relaxed, sums, ROWS, x, apart, w, half);
  } while ((w += PANEL * LANE) != end);
}

// A byte of 4-bit weights holds one weight, and above it the next. So a lane of them is two steps of a sum: its lower
// halves, which are the even weights of eight, and its upper halves. `copy_rows` puts the values in that order too.
//
// A nibble counts 16 times its value, which is quickest to unpack on x86. That makes -128 of -8, which the signed dot
// product can't always take, so there a nibble `is_small`: it keeps its value, and the sums are multiplied instead.
INLINE v128_t nibbles_of(v128_t bytes, int is_upper, int is_small, v128_t upper_halves) {
  if (is_small) return wasm_i8x16_shr(is_upper ? bytes : wasm_i8x16_shl(bytes, 4), 4);
  return (is_upper ? bytes : wasm_i32x4_shl(bytes, 4)) & upper_halves;
}

// These kernels leave their sums in the scratch, as [row][block][16 channels]. Were they to finish them too, V8 would
// keep one of them in memory. The sums are moved up by `shift` bits.
#define DEFINE(way, is_relaxed, shift)                                                                        \
  KERNEL void sum_rows_##way(v128_t *out, const char *x, int apart, int count, const char *panel, int blocks, \
                             int steps) {                                                                     \
    for (int block = 0; block < blocks; block++) {                                                            \
      const char *w = panel + block * steps * PANEL * LANE, *rows = x + block * steps * (is_relaxed ? 4 : 8); \
      v128_t sums[8], *own = out + 4 * block;                                                                 \
      ROLLED_FOR (int row = 0; row < count; row += ROWS, rows += ROWS * apart) {                              \
        accumulate(is_relaxed, sums, rows, apart, w, steps);                                                  \
        UNROLLED_FOR (int i = 0; i < ROWS; i++, own += 4 * blocks)                                            \
          own[0] = sums[2 * i] << shift, own[1] = sums[2 * i + 1] << shift;                                   \
      }                                                                                                       \
    }                                                                                                         \
  }
DEFINE(plainly, 0, 0)
DEFINE(relaxed, 1, 0)
DEFINE(of_small_nibbles, 1, 4)
#undef DEFINE

// A single row waits for memory, so it takes one panel at a time: the processor reads ahead far better along one
// stream than along several short ones. The terms go to two pairs of sums by turns, so that none waits for the last.
INLINE void accumulate_row(int is_relaxed, v128_t *sums, const char *x, const char *w, int steps) {
  int stride = is_relaxed ? 2 : 1;
  ROLLED_FOR (const char *end = w + (steps & -stride) * PANEL * LANE; w != end; w += stride * PANEL * LANE, x += 8) {
    add_lanes(is_relaxed, sums, 1, x, 0, w, 0);
    add_lanes(is_relaxed, sums + 2, 1, x + 4, 0, w + (stride - 1) * PANEL * LANE, 1);
  }
  if (is_relaxed && steps & 1) add_lanes(1, sums, 1, x, 0, w, 0);
}

// The same for nibbles, which are unpacked in registers. `steps` is even.
INLINE void accumulate_nibbles(int is_small, v128_t *sums, const char *x, const char *w, int steps) {
  const char *end = w + steps * (PANEL * LANE / 2);
  v128_t upper_halves = (v128_t)BITS(0xF0F0F0F0);
  ROLLED
  do {
    v128_t even = wasm_v128_load32_splat(x), odd = wasm_v128_load32_splat(x + LANE);
    UNROLLED_FOR (int n = 0; n < 2; n++) {
      v128_t bytes = wasm_v128_load(w + 16 * n);
      sums[n] = relaxed_dot(nibbles_of(bytes, 0, is_small, upper_halves), even, sums[n]);
      sums[2 + n] = relaxed_dot(nibbles_of(bytes, 1, is_small, upper_halves), odd, sums[2 + n]);
    }
    x += 2 * LANE;
  } while ((w += PANEL * LANE) != end);
}

#define DEFINE(way, accumulation, variant, value_bytes, weight_bits, shift)                        \
  KERNEL void sum_row_##way(v128_t *out, const char *x, const char *w, int blocks, int steps) {    \
    for (int block = 0; block < blocks; block++, out += 4) {                                       \
      v128_t sums[4] = {0};                                                                        \
      accumulation(variant, sums, x, w, steps);                                                    \
      UNROLLED_FOR (int n = 0; n < 2; n++) out[n] = wasm_i32x4_add(sums[n], sums[2 + n]) << shift; \
      x += steps * LANE * value_bytes, w += steps * PANEL * LANE * weight_bits / 8;                \
    }                                                                                              \
  }
DEFINE(plainly, accumulate_row, 0, 2, 8, 0)
DEFINE(relaxed, accumulate_row, 1, 1, 8, 0)
DEFINE(of_nibbles, accumulate_nibbles, 0, 1, 4, 0)
DEFINE(of_small_nibbles, accumulate_nibbles, 1, 1, 4, 4)
#undef DEFINE

typedef struct {
  float scale;
  int zero;
} Range;

// A block of rows in the scratch.
typedef struct {
  const char *x;
  int apart, first, count;
  const int *corrections;  // for each row, what the weights' zero point adds to each of its sums
  const Range *rounding;
} Rows;

// This may write up to 15 bytes too many.
INLINE void copy_flipped(char *y, const char *x, int count, v128_t flip) {
  int i = 0;
  ROLLED
  do wasm_v128_store(y + i, wasm_v128_load(x + i) ^ flip);
  while ((i += 16) < count);
}

INLINE void fill(char *y, v128_t bytes, int count) {
  for (int i = 0; i < count; i += 16) wasm_v128_store(y + i, bytes);
}

INLINE void copy_window(const Window *p, const Cursor *at, char *y, v128_t flip, v128_t padding) {
  const char *corner = (const char *)p->x + corner_of(p, at);
  int is_whole = p->dilation_x == 1 && p->x_step == p->channels && has_all_columns(p, at);
  if (is_whole && has_row(p, at, 0) && has_row(p, at, p->window_height - 1)) {
    int length = p->window_width * p->channels, step = tap_offset(p, 1, 0);
    ROLLED_FOR (int rows = p->window_height; rows--; y += length, corner += step) copy_flipped(y, corner, length, flip);
    return;
  }
  int runs = is_whole ? 1 : p->window_width, length = is_whole ? p->window_width * p->channels : p->channels;
  for (int row = 0; row < p->window_height; row++) {
    for (int column = 0; column < runs; column++, y += length) {
      if (has_row(p, at, row) && has_column(p, at, column))
        copy_flipped(y, corner + tap_offset(p, row, column), length, flip);
      else fill(y, padding, length);
    }
  }
}

// The scratch holds `rows` rows of up to `row_bytes`, then a correction, a scale and a zero point for each.
KERNEL Rows copy_rows(const IntegerWindow *given, const Window *window, int first, int count, char *scratch) {
  const IntegerWindow own = *given, *q = &own;
  const Window copy = *window, *p = &copy;
  int depth = taps_of(p) * p->channels, is_one_run = is_pointwise(p),
      *corrections = (int *)(scratch + q->rows * q->row_bytes);
  int per_item = q->rounding ? pixels_of(p) / q->items : 1, shift = dot_shift();
  int apart = dot == DOT_PLAIN ? q->row_bytes : q->row_bytes / 2;
  Range *rounding = (Range *)(corrections + q->rows);
  v128_t flip = wasm_i8x16_splat(q->input.flip ^ shift);
  if (is_one_run && !q->rounding && !q->weight_zero && dot != DOT_PLAIN &&
      p->x_step == depth) {  // they lie as they should
    copy_flipped(scratch, (const char *)p->x + first * depth, count * depth, flip);
    return (Rows){scratch, depth, first, count};
  }
  Cursor at = cursor_at(p, first);
  for (int i = 0; i < (count == 1 ? 1 : (count + ROWS - 1) & -ROWS); i++) {
    int pixel = first + least(i, count - 1), zero = q->input.zero;  // past the end, the last pixel is simply done again
    char *row = scratch + i * apart;
    if (q->rounding) {
      const float *range = q->rounding + 2 * (per_item == 1 ? pixel : q->items == 1 ? 0 : pixel / per_item);
      zero = range[1], rounding[i] = (Range){range[0], zero + shift};
    }
    if (is_one_run) {
      copy_flipped(row, (const char *)p->x + pixel * p->x_step, depth, flip);
    } else {
      copy_window(p, &at, row, flip, wasm_i8x16_splat(zero + shift));
      if (i + 1 < count) move_on(p, &at, 1);
    }
    corrections[i] = 0;
    if (q->weight_zero) {
      v128_t total = wasm_i32x4_splat(0);
      fill(row + depth, total, 16);
      for (int k = 0; k < depth; k += 16) {
        v128_t bytes = wasm_v128_load(row + k),
               pairs = shift ? wasm_u16x8_extadd_pairwise_u8x16(bytes) : wasm_i16x8_extadd_pairwise_i8x16(bytes);
        total = wasm_i32x4_add(total, wasm_i32x4_extadd_pairwise_i16x8(pairs));
      }
      corrections[i] =
          -q->weight_zero * (((Lanes)total)[0] + ((Lanes)total)[1] + ((Lanes)total)[2] + ((Lanes)total)[3]);
    }
    for (int k = 0; p->format == FORMAT_NIBBLES && k < depth; k += 16) {
      v128_t values = wasm_v128_load(row + k);
      wasm_v128_store(row + k,
                      wasm_i8x16_shuffle(values, values, 0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15));
    }
    for (int k = (depth - 1) & -8; dot == DOT_PLAIN && k >= 0; k -= 8) {
      v128_t wide = wasm_u16x8_load8x8(row + k);
      wasm_v128_store(row + 2 * k, wasm_i16x8_shuffle(wide, wide, 0, 2, 1, 3, 4, 6, 5, 7));
    }
  }
  return (Rows){scratch, apart, first, count, corrections, rounding};
}

// Sixteen channels of rows that were rounded as the run went. The zero point goes off in integers, so zeros give zeros.
KERNEL void sums_to_floats(const IntegerWindow *q, const Window *window, int channel, const v128_t *sums,
                           const Rows *r) {
  const Window copy = *window, *p = &copy;
  int blocks = p->blocks, second = channel + PANEL < p->outputs ? blocks * PANEL : 0, place = r->first * p->y_step;
  const float *totals = q->totals;
  const Range *rounding = r->rounding, *end = rounding + r->count;
  ROLLED_FOR (; rounding < end; rounding++, place += p->y_step) {
    Vector real[4] = {0};
    v128_t zero = wasm_v128_load32_splat(&rounding->zero);
    int at = channel * blocks, block = blocks;
    ROLLED
    do {
      UNROLLED_FOR (int j = 0; j < 4; j++) {
        int own = at + j / 2 * second + j % 2 * 4;
        v128_t whole = wasm_i32x4_sub(sums[j], wasm_i32x4_mul(zero, wasm_v128_load(totals + own)));
        real[j] = multiply_add(as_floats(whole), load(p->scales + own), real[j]);
      }
      at += PANEL, sums += 4;
    } while (--block);
    UNROLLED_FOR (int j = 0; j < 4; j++)
      real[j] = multiply_add(real[j], splat_at(&rounding->scale), load(p->bias + channel + 4 * j));
    finish(p, real, 1, 4, &place, channel);
  }
}

INLINE void unpack_nibbles(int is_small, char *y, const char *w, int count) {
  v128_t upper_halves = (v128_t)BITS(0xF0F0F0F0);
  ROLLED_FOR (const char *end = y + count; y < end; y += 2 * PANEL * LANE, w += PANEL * LANE) {
    UNROLLED_FOR (int n = 0; n < 2; n++) {
      v128_t bytes = wasm_v128_load(w + 16 * n);
      UNROLLED_FOR (int half = 0; half < 2; half++)
        wasm_v128_store(y + half * PANEL * LANE + 16 * n, nibbles_of(bytes, half, is_small, upper_halves));
    }
  }
}

// The scratch holds the sums, and then the nibbles that are unpacked once for several rows or for the plain dot
// product.
KERNEL void multiply_block(const IntegerWindow *q, const Window *p, const Rows *r, Span channels, char *scratch) {
  int steps = (taps_of(p) * p->channels + LANE - 1) / LANE, panel_bytes = steps * PANEL * LANE, blocks = p->blocks;
  int has_nibbles = p->format == FORMAT_NIBBLES, are_small = has_nibbles && dot == DOT_SIGNED;
  int stay_packed = has_nibbles && r->count == 1 && dot != DOT_PLAIN;
  v128_t *sums = (v128_t *)scratch;
  char *unpacked = (char *)(sums + 4 * q->rows * blocks);
  steps /= blocks;
  for (int channel = channels.first; channel < channels.last; channel += 2 * PANEL) {
    int count = panels_of(least(2 * PANEL, channels.last - channel));
    const char *w = p->weights + channel / PANEL * (panel_bytes >> has_nibbles);
    if (has_nibbles && !stay_packed) {
      if (are_small) unpack_nibbles(1, unpacked, w, count * panel_bytes);
      else unpack_nibbles(0, unpacked, w, count * panel_bytes);
      w = unpacked;
    }
    for (v128_t *own = sums; own < sums + 2 * count; own += 2, w += panel_bytes >> stay_packed) {
      if (stay_packed && are_small) sum_row_of_small_nibbles(own, r->x, w, blocks, steps);
      else if (stay_packed) sum_row_of_nibbles(own, r->x, w, blocks, steps);
      else if (r->count == 1) BY_DOT(sum_row)(own, r->x, w, blocks, steps);
      else if (are_small) sum_rows_of_small_nibbles(own, r->x, r->apart, r->count, w, blocks, steps);
      else BY_DOT(sum_rows)(own, r->x, r->apart, r->count, w, blocks, steps);
    }
    if (q->rounding) sums_to_floats(q, p, channel, sums, r);
    else
      sums_to_bytes(q, p, channel, sums, r->count, (char *)p->y + r->first * p->y_step,
                    q->weight_zero ? r->corrections : 0, 0);
  }
}

KERNEL void multiply_integers(const IntegerWindow *q, Share share) {
  EACH_ITEM (group, q->window.groups, share, own) {
    Window p = group_of(&q->window, group, 1, q->rounding ? 4 : 1);
    IntegerWindow one = *q;
    one.totals += group * panels_of(p.outputs) * PANEL * p.blocks;
    Area area = area_of(&p, own, pixels_of(&p), 1, ROWS);
    for (int first = area.pixels.first; first < area.pixels.last && area.channels.first < area.channels.last;
         first += q->rows) {
      Rows rows = copy_rows(q, &p, first, least(q->rows, area.pixels.last - first), share.scratch);
      multiply_block(&one, &p, &rows, area.channels, share.scratch + q->rows * (q->row_bytes + 16));
    }
  }
}
