// Fourier transforms. They work in doubles, since the logarithm of a quiet band would show the rounding of floats.
#pragma once

#include "sharing.h"

typedef double TwoRows __attribute__((vector_size(16), aligned(4)));

// A number of each of two frames.
typedef struct {
  TwoRows real, imaginary;
} Complex;

INLINE Complex turned(Complex z, const double *turn) {
  return (Complex){z.real * turn[0] - z.imaginary * turn[1], z.real * turn[1] + z.imaginary * turn[0]};
}

INLINE TwoRows windowed(const Fourier *u, const float *a, const float *b, int i) {
  return i < u->width ? (TwoRows){a[i], b[i]} * u->window[i] : (TwoRows){0, 0};
}

// A frame's even and odd samples are the two parts of a complex one of half the length, which radix 2 transforms.
KERNEL void fourier(const Fourier *p, Share share) {
  const Fourier u = *p;
  int half = u.length / 2;
  Complex *z = (Complex *)share.scratch;
  Span own = span_of(share, u.rows * u.frames, 2);
  for (int first = own.first; first < own.last; first += 2) {
    int second = least(first + 1, own.last - 1);
#define FRAME(i) u.x + i / u.frames *u.size + i % u.frames *u.stride
    const float *a = FRAME(first), *b = FRAME(second);
#undef FRAME
    ROLLED_FOR (int i = 0; i < half; i++)
      z[i] = (Complex){windowed(&u, a, b, u.order[i]), windowed(&u, a, b, u.order[i] + 1)};
    for (int reach = 1; reach < half; reach *= 2) {
      for (int j = 0, step = 2 * half / reach; j < reach; j++) {
        double turn[2] = {u.turns[j * step], u.turns[j * step + 1]};
        ROLLED_FOR (Complex *at = z + j; at < z + half; at += 2 * reach) {
          Complex even = *at, odd = turned(at[reach], turn);
          at[0] = (Complex){even.real + odd.real, even.imaginary + odd.imaginary};
          at[reach] = (Complex){even.real - odd.real, even.imaginary - odd.imaginary};
        }
      }
    }
    float *y = u.y + first * (u.length + 2), *other = u.y + second * (u.length + 2);
    ROLLED_FOR (int k = 0; k <= half; k++) {
      Complex ahead = z[k & (half - 1)], back = z[-k & (half - 1)];
      Complex odd = turned((Complex){ahead.imaginary + back.imaginary, back.real - ahead.real}, u.turns + 2 * k);
      v128_t real = wasm_f32x4_demote_f64x2_zero((v128_t)((ahead.real + back.real + odd.real) * 0.5));
      v128_t imaginary =
          wasm_f32x4_demote_f64x2_zero((v128_t)((ahead.imaginary - back.imaginary + odd.imaginary) * 0.5));
      v128_t both = wasm_i32x4_shuffle(real, imaginary, 0, 4, 1, 5);
      wasm_v128_store64_lane(y + 2 * k, both, 0), wasm_v128_store64_lane(other + 2 * k, both, 1);
    }
  }
}

// Squares in doubles neither overflow nor fade out.
KERNEL void magnitude(const Magnitude *p, Share share) {
  const Magnitude u = *p;
  Span own = span_of(share, u.length, 64);
  ROLLED_FOR (int i = own.first; i < own.last; i += 2) {
    Vector x = load(u.x + 2 * i);
    TwoRows real = {x[0], x[2]}, imaginary = {x[1], x[3]};
    v128_t roots = wasm_f64x2_sqrt((v128_t)(real * real + imaginary * imaginary));
    store(u.y + i, (Vector)wasm_f32x4_demote_f64x2_zero(roots), least(2, own.last - i));
  }
}
