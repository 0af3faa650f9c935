// Windows of floats in which each channel is on its own: depthwise convolution, and pools.
#pragma once

#include "windows.h"

typedef enum { DEPTHWISE, LARGEST, AVERAGE } Combination;
typedef struct {
  int input, weight;
} Tap;

// `rows` pixels, `step` floats apart in the input, by `count` vectors of channels.
INLINE void combine(const Window *p, Combination how, const float *x, int step, const Tap *taps, int used, int place,
                    int channel, int rows, int count) {
  Vector sums[8];
  int places[4];
  UNROLLED for (int i = 0; i < rows; i++) {
    places[i] = place + i * p->outputs;
    UNROLLED for (int j = 0; j < count; j++) {
      sums[i * count + j] = how == DEPTHWISE ? load(p->bias + channel + 4 * j) : splat(how == LARGEST && used ? -INFINITY : 0);
    }
  }
  const float *weights = (const float *)p->weights + channel;
  x += channel;
  ROLLED for (const Tap *tap = taps; tap < taps + used; tap++) {
    const float *cell = x + tap->input, *w = weights + tap->weight;
    UNROLLED for (int j = 0; j < count; j++) {
      Vector weight = how == DEPTHWISE ? load(w + 4 * j) : splat(0);
      UNROLLED for (int i = 0; i < rows; i++) {
        Vector value = load(cell + i * step + 4 * j), *sum = &sums[i * count + j];
        *sum = how == DEPTHWISE ? multiply_add(value, weight, *sum) : how == LARGEST ? at_least(*sum, value) : *sum + value;
      }
    }
  }
  if (how == AVERAGE) UNROLLED for (int i = 0; i < rows * count; i++) sums[i] /= (float)most(used, 1);
  finish(p, sums, rows, count, places, channel);
}

// The cells of the window that lie in the image.
INLINE int find_taps(const Window *p, const Cursor *at, Tap *taps) {
  int used = 0;
  for (int row = 0; row < p->window_height; row++) {
    for (int column = 0; has_row(p, at, row) && column < p->window_width; column++) {
      taps[used] = (Tap){tap_offset(p, row, column), (row * p->window_width + column) * p->channels};
      used += has_column(p, at, column);
    }
  }
  return used;
}

// A depthwise filter is [window height][window width][channels]. The room holds a tap for each of its cells.
INLINE void slide(const Window *p, Combination how, Share share) {
  Span pixels = span_of(share, pixels_of(p), p->out_height > 1 ? p->out_width : 4);
  Cursor at = cursor_at(p, pixels.first);
  Tap *taps = (Tap *)share.room;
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

KERNEL void depthwise(const Window *p, Share share) { slide(p, DEPTHWISE, share); }
KERNEL void max_pool(const Window *p, Share share) { slide(p, LARGEST, share); }
KERNEL void average_pool(const Window *p, Share share) { slide(p, AVERAGE, share); }
