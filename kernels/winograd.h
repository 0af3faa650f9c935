// A 3 by 3 convolution by Winograd's F(2 by 2, 3 by 3): 16 products for a tile of 2 by 2 pixels, in the place of 36.
// The weights are 16 matrices of panels, made ahead of time, and then five more with the taps that those don't keep.
//
// The transforms add and subtract neighbouring pixels, and rely on much of that cancelling again. It doesn't where a
// tile has an extreme value, such as a raster's mark for no data, so such a tile is convolved directly.
#pragma once

#include "convolution.h"

enum { POINTS = 16, TAPS = 9, MOST_TILES = 32 };

// A value is extreme if it is this many times 1, and this many times all the channels of some pixel in its tile. So an
// ordinary tile loses about 8 bits at worst, and only in outputs that give its largest values no weight.
// A value above HUGE is extreme among any neighbours. A NaN isn't: it reaches the same outputs by either method.
#define EXTREME_RATIO 256.f

// The corner of a tile's output, as a cursor. Tiles go row by row.
INLINE Cursor tile_at(const Window *p, int tile) {
  int across = (p->out_width + 1) / 2, down = (p->out_height + 1) / 2, line = tile / across, image = line / down;
  int row = 2 * (line - image * down), column = 2 * (tile - line * across);
  return (Cursor){image, row, column, row - p->top, column - p->left};
}

KERNEL int is_extreme(const Window *p, int tile) {
  Cursor at = tile_at(p, tile);
  float highest = 0, lowest = INFINITY;
  for (int i = 0; i < POINTS; i++) {
    if (!has_row(p, &at, i / 4) || !has_column(p, &at, i % 4)) continue;
    float peak = peak_of((const float *)p->x + corner_of(p, &at) + tap_offset(p, i / 4, i % 4), p->channels);
    if (peak > highest) highest = peak;
    if (peak < lowest) lowest = peak;
  }
  return highest > HUGE || (highest > EXTREME_RATIO && highest > EXTREME_RATIO * lowest);
}

// A pass over the input's rows, counted through the whole batch, that keeps just ahead of the tiles. It reads each
// value once, and spares tiles the closer look of `is_extreme` unless one of their rows has a large value.
typedef struct {
  int next_row, last_large_row;
} Scan;

// A row of a tile's input, or the nearest one in the image.
INLINE int input_row(const Window *p, int tile, int row) {
  Cursor at = tile_at(p, tile);
  return at.image * p->height + least(most(at.top + row, 0), p->height - 1);
}

KERNEL int may_have_extremes(const Window *p, Scan *scan, int first_tile, int last_tile) {
  int first = input_row(p, first_tile, 0), last = input_row(p, last_tile, 3), length = p->width * p->channels;
  for (scan->next_row = most(scan->next_row, first); scan->next_row <= last; scan->next_row++) {
    if (peak_of((const float *)p->x + scan->next_row * length, length) > EXTREME_RATIO)
      scan->last_large_row = scan->next_row;
  }
  return scan->last_large_row >= first;
}

// One of the matrices of weights, from an output channel on.
INLINE const float *matrix_at(const Window *p, int matrix, int channel) {
  return (const float *)p->weights + (matrix * panels_of(p->outputs) * PANEL + channel) * p->channels;
}

// A tile's four pixels are the ROWS of a product. The filter is put together in `scratch`, a panel at a time.
KERNEL void convolve_tiles_directly(const Window *p, const int *tiles, int count, Span channels, float *scratch) {
  static const char matrix_of_tap[TAPS] = {0, 16, 3, 17, 18, 19, 12, 20, 15};
  int length = p->channels * PANEL;
  for (int channel = channels.first; channel < channels.last; channel += PANEL) {
    for (int tap = 0; tap < TAPS; tap++)
      __builtin_memcpy(scratch + tap * length, matrix_at(p, matrix_of_tap[tap], channel), 4 * length);
    for (int n = 0; n < count; n++) {
      Cursor corner = tile_at(p, tiles[n]), at[ROWS];
      int places[ROWS];
      const float *starts[TAPS][ROWS];
      ROLLED_FOR (int i = 0; i < ROWS; i++) {  // past an edge, the last pixel is simply done again
        int row = least(corner.row + i / 2, p->out_height - 1), column = least(corner.column + i % 2, p->out_width - 1);
        at[i] = (Cursor){corner.image, row, column, row - p->top, column - p->left};
        places[i] = ((corner.image * p->out_height + row) * p->out_width + column) * p->y_step;
      }
      int runs = find_runs(p, at, starts);
      multiply(p, scratch, starts, runs, TAPS * p->channels / runs, places, channel, channel + PANEL);
    }
  }
}

INLINE void spread(Vector *d, int step) {
  Vector a = d[0], b = d[step], c = d[2 * step], e = d[3 * step];
  d[0] = a - c, d[step] = b + c, d[2 * step] = c - b, d[3 * step] = b - e;
}

// A tile's 4 by 4 input pixels as 16 points, `apart` floats from each other.
KERNEL void transform_input(const Window *p, int tile, float *points, int apart) {
  Cursor at = tile_at(p, tile);
  const float *cells[POINTS], *corner = (const float *)p->x + corner_of(p, &at);
  for (int i = 0; i < POINTS; i++) {
    cells[i] = has_row(p, &at, i / 4) && has_column(p, &at, i % 4) ? corner + tap_offset(p, i / 4, i % 4)
                                                                   : (const float *)p->zeros;
  }
  for (int c = 0; c < p->channels; c += 4) {
    Vector d[POINTS];
    UNROLLED_FOR (int i = 0; i < POINTS; i++) d[i] = load(cells[i] + c);
    UNROLLED_FOR (int i = 0; i < 4; i++) spread(d + i, 4);
    UNROLLED_FOR (int i = 0; i < 4; i++) spread(d + 4 * i, 1);
    UNROLLED_FOR (int i = 0; i < POINTS; i++) store(points + i * apart + c, d[i], 4);
  }
}

KERNEL void transform_output(const Window *p, int tile, const float *points, int apart, int first, int last) {
  Cursor at = tile_at(p, tile);
  int corner = (at.image * p->out_height + at.row) * p->out_width + at.column;
  int has_right = at.column + 1 < p->out_width, has_lower = at.row + 1 < p->out_height;
  for (int channel = first; channel < last; channel += 4, points += 4) {
    Vector upper[4], lower[4], bias = load(p->bias + channel);
    UNROLLED_FOR (int j = 0; j < 4; j++) {
      Vector b = load(points + (4 + j) * apart), c = load(points + (8 + j) * apart);
      upper[j] = load(points + j * apart) + b + c, lower[j] = b - c - load(points + (12 + j) * apart);
    }
    for (int row = 0; row <= has_lower; row++) {
      const Vector *m = row ? lower : upper;
      Vector left = m[0] + m[1] + m[2] + bias, pair[2] = {left, has_right ? m[1] - m[2] - m[3] + bias : left};
      int pixel = corner + row * p->out_width, places[2] = {pixel * p->y_step, (pixel + has_right) * p->y_step};
      finish(p, pair, 2, 1, places, channel);
    }
  }
}

// The scratch holds the points of `tiles` tiles of the input, then of as many of the output, for `at_once` channels.
KERNEL void winograd(const Winograd *whole, Share share) {
  const Window *p = &whole->window;
  int depth = (p->channels + 3) & -4, in_apart = whole->tiles * depth + 16, out_apart = whole->tiles * p->at_once + 16;
  float *inputs = (float *)share.scratch, *outputs = inputs + POINTS * in_apart;
  Area area = area_of(p, share, p->batch * ((p->out_height + 1) / 2) * ((p->out_width + 1) / 2), 8, ROWS);
  Window product = {.bias = (const float *)p->zeros, .outputs = p->at_once};
  Scan scan = {0, -1};
  for (int start = area.pixels.first; start < area.pixels.last && area.channels.first < area.channels.last;
       start += whole->tiles) {
    int end = least(start + whole->tiles, area.pixels.last), is_suspect = may_have_extremes(p, &scan, start, end - 1);
    int ordinary[MOST_TILES], extreme[MOST_TILES], count = 0, extremes = 0;
    for (int tile = start; tile < end; tile++) {
      if (is_suspect && is_extreme(p, tile)) extreme[extremes++] = tile;
      else ordinary[count++] = tile;
    }
    if (extremes) convolve_tiles_directly(p, extreme, extremes, area.channels, inputs);
    for (int i = 0; i < count; i++) transform_input(p, ordinary[i], inputs + i * depth, in_apart);
    for (int first = area.channels.first; first < area.channels.last; first += p->at_once) {
      int last = least(first + p->at_once, area.channels.last);
      for (int point = 0; point < POINTS; point++) {
        const float *w = matrix_at(p, point, first), *starts[1][ROWS];
        product.y = outputs + point * out_apart;
        for (int tile = 0, places[ROWS]; tile < count; tile += ROWS) {
          UNROLLED_FOR (int i = 0; i < ROWS; i++) {
            places[i] = least(tile + i, count - 1) * p->at_once;
            starts[0][i] = inputs + point * in_apart + least(tile + i, count - 1) * depth;
          }
          multiply(&product, w, starts, 1, p->channels, places, 0, last - first);
        }
      }
      for (int i = 0; i < count; i++)
        transform_output(p, ordinary[i], outputs + i * p->at_once, out_apart, first, last);
    }
  }
}
