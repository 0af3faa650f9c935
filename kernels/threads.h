// The main thread offers the parts of a step, and takes them itself like any worker. So it never waits for one that
// is asleep or hasn't started, only for a part that one has taken.
#pragma once

#include "sharing.h"

static void perform(const Step *step, Share share);

#ifdef __wasm_atomics__

#include <stdatomic.h>

enum { MOST_PARTS = 32, PARTS_PER_THREAD = 4, SPINS_BEFORE_SLEEP = 1 << 19 };

#define APART _Alignas(64)         // on a cache line of its own
static APART atomic_uint untaken;  // a bit for each part
static APART atomic_int finished;
static APART atomic_int bell, is_running, has_failed, generation, is_awake[MOST_PARTS];
static APART struct {
  const Step *step;
  int parts, threads;
} job;

// Does one part, if any is left. A thread starts on the same stretch in each step, whose input is in its cache.
static int help(int thread) {
  unsigned parts = untaken;
  if (!parts) return 0;
  int count = job.parts, threads = job.threads;  // these may be a later step's, which only spoils the choice
  if (thread >= threads) return 0;
  unsigned own = parts & ((1ull << (thread + 1) * count / threads) - (1ull << thread * count / threads));
  int part = own ? __builtin_ctz(own) : 31 - __builtin_clz(parts);
  if (!(atomic_fetch_and(&untaken, ~(1u << part)) >> part & 1)) return 1;
  if (thread >= job.threads) return untaken |= 1u << part, 0;  // it was held up until a run that has no scratch for it
  perform(job.step, (Share){part, job.parts, job.step->scratch + thread * job.step->scratch_bytes});
  finished++;
  return 1;
}

static void ring(void) {
  bell++;
  __builtin_wasm_memory_atomic_notify((int *)&bell, -1);
}

// A worker's life, until `stop`. It spins only between the steps of a run.
EXPORTED("serve") void serve(int thread, int own_generation) {
  for (int heard = bell; generation == own_generation; heard = bell) {
    is_awake[thread] = 1;
    for (int spins = 0;
         is_running && thread < job.threads && generation == own_generation && spins < SPINS_BEFORE_SLEEP; spins++) {
      if (help(thread)) spins = 0;
    }
    is_awake[thread] = 0;
    __builtin_wasm_memory_atomic_wait32((int *)&bell, heard, -1);
  }
}

// Ends the loop of every worker, and gives the generation of the workers to come.
EXPORTED("stop") int stop(void) {
  generation++;
  untaken = has_failed = 0;
  ring();
  return generation;
}

EXPORTED("fail") void fail(void) { has_failed = 1; }

static void begin_run(int threads) {
  job.threads = least(threads, MOST_PARTS);
  is_running = 1;
}

static void end_run(void) { is_running = 0; }

// Gives whether all of it was done. A worker that was killed says nothing, so one that takes seconds too long is dead.
static int share_out(const Step *step) {
  int parts = least(least(step->grid, MOST_PARTS), PARTS_PER_THREAD * job.threads);
  if (parts < 2 || job.threads < 2) return perform(step, (Share){0, 1, step->scratch}), 1;
  if (parts > job.threads) parts -= parts % job.threads;
  job.step = step, job.parts = parts;
  finished = 0;
  untaken = -1u >> (32 - parts);
  for (int thread = 1; thread < job.threads; thread++) {
    if (is_awake[thread]) continue;
    ring();
    break;
  }
  for (long long patience = (1ll << 34) + ((long long)step->grid << 16); finished < parts; patience--) {
    if (untaken) help(0);
    else if (has_failed || patience <= 0) return 0;
  }
  return 1;
}

#else

static void begin_run(int threads) {}
static void end_run(void) {}
static int share_out(const Step *step) { return perform(step, (Share){0, 1, step->scratch}), 1; }

#endif
