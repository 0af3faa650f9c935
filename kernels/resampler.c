// Resamples to or from a picture's own size, which no plan knows: a crop for a model, and a mask of a model's scores.
//
// This is a small module with a memory of its own, which `webnn_bridge/resampler.js` lays out. Any numbers are safe
// as a region or as scores. `io/resampling.py` does the same in NumPy, to the bit, and says what each function gives.

#include "vector.h"

__attribute__((import_module("Math"), import_name("cos"))) double cosine(double);
__attribute__((import_module("Math"), import_name("sin"))) double sine(double);

typedef unsigned char Byte;
typedef unsigned Pixel;

typedef struct {
  Pixel *pixels;
  int width, height;
} Picture;

enum { AREA, CENTRE, CORNER };
enum { SUBPIXELS = 32, LARGEST_BLOCK = 256, DISPUTED = -1 };
#define OPAQUE 0xFF000000u

// Makes RGBA over white of grey, RGB or RGBA pixels, in place.
EXPORTED("flatten") void flatten(Pixel *pixels, int count, int channels) {
  Byte *bytes = (Byte *)pixels;
  if (channels == 1)
    ROLLED_FOR (int i = count - 1; i >= 0; i--) pixels[i] = bytes[i] * 0x010101 | OPAQUE;
  if (channels == 3)
    ROLLED_FOR (int i = count - 1; i >= 0; i--) pixels[i] = *(Pixel *)(bytes + 3 * i) | OPAQUE;
  if (channels != 4) return;
  ROLLED_FOR (int first = 0; first < count; first += 16) {
    const Lanes *four = (const Lanes *)(pixels + first);
    if (wasm_i32x4_all_true((v128_t)((four[0] & four[1] & four[2] & four[3]) >> 24 == -1))) continue;
    ROLLED_FOR (Byte *p = bytes + 4 * first; p < bytes + 4 * least(first + 16, count); p += 4) {
      ROLLED_FOR (int c = 0; c < 3; c++) p[c] = 255 - ((255 - p[c]) * p[3] + 127) / 255;
      p[3] = 255;
    }
  }
}

// A NaN becomes `low`.
INLINE Vector confined(Vector x, float low, float high) { return at_most(at_least(splat(low), x), splat(high)); }
INLINE Vector mixed(Vector first, Vector second, Vector weight) { return first + (second - first) * weight; }
INLINE Vector floats_of(Lanes x) { return __builtin_convertvector(x, Vector); }

// The nearest integers to floats that are from 0 to 2^22.
INLINE Lanes integers_of(Vector x) { return (Lanes)(x + K(ROUNDER)) - BITS(ROUNDER_BITS); }

// One axis of an upright crop that averages: the side of its blocks, their number, and those that it reads.
typedef struct {
  int side, count, first, last;
} Blocks;

INLINE Blocks blocks_of(int pixels, double centre, double length, double step) {
  int side = confined(splat(step), 1, least(pixels, LARGEST_BLOCK))[0], count = (pixels + side - 1) / side;
  if (!(__builtin_fabs(centre) + __builtin_fabs(length) < 1 << 20)) return (Blocks){side, count, 0, count};
  float middle = centre / side, reach = __builtin_fabs(length) / 2 / side + 2;
  Vector ends = confined((Vector){middle - reach, middle + reach}, 0, count - 1);
  return (Blocks){side, count, ends[0], (int)ends[1] + 1};
}

// Writes the mean of each of those blocks at its place in `means`. `sums` has room for a row, in 16 bits.
KERNEL void average(Picture from, Blocks across, Blocks down, Pixel *means, unsigned short *sums) {
  int left = across.first * across.side, right = least(across.last * across.side, from.width);
  for (int y = down.first; y < down.last; y++) {
    int rows = least(down.side, from.height - y * down.side);
    for (int x = left; x < right; x += 4) {
      const Pixel *source = from.pixels + y * down.side * from.width + x;
      v128_t low = wasm_u16x8_load8x8(source), high = wasm_u16x8_load8x8(source + 2);
      ROLLED_FOR (int row = 1; row < rows; row++) {
        source += from.width;
        low = wasm_i16x8_add(low, wasm_u16x8_load8x8(source));
        high = wasm_i16x8_add(high, wasm_u16x8_load8x8(source + 2));
      }
      wasm_v128_store(sums + 4 * x, low), wasm_v128_store(sums + 4 * x + 8, high);
    }
    Vector share = splat(1.f / (rows * across.side));
    Pixel *mean = means + y * across.count + across.first;
    for (int x = left; x < right; mean++) {
      int end = x + across.side;
      if (end > right) end = right, share = splat(1.f / (rows * (right - x)));
      Lanes sum = {0};
      ROLLED_FOR (; x < end; x++) sum += (Lanes)wasm_u32x4_load16x4(sums + 4 * x);
      v128_t whole = (v128_t)(floats_of(sum) * share + K(0x1p-10f) + K(ROUNDER));
      *mean = ((Lanes)wasm_i8x16_shuffle(whole, whole, 0, 4, 8, 12, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0))[0];
    }
  }
}

// Four pixels, and the one to the right of each.
INLINE void load_pairs(const Pixel *pixels, Lanes places, Lanes *left, Lanes *right) {
  v128_t a = wasm_v128_load64_lane(pixels + places[1], wasm_v128_load64_zero(pixels + places[0]), 1);
  v128_t b = wasm_v128_load64_lane(pixels + places[3], wasm_v128_load64_zero(pixels + places[2]), 1);
  *left = (Lanes)wasm_i32x4_shuffle(a, b, 0, 2, 4, 6), *right = (Lanes)wasm_i32x4_shuffle(a, b, 1, 3, 5, 7);
}

// The red, the green and the blue at four places, linearly between the pixels' centres.
INLINE void sample(Picture from, Vector x, Vector y, Vector *colours) {
  x = confined(x - K(0.5f), 0, from.width - 1), y = confined(y - K(0.5f), 0, from.height - 1);
  Vector left = (Vector)wasm_f32x4_floor((v128_t)x), top = (Vector)wasm_f32x4_floor((v128_t)y);
  Lanes upper = integers_of(top) * from.width + integers_of(left), near[4];
  load_pairs(from.pixels, upper, near, near + 1);
  load_pairs(from.pixels, upper + (from.width & (y > top)), near + 2, near + 3);
  UNROLLED_FOR (int c = 0; c < 3; c++) {
#define AT(i) floats_of(near[i] >> 8 * c & BITS(255))
    colours[c] = mixed(mixed(AT(0), AT(1), x - left), mixed(AT(2), AT(3), x - left), y - top);
#undef AT
  }
}

// How much of the picture is mixed in at these places along an axis, where the rest is the grey beyond it.
INLINE Vector coverage(Vector places, float side, int sampling) {
  if (sampling == CORNER) return confined(side / 2 + 0.5f - absolute(places - side / 2), 0, 1);
  return (Vector)((Lanes)K(1.f) & (places >= 0.f) & (places <= side));
}

// `outside` is negative for the picture's edge. `scratch` has room for a row of sums and then for all the means.
EXPORTED("crop")
void crop(Pixel *pixels, int picture_width, int picture_height, Pixel *out, int width, int height, int outside,
          int sampling, Pixel *scratch, double x, double y, double across, double down, double angle) {
  Picture from = {pixels, picture_width, picture_height};
  double cos = cosine(angle), sin = sine(angle), x_step = across / width, y_step = down / height;
  Blocks columns = {1}, rows = {1};
  if (sampling == AREA && angle == 0) {
    columns = blocks_of(from.width, x, across, x_step), rows = blocks_of(from.height, y, down, y_step);
    if (columns.side * rows.side > 1) {
      Pixel *means = scratch + 2 * (from.width + 4);
      average(from, columns, rows, means, (unsigned short *)scratch);
      from = (Picture){means, columns.count, rows.count};
    }
  }
  double in_crop = sampling == CORNER ? 0 : 0.5, in_picture = 0.5 - in_crop, right = (in_crop - width / 2.) * x_step;
  for (int j = 0; j < height; j++) {
    double below = (j + in_crop - height / 2.) * y_step;
    float first_x = x + in_picture + right * cos - below * sin, first_y = y + in_picture + right * sin + below * cos;
    Vector steps = {0, 1, 2, 3};
    for (int i = 0; i < width; i += 4, steps += K(4.f)) {
      Vector xs = first_x + steps * (float)(x_step * cos), ys = first_y + steps * (float)(x_step * sin), colours[3];
      if (sampling == CORNER)
        xs = rounded(xs * K(SUBPIXELS)) * K(1.f / SUBPIXELS), ys = rounded(ys * K(SUBPIXELS)) * K(1.f / SUBPIXELS);
      sample(from, xs / (float)columns.side, ys / (float)rows.side, colours);
      if (outside >= 0) {
        Vector inside = coverage(xs, picture_width, sampling) * coverage(ys, picture_height, sampling);
        if (!wasm_i32x4_all_true((v128_t)(inside == K(1.f))))
          UNROLLED_FOR (int c = 0; c < 3; c++) colours[c] = mixed(splat(outside), colours[c], inside);
      }
      Lanes four = BITS((int)OPAQUE);
      UNROLLED_FOR (int c = 0; c < 3; c++) four |= integers_of(colours[c] + K(0x1p-12f)) << 8 * c;
      store_bytes((char *)(out + j * width + i), (v128_t)four, 4 * (width - i));
    }
  }
}

// A map of scores. With one channel, class 1 is what passes `threshold`. With none, each value is a class's number.
typedef struct {
  const float *scores;
  int width, height, channels, classes;
  float threshold;
} Map;

// Whether a score is above all the others of its cell.
INLINE int leads(const float *scores, int channels, int class) {
  Vector own = splat_at(scores + class);
  Lanes lower = {0};
  ROLLED_FOR (int k = 0; k < channels; k += 4) lower -= load_within(scores + k, channels - k, INFINITY) < own;
  return lower[0] + lower[1] + lower[2] + lower[3] == channels - 1;
}

INLINE int best_class(const Map *map, const float *scores) {
  if (map->channels == 0) return confined(splat_at(scores), 0, map->classes - 1)[0];
  if (map->channels == 1) return *scores > map->threshold;
  int best = 0;
  float most = -INFINITY;
  ROLLED_FOR (int k = 0; k < map->channels; k++)
    if (scores[k] > most) most = scores[k], best = k;
  return best;
}

// Most cells have the class of the one before, which is quicker to confirm than to find.
KERNEL void classify(Map map, int *classes) {
  int class = 0, step = most(map.channels, 1);
  ROLLED_FOR (int i = 0; i < map.width * map.height; i++) {
    const float *scores = map.scores + i * step;
    classes[i] = class = map.channels > 1 && leads(scores, step, class) ? class : best_class(&map, scores);
  }
}

// The cells on each side of a pixel's centre along an axis, and the weight of the second.
typedef struct {
  int first, second;
  float weight;
} Neighbours;

INLINE Neighbours neighbours_of(int pixel, int pixels, int cells) {
  double place = (pixel + 0.5) * cells / pixels - 0.5;
  int first = place;
  return (Neighbours){first, least(first + 1, cells - 1), place > 0 ? place - first : 0};
}

// `between` has room for the scores of one cell.
INLINE int class_between(const Map *map, Neighbours x, Neighbours y, float *between) {
  if (!map->channels) {
    int column = x.weight < 0.5f ? x.first : x.second, row = y.weight < 0.5f ? y.first : y.second;
    return best_class(map, map->scores + row * map->width + column);
  }
  ROLLED_FOR (int k = 0; k < map->channels; k += 4) {
#define AT(row, column) load(map->scores + (y.row * map->width + x.column) * map->channels + k)
    Vector upper = mixed(AT(first, first), AT(first, second), splat(x.weight));
    store(between + k, mixed(upper, mixed(AT(second, first), AT(second, second), splat(x.weight)), splat(y.weight)), 4);
#undef AT
  }
  return best_class(map, between);
}

// A stretch of a mask's row, up to pixel `end`, in which the four cells around each pixel agree on `class` or don't.
typedef struct {
  int end, class;
} Run;

// The runs between two rows of cells. `ends` has the first pixel past the reach of each column.
KERNEL void find_runs(const int *upper, const int *lower, const int *ends, int cells, Run *runs) {
  Run run = {0, DISPUTED};
  ROLLED_FOR (int i = 0; i < cells; i++) {
    int own = upper[i], next = least(i + 1, cells - 1);
    int class = (own ^ upper[next]) | (own ^ lower[i]) | (own ^ lower[next]) ? DISPUTED : own;
    if (class != run.class) *runs++ = run, run.class = class;
    run.end = ends[i];
  }
  *runs = run;
}

// `mask` has `bytes` for each pixel, and `counts` gets the pixels of each class. `scratch` has room for the arrays
// below.
EXPORTED("paint")
void paint(const float *scores, int map_width, int map_height, int channels, int class_count, float threshold,
           Byte *mask, int width, int height, int bytes, int *counts, int *scratch) {
  Map map = {scores, map_width, map_height, channels, class_count, threshold};
  int *classes = scratch, *ends = classes + map.width * map.height;
  Run *runs = (Run *)(ends + map.width);
  Neighbours *columns = (Neighbours *)(runs + map.width + 1);
  float *between = (float *)(columns + width);
  __builtin_memset(counts, 0, 4 * class_count);
  if (!width) return;
  classify(map, classes);
  ROLLED_FOR (int x = 0; x < width; x++) columns[x] = neighbours_of(x, width, map.width);
  ROLLED_FOR (int i = 0, x = 0; i < map.width; ends[i++] = x)
    while (x < width && columns[x].first == i) x++;
  for (int y = 0, runs_row = -1; y < height; y++, mask += width * bytes) {
    Neighbours row = neighbours_of(y, height, map.height);
    if (row.first != runs_row)
      find_runs(classes + row.first * map.width, classes + row.second * map.width, ends, map.width, runs);
    runs_row = row.first;
    int x = 0;
    for (const Run *run = runs; x < width; run++) {
      if (run->class != DISPUTED && bytes == 1) {
        __builtin_memset(mask + x, run->class, run->end - x);
        counts[run->class] += run->end - x, x = run->end;
      }
      ROLLED_FOR (; x < run->end; x++) {
        int class = run->class == DISPUTED ? class_between(&map, columns[x], row, between) : run->class;
        ROLLED_FOR (int i = 0; i < bytes; i++) mask[x * bytes + i] = class >> 8 * i;
        counts[class]++;
      }
    }
  }
}
