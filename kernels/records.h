// Generated from `backends/wasm/records.py`, which says what the fields mean.
#pragma once

enum { PANEL = 8, LANE = 4 };
#define MASKED -1e+30f

typedef enum {
  FUNCTION_CLAMP,
  FUNCTION_ROUND_EVEN,
  FUNCTION_FLOOR,
  FUNCTION_CEIL,
  FUNCTION_ABS,
  FUNCTION_NEG,
  FUNCTION_SQRT,
  FUNCTION_RECIPROCAL,
  FUNCTION_EXP,
  FUNCTION_LOG,
  FUNCTION_SIN,
  FUNCTION_COS,
  FUNCTION_SIGMOID,
  FUNCTION_TANH,
  FUNCTION_GELU,
  FUNCTION_HARD_SWISH,
  FUNCTION_ELU,
  FUNCTION_SILU,
  FUNCTION_GELU_SLOPE,
} Function;

typedef enum {
  OPERATION_ADD,
  OPERATION_SUB,
  OPERATION_MUL,
  OPERATION_DIV,
  OPERATION_MAX,
  OPERATION_MIN,
  OPERATION_POW,
  OPERATION_PRELU,
  OPERATION_EQUAL,
  OPERATION_NOT_EQUAL,
  OPERATION_LESSER,
  OPERATION_LESSER_OR_EQUAL,
  OPERATION_LOGICAL_AND,
  OPERATION_LOGICAL_OR,
  OPERATION_LOGICAL_XOR,
  OPERATION_WHERE,
  OPERATION_CAST,
} Operation;

typedef enum {
  TYPE_FLOAT32,
  TYPE_INT32,
  TYPE_INT8,
  TYPE_UINT8,
  TYPE_INT64,
  TYPE_FLOAT16,
  TYPE_INT16,
  TYPE_UINT16,
  TYPE_UINT32,
} Type;

typedef enum {
  FORMAT_FLOATS,
  FORMAT_HALVES,
  FORMAT_BYTES,
  FORMAT_NIBBLES,
  FORMAT_ROWS,
  FORMAT_STRIDED,
} Format;

typedef struct {
  const float *scale;
  const float *residual;
  int clamps;
  float low;
  float high;
  const float *slope;
} Finish;

typedef struct {
  const void *x;
  void *y;
  int width;
  int channels;
  int out_width;
  int outputs;
  int x_step;
  int y_step;
  int batch;
  int height;
  int out_height;
  int window_height;
  int window_width;
  int stride_y;
  int stride_x;
  int dilation_y;
  int dilation_x;
  int top;
  int left;
  int groups;
  const char *weights;
  Format format;
  int group_bytes;
  const float *scales;
  int blocks;
  int at_once;
  int skips_zeros;
  int row_step;
  int column_step;
  const float *bias;
  const char *zeros;
  Finish finish;
} Window;

typedef struct {
  Window window;
  const int *offsets;
  int length;
  const int *columns;
  const int *terms;
} Products;

typedef struct {
  Window window;
  int tiles;
} Winograd;

typedef struct {
  Window window;
  const int *starts;
  const char *places;
} Sparse;

typedef struct {
  int zero;
  int low;
  int high;
  int flip;
} Bytewise;

typedef struct {
  Window window;
  Bytewise input;
  Bytewise output;
  int weight_zero;
  const float *totals;
  const float *rounding;
  int items;
  int rows;
  int row_bytes;
  int verdict;
} IntegerWindow;

typedef struct {
  const char *x;
  char *y;
  int length;
  Bytewise bytes;
  float scale;
} Conversion;

typedef struct {
  const char *x;
  int steps[4];
  int flip;
  int number;
} Real;

typedef struct {
  char *y;
  int sizes[4];
  Bytewise output;
  Real a;
  Real b;
  int offset;
  int shift;
  float scale;
} Combining;

typedef struct {
  const char *x;
  char *y;
  int rows;
  int size;
  int flip;
  int gives_place;
} ByteRows;

typedef struct {
  const char *x;
  int *y;
  int rows;
  int size;
  int are_nibbles;
} ByteSums;

typedef struct {
  const char *x;
  char *y;
  const char *table;
  int length;
} Table;

typedef struct {
  const float *x;
  char *y;
  float *ranges;
  int items;
  int size;
} Rounding;

typedef struct {
  const float *x;
  float *y;
  Function function;
  int length;
  float low;
  float high;
} Unary;

typedef struct {
  const float *a;
  const float *b;
  float *y;
  Operation operation;
  int sizes[4];
  int a_steps[4];
  int b_steps[4];
  float low;
  float high;
} Binary;

typedef struct {
  const char *x;
  Type type;
  int steps[4];
} Term;

typedef struct {
  char *y;
  Type type;
  Operation operation;
  int sizes[4];
  Term a;
  Term b;
  Term c;
} Mixed;

typedef struct {
  const float *x;
  float *y;
  int outer;
  int size;
  int inner;
  float divisor;
} Along;

typedef struct {
  const float *x;
  float *y;
  int rows;
  int size;
  const int *columns;
  const float *mask;
  const int *mask_rows;
  float low;
  float high;
} MaskedRows;

typedef struct {
  const float *x;
  float *y;
  int rows;
  int size;
  int is_centred;
  float epsilon;
  const float *scale;
  const float *bias;
} Normalization;

typedef struct {
  const float *x;
  float *y;
  const int *below;
  const float *shares;
  int outer;
  int size;
  int inner;
  int length;
} Interpolation;

typedef struct {
  const char *x;
  char *y;
  int width;
  int sizes[5];
  int x_steps[5];
  int y_steps[5];
  const int *starts;
  const int *bounds;
  int rank;
} Copy;

typedef struct {
  const char *x;
  char *y;
  const char *indices;
  Type type;
  int outer;
  int size;
  int inner;
  int length;
} Gather;

typedef struct {
  const char *x;
  char *y;
  Type type;
  Operation operation;
  int is_running;
  int outer;
  int size;
  int inner;
} Fold;

typedef struct {
  const float *x;
  float *y;
  int *places;
  Type type;
  int rows;
  int size;
  int k;
} Top;

typedef struct {
  const float *boxes;
  const float *scores;
  const float *overlap;
  const float *least;
  const float *sigma;
  int *places;
  float *y;
  int *counts;
  int rows;
  int size;
  int most;
} Suppression;

typedef struct {
  const float *x;
  float *y;
  const double *window;
  const double *turns;
  const int *order;
  int rows;
  int size;
  int frames;
  int stride;
  int width;
  int length;
} Fourier;

typedef struct {
  const float *x;
  float *y;
  int length;
} Magnitude;

typedef struct {
  int steps;
  int size;
  int batch;
  int backward;
  const float *weights;
  const float *c;
  float *cs;
  float *gates;
} Recurrence;

typedef struct {
  Recurrence recurrence;
  const float *fed;
  const float *h;
  float *hs;
} History;

typedef struct {
  Recurrence recurrence;
  const float *of_hs;
  const float *of_cs;
  float *of_sums;
  float *of_h;
  float *of_c;
} Gradients;

typedef struct {
  const char *x;
  Type type;
  int length;
  int least;
  const int *most;
  int period;
} Check;

typedef struct {
  const char *flag;
  int when;
  int distance;
} Jump;

typedef struct {
  char *value;
} HostCall;

typedef struct {
  enum {
    RUN_CONVOLVE,
    RUN_DEPTHWISE,
    RUN_MAX_POOL,
    RUN_AVERAGE_POOL,
    RUN_MULTIPLY_INTEGERS,
    RUN_DEPTHWISE_BYTES,
    RUN_AVERAGE_BYTES,
    RUN_AVERAGE_IMAGE_BYTES,
    RUN_LARGEST_BYTES,
    RUN_SUM,
    RUN_LARGEST,
    RUN_SMALLEST,
    RUN_PLACE_OF_LARGEST,
    RUN_RUNNING_SUM,
    RUN_SOFTMAX,
    RUN_VISIBLE,
    RUN_GATHER,
    RUN_SCATTER,
    RUN_SCATTER_ADD,
    RUN_MEASURE,
    RUN_ROUND_ITEMS,
    RUN_MULTIPLY_MATRICES,
    RUN_WINOGRAD,
    RUN_QUANTIZE,
    RUN_DEQUANTIZE,
    RUN_ADD_BYTES,
    RUN_MULTIPLY_BYTES,
    RUN_LARGEST_IN_ROWS,
    RUN_SUM_BYTES,
    RUN_MULTIPLY_SPARSE,
    RUN_LOOK_UP,
    RUN_MASKED_SOFTMAX,
    RUN_NORMALIZE,
    RUN_INTERPOLATE,
    RUN_UNARY,
    RUN_BINARY,
    RUN_MIXED,
    RUN_WIDE,
    RUN_FOLD,
    RUN_TOP_K,
    RUN_SUPPRESS,
    RUN_FOURIER,
    RUN_MAGNITUDE,
    RUN_COPY,
    RUN_LSTM_HISTORY,
    RUN_LSTM_GRADIENTS,
    RUN_CHECK,
    RUN_JUMP,
    RUN_CALL,
  } kernel;
  int grid;
  char *scratch;
  int scratch_bytes;
  union {
    Window convolve;
    Window depthwise;
    Window max_pool;
    Window average_pool;
    IntegerWindow multiply_integers;
    IntegerWindow depthwise_bytes;
    IntegerWindow average_bytes;
    IntegerWindow average_image_bytes;
    IntegerWindow largest_bytes;
    Along sum;
    Along largest;
    Along smallest;
    Along place_of_largest;
    Along running_sum;
    Along softmax;
    Along visible;
    Gather gather;
    Gather scatter;
    Gather scatter_add;
    Rounding measure;
    Rounding round_items;
    Products multiply_matrices;
    Winograd winograd;
    Conversion quantize;
    Conversion dequantize;
    Combining add_bytes;
    Combining multiply_bytes;
    ByteRows largest_in_rows;
    ByteSums sum_bytes;
    Sparse multiply_sparse;
    Table look_up;
    MaskedRows masked_softmax;
    Normalization normalize;
    Interpolation interpolate;
    Unary unary;
    Binary binary;
    Mixed mixed;
    Mixed wide;
    Fold fold;
    Top top_k;
    Suppression suppress;
    Fourier fourier;
    Magnitude magnitude;
    Copy copy;
    History lstm_history;
    Gradients lstm_gradients;
    Check check;
    Jump jump;
    HostCall call;
    int words[52];
  };
} Step;

_Static_assert(sizeof(Step) == 224, "a record is too long");

#define EACH_FUNCTION(X) X(CLAMP) X(ROUND_EVEN) X(FLOOR) X(CEIL) X(ABS) X(NEG) X(SQRT) X(RECIPROCAL) X(EXP) X(LOG) X(SIN) X(COS) X(SIGMOID) X(TANH) X(GELU) X(HARD_SWISH) X(ELU) X(SILU) X(GELU_SLOPE)

#define KERNELS(X) \
  X(convolve, RUN_CONVOLVE) \
  X(depthwise, RUN_DEPTHWISE) \
  X(max_pool, RUN_MAX_POOL) \
  X(average_pool, RUN_AVERAGE_POOL) \
  X(multiply_integers, RUN_MULTIPLY_INTEGERS) \
  X(depthwise_bytes, RUN_DEPTHWISE_BYTES) \
  X(average_bytes, RUN_AVERAGE_BYTES) \
  X(average_image_bytes, RUN_AVERAGE_IMAGE_BYTES) \
  X(largest_bytes, RUN_LARGEST_BYTES) \
  X(sum, RUN_SUM) \
  X(largest, RUN_LARGEST) \
  X(smallest, RUN_SMALLEST) \
  X(place_of_largest, RUN_PLACE_OF_LARGEST) \
  X(running_sum, RUN_RUNNING_SUM) \
  X(softmax, RUN_SOFTMAX) \
  X(visible, RUN_VISIBLE) \
  X(gather, RUN_GATHER) \
  X(scatter, RUN_SCATTER) \
  X(scatter_add, RUN_SCATTER_ADD) \
  X(measure, RUN_MEASURE) \
  X(round_items, RUN_ROUND_ITEMS) \
  X(multiply_matrices, RUN_MULTIPLY_MATRICES) \
  X(winograd, RUN_WINOGRAD) \
  X(quantize, RUN_QUANTIZE) \
  X(dequantize, RUN_DEQUANTIZE) \
  X(add_bytes, RUN_ADD_BYTES) \
  X(multiply_bytes, RUN_MULTIPLY_BYTES) \
  X(largest_in_rows, RUN_LARGEST_IN_ROWS) \
  X(sum_bytes, RUN_SUM_BYTES) \
  X(multiply_sparse, RUN_MULTIPLY_SPARSE) \
  X(look_up, RUN_LOOK_UP) \
  X(masked_softmax, RUN_MASKED_SOFTMAX) \
  X(normalize, RUN_NORMALIZE) \
  X(interpolate, RUN_INTERPOLATE) \
  X(unary, RUN_UNARY) \
  X(binary, RUN_BINARY) \
  X(mixed, RUN_MIXED) \
  X(wide, RUN_WIDE) \
  X(fold, RUN_FOLD) \
  X(top_k, RUN_TOP_K) \
  X(suppress, RUN_SUPPRESS) \
  X(fourier, RUN_FOURIER) \
  X(magnitude, RUN_MAGNITUDE) \
  X(copy, RUN_COPY) \
  X(lstm_history, RUN_LSTM_HISTORY) \
  X(lstm_gradients, RUN_LSTM_GRADIENTS)
