// Convolutions and matrix products of floats.
//
// A product reads weights in panels of PANEL output channels, each [window height][window width][channels][PANEL].
// Weights in any other format are made such floats a few channels at a time, in the thread's scratch.
#pragma once

#include "movement.h"
#include "windows.h"

// With a value above this, a shortcut whose sums are larger than those of the direct method might overflow.
#define HUGE 0x1p64f

// The largest magnitude of `count` floats. It passes over NaNs.
INLINE float peak_of(const float *x, int count) {
  Vector peaks[4] = {0};
  int k = 0;
  ROLLED_FOR (; k + 16 <= count; k += 16)
    UNROLLED_FOR (int i = 0; i < 4; i++) peaks[i] = at_least(peaks[i], absolute(load(x + k + 4 * i)));
  ROLLED_FOR (; k < count; k += 4) peaks[0] = at_least(peaks[0], absolute(load_within(x + k, count - k, 0)));
  Vector peak = at_least(at_least(peaks[0], peaks[1]), at_least(peaks[2], peaks[3]));
  peak = at_least(peak, __builtin_shufflevector(peak, peak, 2, 3, 0, 1));
  return at_least(peak, splat(peak[1]))[0];
}

// One term of the sums of ROWS pixels, for a panel.
INLINE void add_term(Vector *sums, const float *w, const float *const *x) {
  Vector left = load(w), right = load(w + 4);
  UNROLLED_FOR (int i = 0; i < ROWS; i++) {
    Vector value = splat_at(x[i]);
    sums[2 * i] = multiply_add(value, left, sums[2 * i]);
    sums[2 * i + 1] = multiply_add(value, right, sums[2 * i + 1]);
  }
}

// The bias comes last: a large one would have every step of the sum rounded at its size.
INLINE void finish_panel(const Window *p, Vector *sums, const int *places, int channel) {
  UNROLLED_FOR (int i = 0; i < ROWS * 2; i++) sums[i] += load(p->bias + channel + 4 * (i & 1));
  finish(p, sums, ROWS, 2, places, channel);
}

// ROWS pixels, for the output channels from `first` to `last`. Each pixel reads `runs` runs of `length` floats.
KERNEL void multiply(const Window *p, const float *w, const float *(*starts)[ROWS], int runs, int length,
                     const int *places, int first, int last) {
  for (int channel = first; channel < last; channel += PANEL) {
    Vector sums[ROWS * 2];
    UNROLLED_FOR (int i = 0; i < ROWS * 2; i++) sums[i] = splat(0);
    for (int run = 0; run < runs; run++) {
      const float *x[ROWS];
      UNROLLED_FOR (int i = 0; i < ROWS; i++) x[i] = starts[run][i];
      const float *end = w + length * PANEL;
      ROLLED
      do {
        add_term(sums, w, x);
        UNROLLED_FOR (int i = 0; i < ROWS; i++) x[i]++;
      } while ((w += PANEL) != end);
    }
    finish_panel(p, sums, places, channel);
  }
}

// What ROWS pixels have at one place of their windows, and where a panel has its weights for that.
typedef struct {
  float values[ROWS];
  int offset;
} Listed;

// List the terms, but for those where every pixel has zero. It gives their end, and may write one more.
KERNEL const Listed *list_terms(Listed *term, const float *(*starts)[ROWS], int runs, int length) {
  for (int run = 0; run < runs; run++) {
    const float *x[ROWS];
    UNROLLED_FOR (int i = 0; i < ROWS; i++) x[i] = starts[run][i];
    ROLLED_FOR (int k = 0, offset = run * length * PANEL * 4; k < length; k += 4) {
      Vector rows[ROWS], columns[4];
      UNROLLED_FOR (int i = 0; i < ROWS; i++) rows[i] = load(x[i] + k);
      int zeros = wasm_i32x4_bitmask(((Lanes)rows[0] | (Lanes)rows[1] | (Lanes)rows[2] | (Lanes)rows[3]) == 0);
      if (__builtin_expect(length - k < 4, 0)) zeros |= 15 << (length - k);
      turn((float *)columns, 4, (const float *)rows, 4);
      UNROLLED_FOR (int j = 0; j < 4; j++, offset += PANEL * 4) {
        store(term->values, columns[j], 4), term->offset = offset;
        term += ~zeros >> j & 1;
      }
    }
  }
  return term;
}

// The same as `multiply`, from such a list. After a ReLU, neighbours have about a third of their zeros together.
KERNEL void multiply_terms(const Window *p, const float *w, const Listed *terms, const Listed *end, int depth,
                           const int *places, int first, int last) {
  for (int channel = first; channel < last; channel += PANEL, w += depth * PANEL) {
    Vector sums[ROWS * 2] = {0};
    ROLLED_FOR (const Listed *term = terms; term != end; term++) {
      const float *x[ROWS];
      UNROLLED_FOR (int i = 0; i < ROWS; i++) x[i] = term->values + i;
      add_term(sums, (const float *)((const char *)w + term->offset), x);
    }
    finish_panel(p, sums, places, channel);
  }
}

// The same as `multiply`, for too few outputs to fill a panel. Each has a row of weights.
KERNEL void multiply_thin(const Window *p, const float *w, const float *(*starts)[ROWS], int runs, int length,
                          const int *places, int first, int last) {
  Vector by_channel[4] = {0}, by_pixel[ROWS];
  for (int channel = first; channel < last; channel++) {
    Vector sums[ROWS] = {0};
    for (int run = 0; run < runs; run++) {
      int k = 0;
      ROLLED_FOR (; k + 4 <= length; k += 4)
        UNROLLED_FOR (int i = 0; i < ROWS; i++) sums[i] = multiply_add(load(starts[run][i] + k), load(w + k), sums[i]);
      if (k < length)
        UNROLLED_FOR (int i = 0; i < ROWS; i++)
          sums[i] += load_within(starts[run][i] + k, length - k, 0) * load_within(w + k, length - k, 0);
      w += length;
    }
    turn((float *)by_pixel, 4, (const float *)sums, 4);
    by_channel[channel] = by_pixel[0] + by_pixel[1] + (by_pixel[2] + by_pixel[3]) + p->bias[channel];
  }
  turn((float *)by_pixel, 4, (const float *)by_channel, 4);
  finish(p, by_pixel, ROWS, 1, places, 0);
}

// Point at what ROWS pixels read, with no copy: a whole row of the window is one run where it lies in the image.
INLINE int find_runs(const Window *p, const Cursor *at, const float *(*starts)[ROWS]) {
  int whole_rows = p->dilation_x == 1 && p->x_step == p->channels, runs = 0;
  const float *corners[ROWS];
  UNROLLED_FOR (int i = 0; i < ROWS; i++)
    whole_rows &= has_all_columns(p, at + i), corners[i] = (const float *)p->x + corner_of(p, at + i);
  for (int row = 0; row < p->window_height; row++) {
    for (int column = 0; column < (whole_rows ? 1 : p->window_width); column++, runs++) {
      UNROLLED_FOR (int i = 0; i < ROWS; i++) {
        int is_inside = has_row(p, at + i, row) && has_column(p, at + i, column);
        starts[runs][i] = is_inside ? corners[i] + tap_offset(p, row, column) : (const float *)p->zeros;
      }
    }
  }
  return runs;
}

// Some pixels, for the output channels from `first` to `last`, whose weights start at `w`.
KERNEL void convolve_pixels(const Window *p, const float *w, Span pixels, int first, int last,
                            const float *(*starts)[ROWS]) {
  int depth = taps_of(p) * p->channels, is_one_run = is_pointwise(p), runs = 1, length = depth, was_inside = 0;
  int reach = (ROWS - 1) * p->stride_x + (p->window_width - 1) * p->dilation_x;
  Cursor next = is_one_run ? (Cursor){0} : cursor_at(p, pixels.first), at[ROWS];
  for (int pixel = pixels.first; pixel < pixels.last; pixel += ROWS) {
    int places[ROWS];
    UNROLLED_FOR (int i = 0; i < ROWS; i++) {
      int own = least(pixel + i, pixels.last - 1);  // past the end, the last pixel is simply done again
      places[i] = own * p->y_step;
      if (is_one_run) starts[0][i] = (const float *)p->x + own * p->x_step;
    }
    if (!is_one_run) {
      int is_inside = pixel + ROWS <= pixels.last && next.column + ROWS <= p->out_width && next.left >= 0 &&
                      next.left + reach < p->width;
      if (is_inside && was_inside && next.column) {  // each start just moves on, unless it is above or below the image
        for (v128_t *own = (v128_t *)starts; own < (v128_t *)(starts + runs); own++) {
          *own = wasm_i32x4_add(*own, wasm_v128_andnot(wasm_i32x4_splat(4 * ROWS * p->stride_x * p->x_step),
                                                       wasm_i32x4_eq(*own, wasm_v128_load32_splat(&p->zeros))));
        }
        move_on(p, &next, ROWS);
      } else {
        UNROLLED_FOR (int i = 0; i < ROWS; i++) {
          at[i] = next;
          if (pixel + i + 1 < pixels.last) move_on(p, &next, 1);
        }
        runs = find_runs(p, at, starts), length = depth / runs;
      }
      was_inside = is_inside;
    }
    if (p->skips_zeros) {
      Listed *terms = (Listed *)(starts + taps_of(p));
      multiply_terms(p, w, terms, list_terms(terms, starts, runs, length), depth, places, first, last);
    } else {
      (p->format == FORMAT_ROWS ? multiply_thin : multiply)(p, w, starts, runs, length, places, first, last);
    }
  }
}

// How many rows of a panel `unpack` gives at once, and the bytes that those take.
INLINE int rows_in(Format format) { return format == FORMAT_NIBBLES ? 2 : 1; }
INLINE int bytes_in(Format format) { return format == FORMAT_FLOATS ? 32 : format == FORMAT_HALVES ? 16 : 8; }

// A panel's rows at `w` as floats, two vectors for each. A byte of nibbles has one row's weight, and above it the
// next row's.
INLINE void unpack(const char *w, Format format, Vector *rows) {
  if (format == FORMAT_FLOATS) {
    rows[0] = load((const float *)w), rows[1] = load((const float *)w + 4);
  } else if (format == FORMAT_HALVES) {
    UNROLLED_FOR (int i = 0; i < 2; i++) rows[i] = load_halves(w + 8 * i);
  } else {
    v128_t wide = wasm_i16x8_load8x8(w), low = wasm_i16x8_shr(wasm_i16x8_shl(wide, 12), 12);
    v128_t both[2] = {format == FORMAT_BYTES ? wide : low, wasm_i16x8_shr(wide, 4)};
    UNROLLED_FOR (int i = 0; i < rows_in(format); i++) {
      rows[2 * i] = (Vector)wasm_f32x4_convert_i32x4(wasm_i32x4_extend_low_i16x8(both[i]));
      rows[2 * i + 1] = (Vector)wasm_f32x4_convert_i32x4(wasm_i32x4_extend_high_i16x8(both[i]));
    }
  }
}

// For a single row, weights go straight from memory to the sums, `count` panels at a time, so that none waits.
INLINE void multiply_row(const Window *p, Format format, int pixel, int channel, int count) {
  int is_strided = format == FORMAT_STRIDED, is_scaled = format == FORMAT_BYTES || format == FORMAT_NIBBLES;
  format = is_strided ? FORMAT_FLOATS : format;
  int step = is_strided ? 4 * p->row_step : bytes_in(format), place = pixel * p->y_step;
  int apart = is_strided ? 4 * PANEL : p->channels / rows_in(format) * step, blocks = is_scaled ? p->blocks : 1;
  const char *w = p->weights + channel / PANEL * apart;
  const float *x = (const float *)p->x + pixel * p->x_step, *scales = p->scales + channel * blocks;
  Vector sums[8], own[8], rows[4];
  UNROLLED_FOR (int j = 0; j < 2 * count; j++) sums[j] = load(p->bias + channel + 4 * j);
  for (int block = 0; block < blocks; block++, scales += PANEL) {
    UNROLLED_FOR (int j = 0; j < 2 * count; j++) own[j] = splat(0);
    ROLLED_FOR (const float *end = x + p->channels / blocks; x < end; x += rows_in(format), w += step) {
      UNROLLED_FOR (int j = 0; j < count; j++) {
        unpack(w + j * apart, format, rows);
        UNROLLED_FOR (int i = 0; i < 2 * rows_in(format); i++)
          own[2 * j + i % 2] = multiply_add(splat_at(x + i / 2), rows[i], own[2 * j + i % 2]);
      }
    }
    UNROLLED_FOR (int j = 0; j < 2 * count; j++) {
      sums[j] += is_scaled ? own[j] * load(scales + j / 2 * blocks * PANEL + j % 2 * 4) : own[j];
    }
  }
  finish(p, sums, 1, 2 * count, &place, channel);
}

INLINE void multiply_rows(const Window *p, Format format, Area area) {
  int count = format == FORMAT_FLOATS || format == FORMAT_STRIDED ? 4 : 3;
  for (int pixel = area.pixels.first; pixel < area.pixels.last; pixel++) {
    int channel = area.channels.first;
    for (; channel + (count - 1) * PANEL < area.channels.last; channel += count * PANEL)
      multiply_row(p, format, pixel, channel, count);
    for (; channel < area.channels.last; channel += PANEL) multiply_row(p, format, pixel, channel, 1);
  }
}

// A row times the rows of a matrix that is to be taken as transposed, four of them at a time.
KERNEL void multiply_turned(const Window *p, Area area) {
  for (int pixel = area.pixels.first; pixel < area.pixels.last; pixel++) {
    const float *x = (const float *)p->x + pixel * p->x_step;
    for (int channel = area.channels.first, place = pixel * p->y_step; channel < area.channels.last; channel += 4) {
      const float *w[4];
      Vector sums[4] = {0};
      UNROLLED_FOR (int j = 0; j < 4; j++)
        w[j] = (const float *)p->weights + least(channel + j, p->outputs - 1) * p->column_step;
      int k = 0;
      for (; k + 4 <= p->channels; k += 4)
        UNROLLED_FOR (int j = 0; j < 4; j++) sums[j] = multiply_add(load(x + k), load(w[j] + k), sums[j]);
      for (int left = p->channels - k, j = 0; left && j < 4; j++)
        sums[j] += load_within(x + k, left, 0) * load_within(w[j] + k, left, 0);
      Vector turned[4];
      turn((float *)turned, 4, (const float *)sums, 4);
      turned[0] = turned[0] + turned[1] + (turned[2] + turned[3]) + load(p->bias + channel);
      finish(p, turned, 1, 1, &place, channel);
    }
  }
}

KERNEL void multiply_few(const Window *p, Area area) {
  switch (p->format) {
    case FORMAT_FLOATS: return multiply_rows(p, FORMAT_FLOATS, area);
    case FORMAT_HALVES: return multiply_rows(p, FORMAT_HALVES, area);
    case FORMAT_BYTES: return multiply_rows(p, FORMAT_BYTES, area);
    case FORMAT_NIBBLES: return multiply_rows(p, FORMAT_NIBBLES, area);
    default: return p->column_step == 1 ? multiply_rows(p, FORMAT_STRIDED, area) : multiply_turned(p, area);
  }
}

INLINE void widen(const Window *p, Format format, int first, int last, float *floats) {
  int depth = taps_of(p) * p->channels, block = depth / p->blocks;
  const char *w = p->weights + first / PANEL * (depth / rows_in(format)) * bytes_in(format);
  const float *scales = p->scales + first * p->blocks;
  for (int blocks = panels_of(last - first) * p->blocks; blocks--; scales += PANEL) {
    Vector rows[4], scale[2];
    if (format != FORMAT_HALVES) scale[0] = load(scales), scale[1] = load(scales + 4);
    for (int k = 0; k < block; k += rows_in(format), w += bytes_in(format)) {
      unpack(w, format, rows);
      UNROLLED_FOR (int i = 0; i < 2 * rows_in(format); i++, floats += 4)
        store(floats, format == FORMAT_HALVES ? rows[i] : rows[i] * scale[i % 2], 4);
    }
  }
}

// Weights that only a run knows, where one of their two steps is 1.
INLINE void pack(const Window *p, int first, int last, float *floats) {
  int depth = taps_of(p) * p->channels;
  for (int channel = first; channel < last; channel += PANEL, floats += depth * PANEL) {
    const float *w = (const float *)p->weights + channel * p->column_step;
    int count = least(PANEL, p->outputs - channel);
    if (p->column_step == 1) {
      for (int k = 0; k < depth; k++, w += p->row_step)
        store(floats + k * PANEL, load(w), 4), store(floats + k * PANEL + 4, load(w + 4), 4);
    } else if (count == PANEL && depth >= 4) {
      transpose(floats, PANEL, w, p->column_step, depth, PANEL);
    } else {
      for (int i = 0; i < depth * PANEL; i++)
        floats[i] = i % PANEL < count ? w[i % PANEL * p->column_step + i / PANEL] : 0;
    }
  }
}

KERNEL const float *panels(const Window *p, int first, int last, float *scratch) {
  switch (p->format) {
    case FORMAT_ROWS:
    case FORMAT_FLOATS: return (const float *)p->weights + first * taps_of(p) * p->channels;
    case FORMAT_HALVES: return widen(p, FORMAT_HALVES, first, last, scratch), scratch;
    case FORMAT_BYTES: return widen(p, FORMAT_BYTES, first, last, scratch), scratch;
    case FORMAT_NIBBLES: return widen(p, FORMAT_NIBBLES, first, last, scratch), scratch;
    case FORMAT_STRIDED: return pack(p, first, last, scratch), scratch;
  }
}

// `multiply_few` sums a row's products with integer weights first, and scales them afterwards.
INLINE int may_overflow_unscaled(const Window *p) {
  return (p->format == FORMAT_BYTES || p->format == FORMAT_NIBBLES) && peak_of((const float *)p->x, p->channels) > HUGE;
}

// The scratch holds a pointer for each cell of ROWS windows, then `at_once` channels of weights or the list of terms.
KERNEL void convolve_group(const Window *p, Share share) {
  Area area = area_of(p, share, pixels_of(p), 1, ROWS);
  if (area.pixels.first == area.pixels.last) return;
  if (pixels_of(p) == 1 && is_pointwise(p) && p->format != FORMAT_ROWS && !may_overflow_unscaled(p))
    return multiply_few(p, area);
  const float *(*starts)[ROWS] = (void *)share.scratch;
  for (int first = area.channels.first; first < area.channels.last; first += p->at_once) {
    int last = least(first + p->at_once, area.channels.last);
    convolve_pixels(p, panels(p, first, last, (float *)(starts + taps_of(p))), area.pixels, first, last, starts);
  }
}

// Threads take whole items of many, and else share each.
#define EACH_ITEM(item, count, share, own)                         \
  int is_many = (count) >= share.parts;                            \
  Share own = is_many ? all_of(share) : share;                     \
  Span items = span_of(is_many ? share : all_of(share), count, 1); \
  for (int item = items.first; item < items.last; item++)

KERNEL void convolve(const Window *p, Share share) {
  if (p->groups == 1) return convolve_group(p, share);
  EACH_ITEM (group, p->groups, share, own) {
    Window one = group_of(p, group, 4, 4);
    convolve_group(&one, own);
  }
}

KERNEL void multiply_matrices(const Products *p, Share share) {
  EACH_ITEM (item, p->length, share, own) {
    Window one = p->window;
    if (p->columns) one.outputs = *p->columns;
    if (p->terms) one.channels = *p->terms;
    int first = item * one.width * one.y_step;
    one.x = (const float *)one.x + p->offsets[2 * item], one.weights += 4 * p->offsets[2 * item + 1],
    one.y = (float *)one.y + first;
    if (one.finish.residual) one.finish.residual += first;
    convolve_group(&one, own);
  }
}
