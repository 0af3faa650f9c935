// Matrix products whose right sides aren't packed floats already. Each comes down to `convolve`.
#pragma once

#include "windows.h"

KERNEL void multiply_matrices(const Products *p) {
  Window one = p->window;
  for (int i = 0; i < p->length; i++, one.x += p->a_step, one.y += one.width * one.outputs) {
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

// Integer weights are panels too. With 4 bits, a byte has one row's weight plus 8, and above it the next row's.
// This gives a panel's rows at `w` as floats: two vectors for each of 8 / `bits` rows.
INLINE void unpack(const char *w, int bits, Vector *rows) {
  v128_t wide = wasm_i16x8_load8x8(w);
  v128_t both[2] = {bits == 8 ? wide : wasm_i16x8_sub(wide & wasm_i16x8_splat(15), wasm_i16x8_splat(8)), wasm_i16x8_shr(wide, 4)};
  UNROLLED for (int i = 0; i < 8 / bits; i++) {
    rows[2 * i] = (Vector)wasm_f32x4_convert_i32x4(wasm_i32x4_extend_low_i16x8(both[i]));
    rows[2 * i + 1] = (Vector)wasm_f32x4_convert_i32x4(wasm_i32x4_extend_high_i16x8(both[i]));
  }
}

// For a single row, weights go straight from memory to the sums, `count` panels at a time.
INLINE void narrow_row(const NarrowProduct *p, int bits, int channel, int count) {
  int depth = p->window.channels, blocks = depth / p->block, apart = depth * bits, origin = 0;
  const char *w = p->whole + channel / PANEL * apart;
  const float *x = p->window.x, *scales = p->scales + channel * blocks;
  Vector sums[6];
  UNROLLED for (int j = 0; j < 2 * count; j++) sums[j] = splat(0);
  for (int block = 0; block < blocks; block++, scales += PANEL) {
    Vector own[6], rows[4];
    UNROLLED for (int j = 0; j < 2 * count; j++) own[j] = splat(0);
    ROLLED for (const float *end = x + p->block; x < end; x += 8 / bits, w += PANEL) {
      UNROLLED for (int j = 0; j < count; j++) {
        unpack(w + j * apart, bits, rows);
        UNROLLED for (int i = 0; i < 16 / bits; i++) {
          own[2 * j + i % 2] = multiply_add((Vector)wasm_v128_load32_splat(x + i / 2), rows[i], own[2 * j + i % 2]);
        }
      }
    }
    UNROLLED for (int j = 0; j < 2 * count; j++) {
      sums[j] = multiply_add(own[j], load(scales + j / 2 * blocks * PANEL + j % 2 * 4), sums[j]);
    }
  }
  UNROLLED for (int j = 0; j < 2 * count; j++) sums[j] += load(p->window.bias + channel + 4 * j);
  finish(&p->window, sums, 1, 2 * count, &origin, channel);
}

// For more rows, a few channels at a time become floats, which all the rows then use.
INLINE void narrow(const NarrowProduct *p, int bits) {
  int depth = p->window.channels, outputs = p->window.outputs, first = 0;
  if (p->window.width == 1) {
    for (; first + 2 * PANEL < outputs; first += 3 * PANEL) narrow_row(p, bits, first, 3);
    for (; first < outputs; first += PANEL) narrow_row(p, bits, first, 1);
    return;
  }
  const char *w = p->whole;
  const float *scales = p->scales;
  for (; first < outputs; first += p->at_once) {
    int last = least(first + p->at_once, outputs);
    float *floats = (float *)p->window.weights;
    for (int blocks = (last - first + PANEL - 1) / PANEL * (depth / p->block); blocks--; scales += PANEL) {
      Vector scale[2] = {load(scales), load(scales + 4)}, rows[4];
      for (int k = 0; k < p->block; k += 8 / bits, w += PANEL) {
        unpack(w, bits, rows);
        UNROLLED for (int i = 0; i < 16 / bits; i++, floats += 4) store(floats, rows[i] * scale[i % 2], 4);
      }
    }
    convolve_channels(&p->window, p->window.weights, first, last);
  }
}

KERNEL void multiply_narrow(const NarrowProduct *p) { p->bits == 8 ? narrow(p, 8) : narrow(p, 4); }
