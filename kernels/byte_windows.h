// Windows of bytes in which each channel is on its own: depthwise convolution, and pools. Sixteen channels go at once.
#pragma once

#include "windows.h"

// Points at each cell of a window, or at `zeros` for one outside the image, and gives how many are inside.
INLINE int find_cells(const Window *p, const Cursor *at, const char **cells) {
  const char *corner = (const char *)p->x + corner_of(p, at);
  int used = 0;
  for (int row = 0; row < p->window_height; row++) {
    for (int column = 0; column < p->window_width; column++) {
      int is_inside = has_row(p, at, row) && has_column(p, at, column);
      *cells++ = is_inside ? corner + tap_offset(p, row, column) : p->zeros;
      used += is_inside;
    }
  }
  *cells = p->zeros;  // the cells go in pairs
  return used;
}

// A sum's lanes have the channels 0 2 4 6, 1 3 5 7, 8 10 12 14 and 9 11 13 15, and so have the bias and the scales.
// For each pair of cells, the weights are four such vectors of int16 pairs.
INLINE void weigh(const IntegerWindow *q, const char **cells, int pairs, char *y, float share) {
  const Window *p = &q->window;
  const Bytewise output = q->output;
  v128_t flip = wasm_i8x16_splat(q->input.flip ^ 128), low = wasm_i16x8_splat(255);
  const char *w = p->weights;
  for (int c = 0; c < p->channels; c += 16) {
    v128_t sums[4];
    Vector scales[4];
    UNROLLED for (int j = 0; j < 4; j++) sums[j] = wasm_v128_load(p->bias + c + 4 * j);
    ROLLED for (int pair = 0; pair < pairs; pair++, w += p->row_step) {
      v128_t a = wasm_v128_load(cells[2 * pair] + c) ^ flip, b = wasm_v128_load(cells[2 * pair + 1] + c) ^ flip;
      v128_t both[2] = {wasm_i16x8_shuffle(a, b, 0, 8, 1, 9, 2, 10, 3, 11), wasm_i16x8_shuffle(a, b, 4, 12, 5, 13, 6, 14, 7, 15)};
      UNROLLED for (int j = 0; j < 4; j++) {
        v128_t values = j % 2 ? wasm_u16x8_shr(both[j / 2], 8) : both[j / 2] & low;
        sums[j] = wasm_i32x4_add(sums[j], wasm_i32x4_dot_i16x8(values, wasm_v128_load(w + 16 * j)));
      }
    }
    UNROLLED for (int j = 0; j < 4; j++) scales[j] = load(p->scales + c + 4 * j) * share;
    v128_t bytes = to_bytes(&output, sums, scales);
    store_bytes(y + c, wasm_i8x16_shuffle(bytes, bytes, 0, 4, 1, 5, 2, 6, 3, 7, 8, 12, 9, 13, 10, 14, 11, 15), p->channels - c);
  }
}

INLINE void pick_largest(const IntegerWindow *q, const char **cells, int taps, char *y) {
  v128_t flip = wasm_i8x16_splat(q->input.flip), high = wasm_i8x16_splat(q->output.high);
  for (int c = 0; c < q->window.channels; c += 16) {
    v128_t best = wasm_i8x16_splat(q->output.low);
    for (int tap = 0; tap < taps; tap++) best = wasm_i8x16_max(best, wasm_v128_load(cells[tap] + c) ^ flip);
    store_bytes(y + c, wasm_i8x16_min(best, high) ^ flip, q->window.channels - c);
  }
}

// The room holds a pointer for each cell, and one more.
#define EACH_WINDOW(q, share)                                              \
  const Window *p = &q->window;                                            \
  const char **cells = (const char **)share.room;                          \
  Span pixels = span_of(share, pixels_of(p), 1);                           \
  Cursor at = cursor_at(p, pixels.first);                                  \
  char *y = (char *)p->y + pixels.first * p->channels;                     \
  for (int pixel = pixels.first, used; pixel < pixels.last && (used = find_cells(p, &at, cells), 1); \
       pixel++, y += p->channels, move_on(p, &at, 1))

KERNEL void depthwise_bytes(const IntegerWindow *q, Share share) {
  EACH_WINDOW(q, share) (void)used, weigh(q, cells, (taps_of(p) + 1) / 2, y, 1);
}

// Its weights are one pair of ones.
KERNEL void average_bytes(const IntegerWindow *q, Share share) {
  EACH_WINDOW(q, share) weigh(q, cells, (taps_of(p) + 1) / 2, y, 1.f / most(used, 1));
}

// Its `zeros` are the lowest byte.
KERNEL void largest_bytes(const IntegerWindow *q, Share share) {
  EACH_WINDOW(q, share) (void)used, pick_largest(q, cells, taps_of(p), y);
}

#undef EACH_WINDOW
