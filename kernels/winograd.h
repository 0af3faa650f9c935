// A 3 by 3 convolution by Winograd's F(2 by 2, 3 by 3): 16 products for a tile of 2 by 2 pixels, in the place of 36.
// The weights are 16 matrices of panels, made ahead of time.
#pragma once

#include "convolution.h"

enum { POINTS = 16 };

// The corner of a tile's output, as a cursor. Tiles go row by row.
INLINE Cursor tile_at(const Window *p, int tile) {
  int across = (p->out_width + 1) / 2, down = (p->out_height + 1) / 2, line = tile / across, image = line / down;
  int row = 2 * (line - image * down), column = 2 * (tile - line * across);
  return (Cursor){image, row, column, row - p->top, column - p->left};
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
    cells[i] = has_row(p, &at, i / 4) && has_column(p, &at, i % 4) ? corner + tap_offset(p, i / 4, i % 4) : (const float *)p->zeros;
  }
  for (int c = 0; c < p->channels; c += 4) {
    Vector d[POINTS];
    UNROLLED for (int i = 0; i < POINTS; i++) d[i] = load(cells[i] + c);
    UNROLLED for (int i = 0; i < 4; i++) spread(d + i, 4);
    UNROLLED for (int i = 0; i < 4; i++) spread(d + 4 * i, 1);
    UNROLLED for (int i = 0; i < POINTS; i++) store(points + i * apart + c, d[i], 4);
  }
}

KERNEL void transform_output(const Window *p, int tile, const float *points, int apart, int first, int last) {
  Cursor at = tile_at(p, tile);
  int corner = (at.image * p->out_height + at.row) * p->out_width + at.column;
  int has_right = at.column + 1 < p->out_width, has_lower = at.row + 1 < p->out_height;
  for (int channel = first; channel < last; channel += 4, points += 4) {
    Vector upper[4], lower[4], bias = load(p->bias + channel);
    UNROLLED for (int j = 0; j < 4; j++) {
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

// The room holds the points of `tiles` tiles of the input, and then of as many of the output, for `at_once` channels.
KERNEL void winograd(const Winograd *whole, Share share) {
  const Window *p = &whole->window;
  int depth = (p->channels + 3) & -4, in_apart = whole->tiles * depth + 16, out_apart = whole->tiles * p->at_once + 16;
  float *inputs = (float *)share.room, *outputs = inputs + POINTS * in_apart;
  Area area = area_of(p, share, p->batch * ((p->out_height + 1) / 2) * ((p->out_width + 1) / 2), 8, ROWS);
  Window product = {.bias = (const float *)p->zeros, .outputs = p->at_once};
  for (int start = area.pixels.first; start < area.pixels.last && area.channels.first < area.channels.last; start += whole->tiles) {
    int count = least(whole->tiles, area.pixels.last - start);
    for (int i = 0; i < count; i++) transform_input(p, start + i, inputs + i * depth, in_apart);
    for (int first = area.channels.first; first < area.channels.last; first += p->at_once) {
      int last = least(first + p->at_once, area.channels.last);
      for (int point = 0; point < POINTS; point++) {
        const float *w = (const float *)p->weights + (point * panels_of(p->outputs) * PANEL + first) * p->channels, *starts[1][ROWS];
        product.y = outputs + point * out_apart;
        for (int tile = 0, places[ROWS]; tile < count; tile += ROWS) {
          UNROLLED for (int i = 0; i < ROWS; i++) {
            places[i] = least(tile + i, count - 1) * p->at_once;
            starts[0][i] = inputs + point * in_apart + least(tile + i, count - 1) * depth;
          }
          multiply(&product, w, starts, 1, p->channels, places, 0, last - first);
        }
      }
      for (int i = 0; i < count; i++) transform_output(p, start + i, outputs + i * p->at_once, out_apart, first, last);
    }
  }
}
