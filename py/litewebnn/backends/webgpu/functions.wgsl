// What the rows of the elementwise operators call. A shader gets the functions that it names.
// WGSL's own exp, log, sin and tanh may be far off, or have no answer, outside a small range.

fn magnitude(x: f32) -> u32 {
  return bitcast<u32>(x) & 0x7fffffff;
}

fn finite(x: f32) -> f32 {
  let bits = bitcast<u32>(x);
  return bitcast<f32>(select(bits, 0xfd800000, bits > 0xfd800000 && bits <= 0xff800000));
}

// The bits of the nearest float16, and of two the even one. pack2x16float may round either way.
fn half_bits(x: f32) -> u32 {
  let bits = magnitude(x);
  let normal = (bits - 0x38000000 + 0xfff + ((bits >> 13) & 1)) >> 13;
  let small = u32(round(min(abs(x), 1) * 0x1p24f));
  let rounded = select(min(normal, 0x7c00), small, bits < 0x38800000);
  return select(rounded, 0x7e00, bits > 0x7f800000) | ((bitcast<u32>(x) >> 16) & 0x8000);
}

fn half_value(bits: u32) -> f32 {
  let rest = bits & 0x7fff;
  let normal = (rest << 13) + select(0x38000000u, 0x70000000, rest >= 0x7c00);
  let small = bitcast<u32>(f32(rest) * 0x1p-24f);
  return bitcast<f32>(select(normal, small, rest < 0x400) | ((bits & 0x8000) << 16));
}

// i32 and u32 stop at the last float that fits, which is short of their own limit.
fn saturated_i32(x: f32) -> i32 {
  return select(i32(x), 0x7fffffff, x >= 0x1p31f);
}

fn saturated_u32(x: f32) -> u32 {
  return select(u32(x), 0xffffffff, x >= 0x1p32f);
}

// A GPU multiplies by a rough reciprocal, so a whole quotient may be a bit short, and floor would take a step off it.
// This tries the nearest number of 21 bits. A correction by the remainder leaves half of them wrong on NVIDIA's.
fn divide_f32(a: f32, b: f32) -> f32 {
  let rough = a / b;
  let short = bitcast<f32>((bitcast<u32>(rough) + 4) & 0xfffffff8);
  return select(rough, short, short * b == a && b != 0);
}

fn divide_four(a: vec4f, b: f32) -> vec4f {
  return vec4(divide_f32(a.x, b), divide_f32(a.y, b), divide_f32(a.z, b), divide_f32(a.w, b));
}

fn divide_i32(a: i32, b: i32) -> i32 {
  return select(a / b, 0, b == 0);
}

fn divide_u32(a: u32, b: u32) -> u32 {
  return select(a / b, 0, b == 0);
}

fn power_u32(a: u32, b: u32) -> u32 {
  var result = 1u;
  var square = a;
  for (var rest = b; rest > 0; rest >>= 1) {
    result *= select(1, square, (rest & 1) == 1);
    square *= square;
  }
  return result;
}

fn power_i32(a: i32, b: i32) -> i32 {
  return select(i32(power_u32(u32(a), u32(select(b, b & 1, b < 0)))), 0, b < 0 && abs(a) != 1);
}

fn power_f32(a: f32, b: f32) -> f32 {
  let is_whole = b == trunc(b);
  if (is_whole && abs(b) <= 32) {
    var result = 1.0;
    var square = a;
    for (var rest = u32(abs(b)); rest > 0; rest >>= 1) {
      result *= select(1, square, (rest & 1) == 1);
      square *= square;
    }
    return select(result, 1 / result, b < 0);
  }
  let size = exponential(b * logarithm(select(a, abs(a), is_whole)));
  return select(size, -size, a < 0 && fract(b / 2) == 0.5);
}

fn exponential(x: f32) -> f32 {
  let within = select(select(x, -104, x < -104), 89, x > 89);
  let twos = round(within * 1.44269504);
  let rest = fma(twos, -1.42860682e-6, fma(twos, -0.693145752, within));
  let first = i32(twos) >> 1;
  return exp(rest) * bitcast<f32>((first + 127) << 23) * bitcast<f32>((i32(twos) - first + 127) << 23);
}

fn expm1(x: f32) -> f32 {
  var series = 1.0;
  for (var n = 9; n > 1; n--) {
    series = 1 + series * x * (1 / f32(n));
  }
  return select(exponential(x) - 1, series * x, abs(x) < 0.5);
}

// The series of 2 atanh((m - 1) / (m + 1)), for the m within a factor of sqrt(2) of 1.
fn logarithm(x: f32) -> f32 {
  let bits = bitcast<i32>(x);
  if (bits < 0x800000 || bits >= 0x7f800000) {
    return log(x);
  }
  let twos = (bits - 0x3f3504f3) >> 23;
  let m = bitcast<f32>(bits - (twos << 23));
  let s = (m - 1) / (m + 1);
  let z = s * s;
  let tail = z * (2.0 / 3 + z * (2.0 / 5 + z * (2.0 / 7 + z * (2.0 / 9))));
  return f32(twos) * 0.693147181 + (2 * s + s * tail);
}

// The sine of x plus so many right angles.
fn sine(x: f32, turns: i32) -> f32 {
  let n = round(x * 0.636619772);
  let r = fma(n, -7.54978995e-8, fma(n, -4.83751297e-4, fma(n, -1.5703125, x)));
  let z = r * r;
  let odd = r + r * z * (-1.0 / 6 + z * (1.0 / 120 + z * (-1.0 / 5040 + z * (1.0 / 362880))));
  let even = 1 + z * (-0.5 + z * (1.0 / 24 + z * (-1.0 / 720 + z * (1.0 / 40320))));
  let quarter = i32(n) + turns;
  let size = select(odd, even, (quarter & 1) == 1);
  return select(select(size, -size, (quarter & 2) == 2), sin(x + f32(turns) * 1.57079633), abs(x) > 1e6);
}

fn sigmoid(x: f32) -> f32 {
  let small = exponential(-abs(x));
  return select(1, small, x < 0) / (1 + small);
}

fn hyperbolic_tangent(x: f32) -> f32 {
  let drop = expm1(-2 * abs(x));
  return select(-drop, drop, x < 0) / (2 + drop);
}

// These two are the formulas of `ops/special.py`.
fn erfc(x: f32) -> f32 {
  let t = 1 / (1 + 0.3275911 * abs(x));
  let sum = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
  let tail = sum * exponential(-x * x);
  return select(tail, 2 - tail, x < 0);
}

fn erf(x: f32) -> f32 {
  let z = x * x;
  let series = 1 + z * (-1.0 / 3 + z * (1.0 / 10 + z * (-1.0 / 42 + z * (1.0 / 216 - z * (1.0 / 1320)))));
  return select(1 - erfc(x), 1.12837917 * series * x, z < 0.25);
}
