// A matrix product whose weights are mostly zeros, as in a pruned model's pointwise convolutions.
//
// A block of pixels is turned in the scratch, so that a channel's values lie together, and each weight that isn't zero
// multiplies all of them. The sums are turned back as they are finished.
#pragma once

#include "movement.h"
#include "windows.h"

enum { SPARSE_PIXELS = 32 };

// The sums of four output channels, for `count` vectors of pixels.
INLINE void add_entries(Vector *out, const float *x, const Sparse *s, int channel, int count) {
  for (int last = least(channel + 4, s->window.outputs); channel < last; channel++, out += SPARSE_PIXELS / 4) {
    Vector sums[8];
    UNROLLED_FOR (int j = 0; j < count; j++) sums[j] = splat_at(s->window.bias + channel);
    const unsigned short *place = (const unsigned short *)s->places + s->starts[channel];
    const float *w = (const float *)s->window.weights + s->starts[channel],
                *end = (const float *)s->window.weights + s->starts[channel + 1];
    ROLLED_FOR (; w != end; w++, place++) {
      const float *own = x + *place * SPARSE_PIXELS;
      Vector weight = splat_at(w);
      UNROLLED_FOR (int j = 0; j < count; j++) sums[j] = multiply_add(load(own + 4 * j), weight, sums[j]);
    }
    UNROLLED_FOR (int j = 0; j < count; j++) out[j] = sums[j];
  }
}

KERNEL void add_entries_of_all(Vector *out, const float *x, const Sparse *s, int channel) {
  add_entries(out, x, s, channel, 8);
}
KERNEL void add_entries_of_few(Vector *out, const float *x, const Sparse *s, int channel) {
  add_entries(out, x, s, channel, 5);
}

// There are at least four pixels and four channels. At the end of a block, some pixels may be done twice.
KERNEL void multiply_sparse(const Sparse *s, Share share) {
  const Window *p = &s->window;
  Area area = area_of(p, share, (pixels_of(p) + SPARSE_PIXELS - 1) / SPARSE_PIXELS, 4 * SPARSE_PIXELS, 1);
  Vector *sums = (Vector *)share.scratch;
  float *turned = (float *)(sums + 2 * SPARSE_PIXELS);
  for (int block = area.pixels.first; block < area.pixels.last && area.channels.first < area.channels.last; block++) {
    int first = block * SPARSE_PIXELS, count = least(SPARSE_PIXELS, pixels_of(p) - first), skipped = most(0, 4 - count);
    first -= skipped, count += skipped;
    transpose(turned, SPARSE_PIXELS, (const float *)p->x + first * p->channels, p->channels, p->channels, count);
    for (int channel = area.channels.first; channel < area.channels.last; channel += PANEL) {
      for (int j = 0; j < 2; j++)
        (count > 20 ? add_entries_of_all : add_entries_of_few)(sums + j * SPARSE_PIXELS, turned, s, channel + 4 * j);
      for (int next = 0; next < count; next += 4) {
        int pixel = least(next, count - 4), places[4];
        Vector tile[8];
        UNROLLED_FOR (int j = 0; j < 2; j++)
          turn((float *)(tile + j), 8, (const float *)(sums + j * SPARSE_PIXELS) + pixel, SPARSE_PIXELS);
        UNROLLED_FOR (int i = 0; i < 4; i++) places[i] = (first + pixel + i) * p->y_step;
        finish(p, tile, 4, 2, places, channel);
      }
    }
  }
}
