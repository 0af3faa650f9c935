// Convolutions and matrix products of bytes, by integer dot products.
//
// The windows of a few pixels are first copied into rows, in the form that this processor's dot product takes. The
// weights are panels of PANEL output channels, in which each channel has LANE neighbours together.
#pragma once

#include "convolution.h"

// Plain SIMD multiplies 16 bits, exactly. The relaxed dot product promises only 7 bits of its second operand, and
// a processor takes all 8 as unsigned, or as signed, or is of no use since it saturates.
typedef enum { DOT_PLAIN, DOT_UNSIGNED, DOT_SIGNED } Dot;
static Dot dot;

INLINE v128_t relaxed_dot(v128_t weights, v128_t values, v128_t sums) {
#ifdef __wasm_relaxed_simd__
  return wasm_i32x4_relaxed_dot_i8x16_i7x16_add(weights, values, sums);
#else
  return sums;
#endif
}

INLINE int gives(int weight, int value) {
  volatile signed char bytes[2] = {weight, value};  // the compiler mustn't work it out
  v128_t sums = relaxed_dot(wasm_i8x16_splat(bytes[0]), wasm_i8x16_splat(bytes[1]), wasm_i32x4_splat(0));
  return wasm_i32x4_extract_lane(sums, 0) == LANE * weight * value;
}

EXPORTED("probe") Dot probe(void) {
  return dot = gives(-128, 255) && gives(127, 255) ? DOT_UNSIGNED : gives(-128, -128) && gives(127, -128) ? DOT_SIGNED : DOT_PLAIN;
}

// Adds `steps` lanes of `rows` rows times `count` panels. In a plain row, a lane is its even values and then its odd.
// The even weights are the upper bytes of what starts one byte early.
INLINE void accumulate(int is_relaxed, v128_t *sums, int rows, int count, const char *x, int x_apart, const char *w, int w_apart, int steps) {
  const char *end = w + steps * PANEL * LANE;
  ROLLED do {
    UNROLLED for (int half = 0; half < (is_relaxed ? 1 : 2); half++, x += 4) {
      UNROLLED for (int j = 0; j < count; j++) {
        v128_t weights[2];
        UNROLLED for (int n = 0; n < 2; n++) {
          weights[n] = wasm_v128_load(w + j * w_apart + 16 * n - (!is_relaxed && !half));
          if (!is_relaxed) weights[n] = wasm_i16x8_shr(weights[n], 8);
        }
        UNROLLED for (int i = 0; i < rows; i++) {
          v128_t values = wasm_v128_load32_splat(x + i * x_apart), *pair = sums + 2 * (i * count + j);
          UNROLLED for (int n = 0; n < 2; n++) {
            pair[n] = is_relaxed ? relaxed_dot(weights[n], values, pair[n]) : wasm_i32x4_add(pair[n], wasm_i32x4_dot_i16x8(weights[n], values));
          }
        }
      }
    }
  } while ((w += PANEL * LANE) != end);
}

// A block of rows in the room.
typedef struct {
  const char *x;
  int apart, first, count;
  const int *corrections;  // for each row, what the weights' zero point adds to each of its sums
  const float *rounding;   // for each row, its scale and its zero point
} Rows;

// It may write up to 15 bytes too many.
INLINE void copy_flipped(char *y, const char *x, int count, v128_t flip) {
  int i = 0;
  do wasm_v128_store(y + i, wasm_v128_load(x + i) ^ flip); while ((i += 16) < count);
}

INLINE void fill(char *y, v128_t bytes, int count) {
  for (int i = 0; i < count; i += 16) wasm_v128_store(y + i, bytes);
}

INLINE void copy_window(const Window *p, const Cursor *at, char *y, v128_t flip, v128_t padding) {
  const char *corner = (const char *)p->x + corner_of(p, at);
  int is_whole = p->dilation_x == 1 && p->x_step == p->channels && has_all_columns(p, at);
  int runs = is_whole ? 1 : p->window_width, length = is_whole ? p->window_width * p->channels : p->channels;
  for (int row = 0; row < p->window_height; row++) {
    for (int column = 0; column < runs; column++, y += length) {
      if (has_row(p, at, row) && has_column(p, at, column)) copy_flipped(y, corner + tap_offset(p, row, column), length, flip);
      else fill(y, padding, length);
    }
  }
}

// The room holds `rows` rows of up to `row_bytes`, and then a correction, a scale and a zero point for each.
KERNEL Rows copy_rows(const IntegerWindow *q, const Window *p, int first, int count, char *room) {
  int depth = taps_of(p) * p->channels, is_one_run = is_pointwise(p), *corrections = (int *)(room + q->rows * q->row_bytes);
  int per_item = q->rounding ? pixels_of(p) / q->items : 1, shift = dot == DOT_SIGNED ? 0 : 128;
  int apart = dot == DOT_PLAIN ? q->row_bytes : q->row_bytes / 2;
  float *rounding = (float *)(corrections + q->rows);
  v128_t flip = wasm_i8x16_splat(q->input.flip ^ shift);
  Cursor at = cursor_at(p, first);
  for (int i = 0; i < (count == 1 ? 1 : (count + ROWS - 1) & -ROWS); i++) {
    int pixel = first + least(i, count - 1), zero = q->input.zero;  // past the end, the last pixel is simply done again
    char *row = room + i * apart;
    if (q->rounding) {
      const float *own = q->rounding + 2 * (pixel / per_item);
      zero = own[1], rounding[2 * i] = own[0], rounding[2 * i + 1] = -(zero + shift);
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
        v128_t bytes = wasm_v128_load(row + k), pairs = shift ? wasm_u16x8_extadd_pairwise_u8x16(bytes) : wasm_i16x8_extadd_pairwise_i8x16(bytes);
        total = wasm_i32x4_add(total, wasm_i32x4_extadd_pairwise_i16x8(pairs));
      }
      corrections[i] = -q->weight_zero * (((Lanes)total)[0] + ((Lanes)total)[1] + ((Lanes)total)[2] + ((Lanes)total)[3]);
    }
    for (int k = (depth - 1) & -8; dot == DOT_PLAIN && k >= 0; k -= 8) {
      v128_t wide = wasm_u16x8_load8x8(row + k);
      wasm_v128_store(row + 2 * k, wasm_i16x8_shuffle(wide, wide, 0, 2, 1, 3, 4, 6, 5, 7));
    }
  }
  return (Rows){room, apart, first, count, corrections, rounding};
}

// `rows` rows from number `row` on, times `count` panels from `channel` on, as bytes. The bias is integers, and
// makes up for the zero point of unsigned values.
INLINE void tile_of_bytes(int is_relaxed, const IntegerWindow *q, const Window *p, const Rows *r, const char *w, int steps, int row,
                          int rows, int channel, int count) {
  v128_t sums[8];
  UNROLLED for (int i = 0; i < rows * count * 2; i++) sums[i] = wasm_v128_load(p->bias + channel + 4 * (i % (2 * count)));
  if (is_relaxed && dot == DOT_SIGNED) UNROLLED for (int i = 0; i < rows * count * 2; i++) {
    sums[i] = wasm_i32x4_add(sums[i], wasm_i32x4_shl(wasm_v128_load(q->totals + channel + 4 * (i % (2 * count))), 7));
  }
  if (q->weight_zero) UNROLLED for (int i = 0; i < rows * count * 2; i++) {
    sums[i] = wasm_i32x4_add(sums[i], wasm_v128_load32_splat(r->corrections + row + i / (2 * count)));
  }
  accumulate(is_relaxed, sums, rows, count, r->x + row * r->apart, r->apart, w, steps * PANEL * LANE, steps);
  char *y = (char *)p->y + (r->first + row) * p->y_step + channel;
  int left = p->outputs - channel;
  UNROLLED for (int half = 0; half < (rows * count + 1) / 2; half++) {
    Vector scales[4];
    v128_t own[4];
    UNROLLED for (int i = 0; i < 4; i++) {
      own[i] = sums[(4 * half + i) % (2 * rows * count)], scales[i] = load(p->scales + channel + 4 * ((4 * half + i) % (2 * count)));
    }
    v128_t bytes = to_bytes(&q->output, own, scales);
    if (rows == 1) {
      store_bytes(y + 16 * half, bytes, least(left, PANEL * count) - 16 * half);
    } else if (left >= PANEL && row + ROWS <= r->count) {
      wasm_v128_store64_lane(y + 2 * half * p->y_step, bytes, 0), wasm_v128_store64_lane(y + (2 * half + 1) * p->y_step, bytes, 1);
    } else {
      if (row + 2 * half < r->count) store_bytes(y + 2 * half * p->y_step, bytes, least(left, PANEL));
      if (row + 2 * half + 1 < r->count) store_bytes(y + (2 * half + 1) * p->y_step, wasm_i64x2_shuffle(bytes, bytes, 1, 1), least(left, PANEL));
    }
  }
}

// The same as floats, for rows that were rounded as the run went. `totals` has each channel's sum of real weights.
INLINE void tile_of_floats(int is_relaxed, const IntegerWindow *q, const Window *p, const Rows *r, const char *w, int steps, int row,
                           int rows, int channel, int count) {
  int step = PANEL * LANE, blocks = p->blocks, own = blocks == 1 ? steps : steps / blocks, places[ROWS];
  const float *scales = p->scales + channel * blocks;
  Vector sums[8];
#define EACH UNROLLED for (int i = 0; i < rows; i++) UNROLLED for (int j = 0; j < 2 * count; j++)
#define SUM sums[2 * count * i + j]
  EACH SUM = splat_at(r->rounding + 2 * (row + i) + 1) * load(q->totals + channel + 4 * j);
  for (int block = 0; block < blocks; block++, scales += PANEL) {
    v128_t whole[8] = {0};
    accumulate(is_relaxed, whole, rows, count, r->x + row * r->apart + (is_relaxed ? 4 : 8) * block * own, r->apart, w + block * own * step, steps * step, own);
    EACH SUM = multiply_add((Vector)wasm_f32x4_convert_i32x4(whole[2 * count * i + j]), load(scales + j / 2 * blocks * PANEL + j % 2 * 4), SUM);
  }
  EACH SUM = multiply_add(SUM, splat_at(r->rounding + 2 * (row + i)), load(p->bias + channel + 4 * j));
#undef SUM
#undef EACH
  UNROLLED for (int i = 0; i < rows; i++) places[i] = (r->first + least(row + i, r->count - 1)) * p->y_step;
  finish(p, sums, rows, 2 * count, places, channel);
}

// The weights of `count` panels. Nibbles become bytes 16 times their size: each 16 bytes hold 16 such in their upper
// halves, and the next 16 in their lower ones.
INLINE const char *bytes_of(const Window *p, int channel, int count, int panel_bytes, char *room) {
  if (p->format == FORMAT_BYTES) return p->weights + channel / PANEL * panel_bytes;
  const char *w = p->weights + channel / PANEL * (panel_bytes / 2);
  for (int i = 0; i < count * panel_bytes; i += 32, w += 16) {
    v128_t both = wasm_v128_load(w), upper = wasm_u8x16_splat(0xF0);
    wasm_v128_store(room + i, both & upper), wasm_v128_store(room + i + 16, wasm_i32x4_shl(both, 4) & upper);
  }
  return room;
}

INLINE void multiply_block(int is_relaxed, int is_float, int is_one_row, const IntegerWindow *q, const Window *p, const Rows *given, Span channels, char *room) {
  const Rows r = *given;
  int steps = (taps_of(p) * p->channels + LANE - 1) / LANE, panel_bytes = steps * PANEL * LANE, channel = channels.first;
#define TILE(...) (is_float ? tile_of_floats : tile_of_bytes)(is_relaxed, q, p, &r, w, steps, __VA_ARGS__)
  for (; is_one_row && channel + 3 * PANEL < channels.last; channel += 4 * PANEL) {
    const char *w = bytes_of(p, channel, 4, panel_bytes, room);
    TILE(0, 1, channel, 4);
  }
  for (; channel < channels.last; channel += PANEL) {
    const char *w = bytes_of(p, channel, 1, panel_bytes, room);
    if (is_one_row) TILE(0, 1, channel, 1);
    else for (int row = 0; row < r.count; row += ROWS) TILE(row, ROWS, channel, 1);
  }
#undef TILE
}

// Each form is a function of its own, so that the engine gives each all the registers.
typedef void Block(const IntegerWindow *, const Window *, const Rows *, Span, char *);
#define BLOCK_OF(is_relaxed, is_float, is_one_row) block_##is_relaxed##_##is_float##_##is_one_row
#define DEFINE(is_relaxed, is_float, is_one_row)                                                                                      \
  KERNEL void BLOCK_OF(is_relaxed, is_float, is_one_row)(const IntegerWindow *q, const Window *p, const Rows *r, Span channels, char *room) { \
    multiply_block(is_relaxed, is_float, is_one_row, q, p, r, channels, room);                                                  \
  }
#define FORMS(X, is_relaxed) X(is_relaxed, 0, 0) X(is_relaxed, 0, 1) X(is_relaxed, 1, 0) X(is_relaxed, 1, 1)
#define LIST(...) BLOCK_OF(__VA_ARGS__),
FORMS(DEFINE, 0)
#ifdef __wasm_relaxed_simd__
FORMS(DEFINE, 1)
static Block *const BLOCKS[] = {FORMS(LIST, 0) FORMS(LIST, 1)};
#else
static Block *const BLOCKS[] = {FORMS(LIST, 0)};
#endif
#undef LIST
#undef FORMS
#undef DEFINE
#undef BLOCK_OF

KERNEL void multiply_integers(const IntegerWindow *q, Share share) {
  Block *const *forms = BLOCKS + 4 * (dot != DOT_PLAIN) + 2 * (q->rounding != 0);
  EACH_ITEM(group, q->window.groups, share, own) {
    Window p = group_of(&q->window, group, 1, q->rounding ? 4 : 1);
    IntegerWindow one = *q;
    one.totals += group * panels_of(p.outputs) * PANEL;
    Area area = area_of(&p, own, pixels_of(&p), 1);
    for (int first = area.pixels.first; first < area.pixels.last && area.channels.first < area.channels.last; first += q->rows) {
      Rows rows = copy_rows(q, &p, first, least(q->rows, area.pixels.last - first), share.room);
      forms[rows.count == 1](&one, &p, &rows, area.channels, share.room + q->rows * (q->row_bytes + 16));
    }
  }
}
