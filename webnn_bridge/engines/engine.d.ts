// What every engine is to `backends/engine.py`. Python decides everything; an engine knows no operator.
// Plans and tensors go by numbers that the caller chooses, from one series.

import type { PyBuffer } from "pyodide/ffi";

export interface Plan<Body> {
  inputs: MLOperandDescriptor[];
  outputs: MLOperandDescriptor[];
  body: Body;
}

/** JavaScript's own array, or a Python sequence, which is lent for the length of one call. */
export type List<Item, PythonItem = Item> = Item[] | { get(index: number): PythonItem; length: number };

/** Flat bytes. */
export type Arrays = List<Uint8Array, PyBuffer>;

/**
 * A run's inputs and then its outputs. Each is bytes to copy from or to, or the number of a tensor that stays in the
 * engine. An absent input is zeros. An output with an input's number takes that input's place.
 */
export type Values = List<Uint8Array | number | undefined>;

export interface Engine {
  /** Gives the words of a check that failed, if one did. */
  run(plan: number, values: Values): unknown;
  read(tensors: List<number>, arrays: Arrays): unknown;
  /** Takes the number of a plan or of a tensor. One that was never made is ignored. */
  free(number: number): void;
}
