// The relaxed dot product in plain SIMD, as each kind of processor does it.
#include <wasm_simd128.h>

static inline v128_t emulated_dot(v128_t weights, v128_t values, v128_t sums) {
#ifndef SIGNED  // x86, which saturates unless it has VNNI
  v128_t even = wasm_u16x8_shr(wasm_i16x8_shl(values, 8), 8), odd = wasm_u16x8_shr(values, 8);
#else  // Arm without SDOT, or in an engine's first tier
  v128_t even = wasm_i16x8_shr(wasm_i16x8_shl(values, 8), 8), odd = wasm_i16x8_shr(values, 8);
#endif
  even = wasm_i16x8_mul(even, wasm_i16x8_shr(wasm_i16x8_shl(weights, 8), 8));
  odd = wasm_i16x8_mul(odd, wasm_i16x8_shr(weights, 8));
#ifdef SATURATING
  even = wasm_i16x8_add_sat(even, odd), odd = wasm_i16x8_splat(0);
#elif defined(SIGNED)
  even = wasm_i16x8_add(even, odd), odd = wasm_i16x8_splat(0);
#endif
  return wasm_i32x4_add(sums, wasm_i32x4_add(wasm_i32x4_extadd_pairwise_i16x8(even), wasm_i32x4_extadd_pairwise_i16x8(odd)));
}

#define wasm_i32x4_relaxed_dot_i8x16_i7x16_add emulated_dot
