// An LSTM as it trains: all its steps there, and all of them back. `ops/unfolding.py` has the formulas.
//
// Tensors are [time][features][batch]. Threads share the examples, which never meet, and take PANEL of them at a time.
#pragma once

#include "convolution.h"
#include "elementwise.h"

// The `rows` of a matrix times a panel. It stands alone, so that its loop has all the registers.
KERNEL void multiply_columns(Pair *y, const float *weights, int rows, const Pair *panel, int depth) {
  for (int row = 0; row < rows; row += ROWS) {
    Vector sums[2 * ROWS] = {0};
    const float *w[ROWS];
    const Pair *x = panel;
    UNROLLED_FOR (int i = 0; i < ROWS; i++) w[i] = weights + least(row + i, rows - 1) * depth;
    ROLLED
    do {
      add_term(sums, (const float *)x, w);
      UNROLLED_FOR (int i = 0; i < ROWS; i++) w[i]++;
    } while (++x != panel + depth);
    UNROLLED_FOR (int i = 0; i < ROWS; i++) y[row + i] = pair(sums[2 * i], sums[2 * i + 1]);
  }
}

// Whole cache lines, if there are enough examples.
INLINE Span examples_of(const Recurrence *p, Share share) {
  return span_of(share, p->batch, p->batch >= 32 ? 16 : PANEL);
}

// The scratch holds a panel of h, and one of the gates' sums.
KERNEL void lstm_history(const History *given, Share share) {
  const History u = *given;
  const Recurrence p = u.recurrence;
  int block = p.size * p.batch;
  Pair *panel = (Pair *)share.scratch, *sums = panel + p.size;
  Span examples = examples_of(&p, share);
  const float *h = u.h, *c = p.c;
  for (int turn = 0; turn < p.steps; turn++) {
    int t = p.backward ? p.steps - 1 - turn : turn;
    for (int first = examples.first; first < examples.last; first += PANEL) {
      int count = examples.last - first;
      for (int j = 0; j < p.size; j++) panel[j] = load_pair(h + j * p.batch + first);
      multiply_columns(sums, p.weights, 4 * p.size, panel, p.size);
      for (int j = 0, at = 4 * t * block + first; j < 4 * p.size; j++, at += p.batch) {
        Pair sum = sums[j] + load_pair(u.fed + at);
        sums[j] = j < 3 * p.size ? evaluate(FUNCTION_SIGMOID, sum) : evaluate(FUNCTION_TANH, sum);
        store_pair(p.gates + at, sums[j], count);
      }
      for (int j = 0, at = first; j < p.size; j++, at += p.batch) {
        Pair cell = sums[p.size + j] * load_pair(c + at) + sums[j] * sums[3 * p.size + j];
        store_pair(p.cs + t * block + at, cell, count);
        store_pair(u.hs + t * block + at, sums[2 * p.size + j] * evaluate(FUNCTION_TANH, cell), count);
      }
    }
    h = u.hs + t * block, c = p.cs + t * block;
  }
}

// The weights are transposed. The scratch holds a panel of the sums' gradients, and one of h's.
KERNEL void lstm_gradients(const Gradients *given, Share share) {
  const Gradients u = *given;
  const Recurrence p = u.recurrence;
  int block = p.size * p.batch;
  Pair *panel = (Pair *)share.scratch, *sums = panel + 4 * p.size;
  Span examples = examples_of(&p, share);
  for (int turn = 0; turn < p.steps; turn++) {
    int t = p.backward ? turn : p.steps - 1 - turn;
    const float *before = turn == p.steps - 1 ? p.c : p.cs + (p.backward ? t + 1 : t - 1) * block;
    for (int first = examples.first; first < examples.last; first += PANEL) {
      int count = examples.last - first;
      for (int j = 0, at = first; j < p.size; j++, at += p.batch) {
        const float *gates = p.gates + 4 * t * block + at;
        Pair i = load_pair(gates), f = load_pair(gates + block), o = load_pair(gates + 2 * block),
             g = load_pair(gates + 3 * block);
        Pair of_h = load_pair(u.of_hs + t * block + at), of_c = load_pair(u.of_cs + t * block + at);
        if (turn) of_h += load_pair(u.of_h + at), of_c += load_pair(u.of_c + at);
        Pair squashed = evaluate(FUNCTION_TANH, load_pair(p.cs + t * block + at)), one = K2(1);
        of_c += of_h * o * (one - squashed * squashed);
        Pair slopes[4] = {of_c * g * i * (one - i), of_c * load_pair(before + at) * f * (one - f),
                          of_h * squashed * o * (one - o), of_c * i * (one - g * g)};
        UNROLLED_FOR (int k = 0; k < 4; k++)
          store_pair(u.of_sums + (4 * t + k) * block + at, panel[k * p.size + j] = slopes[k], count);
        store_pair(u.of_c + at, of_c * f, count);
      }
      multiply_columns(sums, p.weights, p.size, panel, 4 * p.size);
      for (int j = 0; j < p.size; j++) store_pair(u.of_h + j * p.batch + first, sums[j], count);
    }
  }
}
