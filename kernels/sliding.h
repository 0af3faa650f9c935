// Windows of floats in which each channel is on its own: depthwise convolution, and pools.
#pragma once

#include "windows.h"

typedef enum { DEPTHWISE, LARGEST, AVERAGE } Combination;

// `rows` pixels, `step` floats apart in the input, by `count` vectors of channels.
INLINE void combine(const Window *p, Combination how, const float *x, int step, const Tap *taps, int used, int place,
                    int channel, int rows, int count) {
  Vector sums[8];
  int places[4];
  UNROLLED_FOR (int i = 0; i < rows; i++) {
    places[i] = place + i * p->outputs;
    UNROLLED_FOR (int j = 0; j < count; j++) {
      sums[i * count + j] =
          how == DEPTHWISE ? load(p->bias + channel + 4 * j) : splat(how == LARGEST && used ? -INFINITY : 0);
    }
  }
  const float *weights = (const float *)p->weights + channel;
  x += channel;
  ROLLED_FOR (const Tap *tap = taps; tap < taps + used; tap++) {
    const float *cell = x + tap->input, *w = weights + tap->weight;
    UNROLLED_FOR (int j = 0; j < count; j++) {
      Vector weight = how == DEPTHWISE ? load(w + 4 * j) : splat(0);
      UNROLLED_FOR (int i = 0; i < rows; i++) {
        Vector value = load(cell + i * step + 4 * j), *sum = &sums[i * count + j];
        *sum = how == DEPTHWISE ? multiply_add(value, weight, *sum)
               : how == LARGEST ? at_least(*sum, value)
                                : *sum + value;
      }
    }
  }
  if (how == AVERAGE)
    UNROLLED_FOR (int i = 0; i < rows * count; i++) sums[i] /= (float)most(used, 1);
  finish(p, sums, rows, count, places, channel);
}

// A depthwise filter is [window height][window width][channels]. The scratch holds a tap for each of its cells.
INLINE void slide(const Window *p, Combination how, Share share) {
  Span pixels = span_of(share, pixels_of(p), p->out_height > 1 ? p->out_width : 4);
  Cursor at = cursor_at(p, pixels.first);
  Tap *taps = (Tap *)share.scratch;
  int reach = (p->window_width - 1) * p->dilation_x, step = p->stride_x * p->channels, used = 0, was_inside = 0;
  for (int pixel = pixels.first, done; pixel < pixels.last; pixel += done, move_on(p, &at, done)) {
    int is_inside = has_all_columns(p, &at), place = pixel * p->outputs;
    if (!(is_inside && was_inside && at.column)) used = find_taps(p, &at, taps);
    was_inside = is_inside;
    const float *x = (const float *)p->x + corner_of(p, &at);
    done = is_inside && at.left + 3 * p->stride_x + reach < p->width && pixel + 4 <= pixels.last ? 4 : 1;
    if (done == 4) {
      for (int c = 0; c < p->channels; c += 8) combine(p, how, x, step, taps, used, place, c, 4, 2);
    } else {
      int c = 0;
      for (; c + 16 < p->channels; c += 32) combine(p, how, x, step, taps, used, place, c, 1, 8);
      if (c < p->channels) combine(p, how, x, step, taps, used, place, c, 1, 4);
    }
  }
}

// Four pixels in a row, as far apart as the cells of a window, which share most of their cells. `cells` has `rows` rows
// of those, to be moved by `shift`.
INLINE void weigh_neighbours(const Window *p, int width, int stride, const float **cells, int rows, int shift,
                             const float *weights, int pixel) {
  int channels = p->channels, places[4];
  UNROLLED_FOR (int i = 0; i < 4; i++) places[i] = (pixel + i * p->dilation_x) * channels;
  for (int c = 0; c < channels; c += 8) {
    Vector sums[8];
    UNROLLED_FOR (int i = 0; i < 8; i++) sums[i] = load(p->bias + c + 4 * (i % 2));
    const float **cell = cells, *w = weights + c;
    ROLLED_FOR (int row = 0; row < rows; row++, cell += 3 * stride + width, w += width * channels) {
      UNROLLED_FOR (int j = 0; j < 2; j++) {
        Vector own[5];
        UNROLLED_FOR (int column = 0; column < 3 * stride + width; column++) {
          if (column < width) own[column] = load(w + column * channels + 4 * j);
          Vector value = load(cell[column] + shift + c + 4 * j);
          UNROLLED_FOR (int i = 0; i < 4; i++) {
            int tap = column - i * stride;
            if (0 <= tap && tap < width) sums[2 * i + j] = multiply_add(value, own[tap], sums[2 * i + j]);
          }
        }
      }
    }
    finish(p, sums, 4, 2, places, c);
  }
}

// The usual windows. The last four pixels of a row may overlap those before. The scratch points at their cells.
INLINE void slide_by_rows(const Window *p, int width, int stride, Share share) {
  const float **cells = (const float **)share.scratch;
  int reach = 3 * stride + width, gap = p->dilation_x, row_step = p->dilation_y * p->width * p->channels;
  Span lines = span_of(share, p->batch * p->out_height, 1);
  for (int line = lines.first; line < lines.last; line++) {
    Cursor at = cursor_at(p, line * p->out_width);
    int top = 0, rows = 0, found = -1;
    while (top < p->window_height && !has_row(p, &at, top)) top++;
    while (top + rows < p->window_height && has_row(p, &at, top + rows)) rows++;
    const float *x = (const float *)p->x + (at.image * p->height + at.top) * p->width * p->channels + top * row_step;
    for (int phase = 0; phase < gap; phase++)
      for (int next = phase; next < p->out_width; next += 4 * gap) {
        int column = next;
        while (column + 3 * gap >= p->out_width) column -= gap;
        int left = column * stride - p->left, is_inside = left >= 0 && left + (reach - 1) * gap < p->width;
        if (!is_inside || found < 0) {
          UNROLLED_FOR (int i = 0; i < reach; i++) {
            int is_there = (unsigned)(left + i * gap) < (unsigned)p->width, step = is_there * row_step;
            const float *cell = is_there ? x + (left + i * gap) * p->channels : (const float *)p->zeros;
            ROLLED_FOR (int row = 0; row < rows; row++, cell += step) cells[row * reach + i] = cell;
          }
          found = is_inside ? left : -1;
        }
        int shift = is_inside ? (left - found) * p->channels : 0;
        weigh_neighbours(p, width, stride, cells, rows, shift, (const float *)p->weights + top * width * p->channels,
                         line * p->out_width + column);
      }
  }
}

#define USUAL(X) X(3, 1) X(3, 2) X(5, 1) X(5, 2)
#define DEFINE(width, stride) \
  KERNEL void depthwise_##width##_##stride(const Window *p, Share share) { slide_by_rows(p, width, stride, share); }
USUAL(DEFINE)
#undef DEFINE

KERNEL void depthwise(const Window *p, Share share) {
#define CASE(width, stride) \
  if (p->window_width == width && p->stride_x == stride) return depthwise_##width##_##stride(p, share);
  if ((p->dilation_x == 1 || p->stride_x == 1) && p->out_width >= 4 * p->dilation_x) {
    USUAL(CASE)
  }
#undef CASE
  slide(p, DEPTHWISE, share);
}

KERNEL void max_pool(const Window *p, Share share) { slide(p, LARGEST, share); }
KERNEL void average_pool(const Window *p, Share share) { slide(p, AVERAGE, share); }
