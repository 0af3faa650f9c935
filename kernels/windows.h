// Kernels that slide a window over an nhwc image: convolution, of which a matrix product is a case, and pooling.
#pragma once

#include "vector.h"

// With more than four rows, V8 runs out of registers on x86 and takes twice the time.
enum { ROWS = 4, WEIGHTS_IN_CACHE = 1 << 16 };

// Finish and store `rows` by `count` vectors of sums. Row i belongs at `places[i]`, from `channel` on.
INLINE void finish(const Window *p, Vector *sums, int rows, int count, const int *places, int channel) {
  const Finish *f = &p->finish;
#define EACH UNROLLED for (int i = 0; i < rows; i++) UNROLLED for (int j = 0; j < count; j++)
#define SUM sums[i * count + j]
  if (f->scale) EACH SUM = rounded(SUM * load(f->scale + channel + 4 * j));
  if (f->residual) EACH SUM += load(f->residual + places[i] + channel + 4 * j);
  float low = f->low, high = f->high, *y = p->y + channel;
  EACH SUM = clamp(SUM, low, high);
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

// ROWS pixels, for the output channels from `first` to `last`. Each pixel reads `runs` runs of `length` floats.
KERNEL void multiply(const Window *p, const float *w, const float *(*starts)[ROWS], int runs, int length, const int *places,
                     int first, int last) {
  for (int channel = first; channel < last; channel += PANEL) {
    Vector sums[ROWS * 2];
    UNROLLED for (int i = 0; i < ROWS * 2; i++) sums[i] = splat(0);
    for (int run = 0; run < runs; run++) {
      const float *x[ROWS];
      UNROLLED for (int i = 0; i < ROWS; i++) x[i] = starts[run][i];
      const float *end = w + length * PANEL;
      ROLLED do {
        Vector left = load(w), right = load(w + 4);
        UNROLLED for (int i = 0; i < ROWS; i++) {
          Vector value = (Vector)wasm_v128_load32_splat(x[i]++);
          sums[2 * i] = multiply_add(value, left, sums[2 * i]);
          sums[2 * i + 1] = multiply_add(value, right, sums[2 * i + 1]);
        }
      } while ((w += PANEL) != end);
    }
    // The bias comes last: a large one would have every step of the sum rounded at its size.
    UNROLLED for (int i = 0; i < ROWS * 2; i++) sums[i] += load(p->bias + channel + 4 * (i & 1));
    finish(p, sums, ROWS, 2, places, channel);
  }
}

// Point at what ROWS pixels read, with no copy: a whole row of the window is one run where it lies in the image.
INLINE int find_runs(const Window *p, const int *pixels, const float *(*starts)[ROWS]) {
  int image[ROWS], top[ROWS], left[ROWS], whole_rows = p->dilation_x == 1;
  for (int i = 0; i < ROWS; i++) {
    int line = pixels[i] / p->out_width;
    image[i] = line / p->out_height;
    top[i] = (line - image[i] * p->out_height) * p->stride_y - p->top;
    left[i] = (pixels[i] - line * p->out_width) * p->stride_x - p->left;
    whole_rows &= left[i] >= 0 && left[i] + p->window_width <= p->width;
  }
  int runs = 0;
  for (int row = 0; row < p->window_height; row++) {
    for (int column = 0; column < (whole_rows ? 1 : p->window_width); column++, runs++) {
      for (int i = 0; i < ROWS; i++) {
        unsigned y = top[i] + row * p->dilation_y, x = left[i] + column * p->dilation_x;
        int inside = y < (unsigned)p->height && x < (unsigned)p->width;
        starts[runs][i] = inside ? p->x + ((image[i] * p->height + y) * p->width + x) * p->channels : p->zeros;
      }
    }
  }
  return runs;
}

// A single row, for `count` panels of channels. Their sums don't wait for each other.
INLINE void multiply_row(const Window *p, int channel, int count) {
  int depth = p->channels, origin = 0;
  const float *w = p->weights + channel * depth;
  Vector sums[8];
  UNROLLED for (int j = 0; j < 2 * count; j++) sums[j] = splat(0);
  ROLLED for (const float *x = p->x; x < p->x + depth; x++, w += PANEL) {
    Vector value = (Vector)wasm_v128_load32_splat(x);
    UNROLLED for (int j = 0; j < 2 * count; j++) sums[j] = multiply_add(value, load(w + j / 2 * depth * PANEL + j % 2 * 4), sums[j]);
  }
  UNROLLED for (int j = 0; j < 2 * count; j++) sums[j] += load(p->bias + channel + 4 * j);
  finish(p, sums, 1, 2 * count, &origin, channel);
}

INLINE int is_pointwise(const Window *p) {
  return p->window_height * p->window_width * p->stride_y * p->stride_x == 1 && p->out_height == p->height && p->out_width == p->width;
}

// All pixels, for the output channels from `first` to `last`, whose weights start at `w`.
KERNEL void convolve_channels(const Window *p, const float *w, int first, int last) {
  int count = p->batch * p->out_height * p->out_width, depth = p->window_height * p->window_width * p->channels;
  int is_one_run = is_pointwise(p);
  const float *starts[MOST_TAPS][ROWS];
  for (int pixel = 0; pixel < count; pixel += ROWS) {
    int pixels[ROWS], places[ROWS];
    UNROLLED for (int i = 0; i < ROWS; i++) {
      pixels[i] = least(pixel + i, count - 1);  // past the end, the last pixel is simply done again
      places[i] = pixels[i] * p->outputs;
      starts[0][i] = p->x + pixels[i] * depth;
    }
    int runs = is_one_run ? 1 : find_runs(p, pixels, starts);
    multiply(p, w, starts, runs, depth / runs, places, first, last);
  }
}

// The weights are panels of PANEL output channels, each [window height][window width][channels][PANEL].
KERNEL void convolve(const Window *p) {
  int depth = p->window_height * p->window_width * p->channels, first = 0;
  if (is_pointwise(p) && p->batch * p->height * p->width == 1) {
    for (; first + 3 * PANEL < p->outputs; first += 4 * PANEL) multiply_row(p, first, 4);
    for (; first < p->outputs; first += PANEL) multiply_row(p, first, 1);
  }
  for (int block = most(1, WEIGHTS_IN_CACHE / (depth * PANEL)) * PANEL; first < p->outputs; first += block) {
    convolve_channels(p, p->weights + first * depth, first, least(first + block, p->outputs));
  }
}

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
  const float *weights = p->weights + channel;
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

// The cells of the window at `top` and `left` that lie in the image.
INLINE int find_taps(const Window *p, int top, int left, Tap *taps) {
  int used = 0;
  for (int row = 0; row < p->window_height; row++) {
    for (int column = 0; column < p->window_width; column++) {
      int y = row * p->dilation_y, x = column * p->dilation_x;
      taps[used] = (Tap){(y * p->width + x) * p->channels, (row * p->window_width + column) * p->channels};
      used += (unsigned)(top + y) < (unsigned)p->height && (unsigned)(left + x) < (unsigned)p->width;
    }
  }
  return used;
}

// Each channel on its own. A depthwise filter is [window height][window width][channels].
INLINE void slide(const Window *p, Combination how) {
  int reach = (p->window_width - 1) * p->dilation_x, step = p->stride_x * p->channels, place = 0;
  Tap taps[MOST_TAPS];
  for (int image = 0; image < p->batch; image++) {
    for (int row = 0; row < p->out_height; row++) {
      int top = row * p->stride_y - p->top, used = 0, was_inside = 0;
      for (int column = 0, done; column < p->out_width; column += done, place += done * p->outputs) {
        int left = column * p->stride_x - p->left, is_inside = left >= 0 && left + reach < p->width;
        if (!(is_inside && was_inside)) used = find_taps(p, top, left, taps);
        was_inside = is_inside;
        const float *x = p->x + ((image * p->height + top) * p->width + left) * p->channels;
        done = is_inside && left + 3 * p->stride_x + reach < p->width ? 4 : 1;
        if (done == 4) {
          for (int c = 0; c < p->channels; c += 8) combine(p, how, x, step, taps, used, place, c, 4, 2);
        } else {
          for (int c = 0; c < p->channels; c += 16) combine(p, how, x, step, taps, used, place, c, 1, 4);
        }
      }
    }
  }
}

KERNEL void depthwise(const Window *p) { slide(p, DEPTHWISE); }
KERNEL void max_pool(const Window *p) { slide(p, LARGEST); }
KERNEL void average_pool(const Window *p) { slide(p, AVERAGE); }
