// What the kernels share that slide a window over an nhwc image, of which a matrix product is a case.
#pragma once

#include "sharing.h"

// With more than four rows, V8 runs out of registers on x86 and takes twice the time.
enum { ROWS = 4 };

INLINE int pixels_of(const Window *p) { return p->batch * p->out_height * p->out_width; }
INLINE int taps_of(const Window *p) { return p->window_height * p->window_width; }
INLINE int panels_of(int channels) { return (channels + PANEL - 1) / PANEL; }

INLINE int is_pointwise(const Window *p) {
  return taps_of(p) * p->stride_y * p->stride_x == 1 && p->out_height == p->height && p->out_width == p->width;
}

// An output pixel, and the corner of its window in the input.
typedef struct {
  int image, row, column, top, left;
} Cursor;

INLINE Cursor cursor_at(const Window *p, int pixel) {
  int line = pixel / p->out_width, image = line / p->out_height;
  int row = line - image * p->out_height, column = pixel - line * p->out_width;
  return (Cursor){image, row, column, row * p->stride_y - p->top, column * p->stride_x - p->left};
}

// `count` pixels on, no further than the start of the next row.
INLINE void move_on(const Window *p, Cursor *at, int count) {
  at->left += count * p->stride_x;
  if ((at->column += count) < p->out_width) return;
  at->column = 0, at->left = -p->left, at->top += p->stride_y;
  if (++at->row == p->out_height) at->row = 0, at->top = -p->top, at->image++;
}

// The number of the corner's first element, which may lie outside the image.
INLINE int corner_of(const Window *p, const Cursor *at) {
  return ((at->image * p->height + at->top) * p->width + at->left) * p->x_step;
}

INLINE int has_row(const Window *p, const Cursor *at, int row) {
  return (unsigned)(at->top + row * p->dilation_y) < (unsigned)p->height;
}
INLINE int has_column(const Window *p, const Cursor *at, int column) {
  return (unsigned)(at->left + column * p->dilation_x) < (unsigned)p->width;
}
INLINE int has_all_columns(const Window *p, const Cursor *at) {
  return has_column(p, at, 0) && has_column(p, at, p->window_width - 1);
}
INLINE int tap_offset(const Window *p, int row, int column) {
  return (row * p->dilation_y * p->width + column * p->dilation_x) * p->x_step;
}

// A share of a product: its pixels and its output channels. What there is more of is split, so less is read twice.
// A kernel may count in blocks of `pixel_unit` pixels, and keep some `together`.
typedef struct {
  Span pixels, channels;
} Area;

INLINE Area area_of(const Window *p, Share share, int pixels, int pixel_unit, int together) {
  int by_pixels = pixels * pixel_unit >= p->outputs * (taps_of(p) > 1 ? 2 : 1);
  return (Area){span_of(by_pixels ? share : all_of(share), pixels, together),
                span_of(by_pixels ? all_of(share) : share, p->outputs, 2 * PANEL)};
}

// The window of one group alone. Each group's channels take whole panels in `bias` and `scales`.
INLINE Window group_of(const Window *p, int group, int x_bytes, int y_bytes) {
  Window one = *p;
  int first = group * p->outputs, padded = group * panels_of(p->outputs) * PANEL;
  one.x = (const char *)p->x + group * p->channels * x_bytes;
  one.y = (char *)p->y + first * y_bytes;
  one.weights += group * p->group_bytes, one.bias += padded;
  if (p->scales) one.scales += padded * p->blocks;
  if (p->finish.scale) one.finish.scale += first;
  if (p->finish.residual) one.finish.residual += first;
  if (p->finish.slope) one.finish.slope += first;
  return one;
}

// Finish and store `rows` by `count` vectors of sums. Row i belongs at `places[i]`, from `channel` on.
INLINE void finish(const Window *p, Vector *sums, int rows, int count, const int *places, int channel) {
  const Finish *f = &p->finish;
#define EACH                              \
  UNROLLED_FOR (int i = 0; i < rows; i++) \
    UNROLLED_FOR (int j = 0; j < count; j++)
#define SUM sums[i * count + j]
  if (f->scale) EACH SUM = rounded(SUM * load(f->scale + channel + 4 * j));
  if (f->residual) EACH SUM += load(f->residual + places[i] + channel + 4 * j);
  float *y = (float *)p->y + channel;
  if (f->clamps) {
    Vector low = splat_at(&f->low), high = splat_at(&f->high);
    EACH SUM = at_most(at_least(SUM, low), high);
  }
  if (f->slope) EACH SUM = leak(SUM, load(f->slope + channel + 4 * j));
  int left = p->outputs - channel;
  if (left >= 4 * count) {
    EACH store(y + places[i] + 4 * j, SUM, 4);
  } else {
    EACH store(y + places[i] + 4 * j, SUM, left - 4 * j);
  }
#undef SUM
#undef EACH
}

typedef struct {
  int input, weight;
} Tap;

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
