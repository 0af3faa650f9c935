// Windows of bytes in which each channel is on its own: depthwise convolution, and pools. Sixteen channels go at once.
#pragma once

#include "dots.h"
#include "windows.h"

// The input that a row of the output reads lies in the scratch as [quad][column][channel][LANE]: each quad is LANE of
// the window's rows. What is outside the image or the window is the zero point.
typedef struct {
  int quads, columns, column_bytes;
} Strip;

INLINE Strip strip_of(const Window *p) {
  int columns = (p->out_width - 1) * p->stride_x + (p->window_width - 1) * p->dilation_x + 1;
  return (Strip){(p->window_height + LANE - 1) / LANE, columns, LANE * ((p->channels + 15) & -16)};
}

KERNEL void interleave(const IntegerWindow *q, const Cursor *at, char *scratch) {
  const Window *p = &q->window;
  Strip strip = strip_of(p);
  v128_t flip = wasm_i8x16_splat(q->input.flip ^ dot_shift()), zero = wasm_i8x16_splat(q->input.zero + dot_shift());
  int channels = p->channels, left = p->left, width = p->width;
  for (int quad = 0; quad < strip.quads; quad++) {
    const char *rows[LANE];
    int steps[LANE];
    UNROLLED_FOR (int i = 0; i < LANE; i++) {
      int row = LANE * quad + i, is_inside = row < p->window_height && has_row(p, at, row);
      rows[i] = is_inside ? (const char *)p->x + corner_of(p, at) + tap_offset(p, row, 0) : p->zeros;
      steps[i] = is_inside ? channels : 0;
    }
    for (int column = 0; column < strip.columns; column++) {
      if ((unsigned)(column - left) >= (unsigned)width) {
        ROLLED_FOR (const char *end = scratch + strip.column_bytes; scratch < end; scratch += 16)
          wasm_v128_store(scratch, zero);
      } else {
        ROLLED_FOR (int c = 0; c < channels; c += 16, scratch += 64) {
          v128_t x[LANE], pairs[4];
          UNROLLED_FOR (int i = 0; i < LANE; i++) x[i] = wasm_v128_load(rows[i] + c) ^ flip;
          UNROLLED_FOR (int i = 0; i < LANE; i += 2) {
            pairs[i] = wasm_i8x16_shuffle(x[i], x[i + 1], 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            pairs[i + 1] =
                wasm_i8x16_shuffle(x[i], x[i + 1], 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
          }
          UNROLLED_FOR (int i = 0; i < 2; i++) {
            wasm_v128_store(scratch + 32 * i, wasm_i16x8_shuffle(pairs[i], pairs[i + 2], 0, 8, 1, 9, 2, 10, 3, 11));
            wasm_v128_store(scratch + 32 * i + 16,
                            wasm_i16x8_shuffle(pairs[i], pairs[i + 2], 4, 12, 5, 13, 6, 14, 7, 15));
          }
        }
      }
      UNROLLED_FOR (int i = 0; i < LANE; i++) rows[i] += steps[i];
    }
  }
}

// The sums of `count` pixels, `apart` bytes from each other, for sixteen channels. Each of `offsets` has its weights.
INLINE void weigh(int is_relaxed, v128_t *out, const char *x, int apart, int count, const int *offsets, const int *end,
                  const char *weights) {
  for (; count > 0; count -= 2, x += 2 * apart, out += 8) {
    v128_t sums[8] = {0};
    const char *w = weights, *other = count > 1 ? x + apart : x;
    const int *offset = offsets;
    ROLLED
    do {
      const char *cells[2] = {x + *offset, other + *offset};
      UNROLLED_FOR (int j = 0; j < 4; j++) {
        v128_t own = is_relaxed ? wasm_v128_load(w + 16 * j) : half_of(w + 16 * j, 0),
               odd = is_relaxed ? own : half_of(w + 16 * j, 1);
        UNROLLED_FOR (int i = 0; i < 2; i++) {
          v128_t values = wasm_v128_load(cells[i] + 16 * j), *sum = sums + 4 * i + j;
          *sum = is_relaxed ? relaxed_dot(own, values, *sum)
                            : plain_dot(odd, wasm_u16x8_shr(values, 8),
                                        plain_dot(own, values & (v128_t)BITS(0x00FF00FF), *sum));
        }
      }
      w += 64;
    } while (++offset != end);
    UNROLLED_FOR (int i = 0; i < 8; i++) out[i] = sums[i];
  }
}

#define WEIGH(name, is_relaxed)                                                                          \
  KERNEL void name(v128_t *out, const char *x, int apart, int count, const int *offsets, const int *end, \
                   const char *weights) {                                                                \
    weigh(is_relaxed, out, x, apart, count, offsets, end, weights);                                      \
  }
WEIGH(weigh_plainly, 0)
WEIGH(weigh_relaxed, 1)
#undef WEIGH

INLINE int cells_inside(const Window *p, const Cursor *at) {
  int rows = 0, columns = 0;
  for (int row = 0; row < p->window_height; row++) rows += has_row(p, at, row);
  for (int column = 0; column < p->window_width; column++) columns += has_column(p, at, column);
  return rows * columns;
}

// The scratch holds an offset for each 64 bytes of a channel's weights, then a row's sums, its shares, and its strip.
// Weights that int8 doesn't hold are the sum of several `blocks`. An average has one set for all the channels.
INLINE void weigh_rows(const IntegerWindow *q, Share share, int is_average) {
  const Window *p = &q->window;
  Strip strip = strip_of(p);
  int steps = p->blocks * strip.quads * p->window_width, *offsets = (int *)share.scratch, width = p->out_width;
  v128_t *sums = (v128_t *)(offsets + ((steps + 15) & -16));
  float *shares = (float *)(sums + 4 * (width + 1));
  char *scratch = (char *)(shares + ((width + 15) & -16));
  for (int i = 0; i < steps; i++) {
    offsets[i] =
        (i / p->window_width % strip.quads * strip.columns + i % p->window_width * p->dilation_x) * strip.column_bytes;
  }
  Span rows = span_of(share, p->batch * p->out_height, 1);
  for (int row = rows.first; row < rows.last; row++) {
    Cursor at = cursor_at(p, row * width);
    interleave(q, &at, scratch);
    for (int i = 0; is_average && i < width; i++, move_on(p, &at, 1)) shares[i] = 1.f / most(cells_inside(p, &at), 1);
    for (int c = 0; c < p->channels; c += 16) {
      BY_DOT(weigh)(sums, scratch + LANE * c, p->stride_x * strip.column_bytes, width, offsets, offsets + steps,
                    p->weights + (is_average ? 0 : LANE * c * steps));
      sums_to_bytes(q, p, c, sums, width, (char *)p->y + row * width * p->channels, 0, is_average ? shares : 0);
    }
  }
}

KERNEL void depthwise_bytes(const IntegerWindow *q, Share share) { weigh_rows(q, share, 0); }
KERNEL void average_bytes(const IntegerWindow *q, Share share) { weigh_rows(q, share, 1); }

// The average of each whole image, from sums of its bytes made unsigned. Sixteen bits hold those of 256 pixels.
KERNEL void average_image_bytes(const IntegerWindow *q, Share share) {
  const Window *p = &q->window;
  int pixels = p->height * p->width, step = p->channels, slices = (step + 15) / 16;
  v128_t flip = wasm_i8x16_splat(q->input.flip ^ 128), low_bytes = wasm_i16x8_splat(255);
  float factor = 1.f / pixels;
  Span span = span_of(share, p->batch * slices, 1);
  for (int i = span.first; i < span.last; i++) {
    int image = i / slices, channel = i % slices * 16;
    const char *x = (const char *)p->x + image * pixels * step + channel;
    v128_t sums[4] = {0};
    for (int left = pixels; left > 0; left -= 256) {
      v128_t even = {0}, odd = {0};
      ROLLED_FOR (const char *end = x + least(left, 256) * step; x != end; x += step) {
        v128_t bytes = wasm_v128_load(x) ^ flip;
        even = wasm_i16x8_add(even, bytes & low_bytes), odd = wasm_i16x8_add(odd, wasm_u16x8_shr(bytes, 8));
      }
      v128_t halves[2] = {wasm_i16x8_shuffle(even, odd, 0, 8, 1, 9, 2, 10, 3, 11),
                          wasm_i16x8_shuffle(even, odd, 4, 12, 5, 13, 6, 14, 7, 15)};
      UNROLLED_FOR (int j = 0; j < 2; j++) {
        sums[2 * j] += wasm_u32x4_extend_low_u16x8(halves[j]),
            sums[2 * j + 1] += wasm_u32x4_extend_high_u16x8(halves[j]);
      }
    }
    sums_to_bytes(q, p, channel, sums, 1, (char *)p->y + image * step, 0, &factor);
  }
}

// No window is empty. The scratch holds a tap for each cell.
KERNEL void largest_bytes(const IntegerWindow *q, Share share) {
  const Window *p = &q->window;
  v128_t flip = wasm_i8x16_splat(q->input.flip), low = wasm_i8x16_splat(q->output.low),
         high = wasm_i8x16_splat(q->output.high);
  Span pixels = span_of(share, pixels_of(p), 1);
  Cursor at = cursor_at(p, pixels.first);
  Tap *taps = (Tap *)share.scratch;
  for (int pixel = pixels.first, used = 0, was_inside = 0; pixel < pixels.last; pixel++, move_on(p, &at, 1)) {
    int is_inside = has_all_columns(p, &at);
    if (!(is_inside && was_inside && at.column)) used = find_taps(p, &at, taps);
    was_inside = is_inside;
    const char *x = (const char *)p->x + corner_of(p, &at);
    for (int c = 0; c < p->channels; c += 32) {
      v128_t best[2] = {low, low};
      for (int tap = 0; tap < used; tap++) {
        UNROLLED_FOR (int j = 0; j < 2; j++)
          best[j] = wasm_i8x16_max(best[j], wasm_v128_load(x + taps[tap].input + c + 16 * j) ^ flip);
      }
      UNROLLED_FOR (int j = 0; j < 2; j++) {
        store_bytes((char *)p->y + pixel * p->channels + c + 16 * j, wasm_i8x16_min(best[j], high) ^ flip,
                    p->channels - c - 16 * j);
      }
    }
  }
}
