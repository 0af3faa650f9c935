// Generated from `backends/wasm/records.py`, which says what the fields mean.
#pragma once

enum { PANEL = 8, MOST_TAPS = 128 };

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
} Type;

typedef struct {
  const float *scale;
  const float *residual;
  float low;
  float high;
  const float *slope;
} Finish;

typedef struct {
  const float *x;
  float *y;
  int width;
  int channels;
  int out_width;
  int outputs;
  const float *weights;
  const float *bias;
  const float *zeros;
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
  Finish finish;
} Window;

typedef struct {
  Window window;
  const float *b;
  int length;
  int a_step;
  int b_step;
} Products;

typedef struct {
  Window window;
  const char *whole;
  const float *scales;
  int bits;
  int block;
  int at_once;
} NarrowProduct;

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
  enum {
    RUN_CONVOLVE,
    RUN_DEPTHWISE,
    RUN_MAX_POOL,
    RUN_AVERAGE_POOL,
    RUN_SUM,
    RUN_LARGEST,
    RUN_SMALLEST,
    RUN_SOFTMAX,
    RUN_MULTIPLY_MATRICES,
    RUN_MULTIPLY_NARROW,
    RUN_UNARY,
    RUN_BINARY,
    RUN_MIXED,
    RUN_COPY,
    RUN_GATHER,
    RUN_CHECK,
    RUN_JUMP,
  } kernel;
  union {
    Window convolve;
    Window depthwise;
    Window max_pool;
    Window average_pool;
    Along sum;
    Along largest;
    Along smallest;
    Along softmax;
    Products multiply_matrices;
    NarrowProduct multiply_narrow;
    Unary unary;
    Binary binary;
    Mixed mixed;
    Copy copy;
    Gather gather;
    Check check;
    Jump jump;
    int words[31];
  };
} Step;

_Static_assert(sizeof(Step) == 128, "a record is too long");

#define KERNELS(X) \
  X(convolve, RUN_CONVOLVE) \
  X(depthwise, RUN_DEPTHWISE) \
  X(max_pool, RUN_MAX_POOL) \
  X(average_pool, RUN_AVERAGE_POOL) \
  X(sum, RUN_SUM) \
  X(largest, RUN_LARGEST) \
  X(smallest, RUN_SMALLEST) \
  X(softmax, RUN_SOFTMAX) \
  X(multiply_matrices, RUN_MULTIPLY_MATRICES) \
  X(multiply_narrow, RUN_MULTIPLY_NARROW) \
  X(unary, RUN_UNARY) \
  X(binary, RUN_BINARY) \
  X(mixed, RUN_MIXED) \
  X(copy, RUN_COPY) \
  X(gather, RUN_GATHER)
