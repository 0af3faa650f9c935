// Kernels that slide a window over an nhwc image: convolution, of which a matrix product is a case, and pooling.
#pragma once

#include "vector.h"

// With more than four rows, V8 runs out of registers on x86 and takes twice the time.
enum { ROWS = 4, PANEL = 8, MOST_TAPS = 128, WEIGHTS_IN_CACHE = 1 << 16 };

// What happens to a sum before it is stored, in this order. A null pointer skips its step.
typedef struct {
  const float *scale;  // for each channel; the product is then rounded
  const float *residual;
  float low, high;
  const float *slope;  // for each channel, below zero
} Finish;

typedef struct {
  const float *x;
  float *y;
  const float *weights, *bias, *zeros;
  int batch, height, width, channels, out_height, out_width, outputs;
  int window_height, window_width, stride_y, stride_x, dilation_y, dilation_x, top, left;
  Finish finish;
} Window;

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
KERNEL void multiply(const Window *p, const float *(*starts)[ROWS], int runs, int length,
                                               const int *places, int first, int last) {
  const float *w = p->weights + first * runs * length;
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

// The weights are panels of PANEL output channels, each [window height][window width][channels][PANEL].
KERNEL void convolve(const Window *p) {
  int count = p->batch * p->out_height * p->out_width, depth = p->window_height * p->window_width * p->channels;
  int is_pointwise = depth == p->channels && p->stride_y * p->stride_x == 1 && p->out_height == p->height &&
                     p->out_width == p->width;
  int block = most(1, WEIGHTS_IN_CACHE / (depth * PANEL)) * PANEL;
  const float *starts[MOST_TAPS][ROWS];
  for (int first = 0; first < p->outputs; first += block) {
    for (int pixel = 0; pixel < count; pixel += ROWS) {
      int pixels[ROWS], places[ROWS];
      UNROLLED for (int i = 0; i < ROWS; i++) {
        pixels[i] = least(pixel + i, count - 1);  // past the end, the last pixel is simply done again
        places[i] = pixels[i] * p->outputs;
        starts[0][i] = p->x + pixels[i] * depth;
      }
      int runs = is_pointwise ? 1 : find_runs(p, pixels, starts);
      multiply(p, starts, runs, depth / runs, places, first, least(first + block, p->outputs));
    }
  }
}

typedef struct {
  Window window;  // its weights are room for one packed matrix
  const float *b;
  int count, a_step, b_step;
} Products;

// Matrix products whose right sides are only known now, so each is packed first.
KERNEL void multiply_matrices(const Products *p) {
  Window one = p->window;
  for (int i = 0; i < p->count; i++, one.x += p->a_step, one.y += one.width * one.outputs) {
    float *packed = (float *)one.weights;
    for (int channel = 0; channel < one.outputs && (!i || p->b_step); channel += PANEL) {
      const float *b = p->b + i * p->b_step + channel;
      for (int k = 0; k < one.channels; k++, b += one.outputs, packed += PANEL) {
        store(packed, load(b), 4);
        store(packed + 4, load(b + 4), 4);
      }
    }
    convolve(&one);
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
