// Runs plans on the kernels of `kernels/`, in a memory of their own.

import { arrayType } from "../arrays.js";
import { openHeap } from "./heap.js";
import { borrow, item, kinds } from "./lists.js";
import { openThreadPool } from "./thread_pool.js";

/**
 * @import { Arrays, Engine, List, Plan, Values } from "./engine.js"
 * @import { Block } from "./heap.js"
 */

/**
 * A step is a few words: the number of a kernel, and its record. An address is an offset in a region. Region 0 is the
 * arena, and the inputs, the outputs and the weights follow.
 *
 * @typedef {object} Body
 * @property {number[]} words
 * @property {number} steps The number of steps.
 * @property {number[]} links Pairs of a word that is an address, and its region.
 * @property {number} arena The arena's bytes. A run has it only while it lasts, so plans at rest take no memory.
 * @property {number} scratch The bytes of working memory that each thread has after the arena.
 * @property {number} grid The most parts that a step is worth cutting into.
 * @property {(number | null)[]} inPlace For each output, the input that its steps overwrite to make it.
 * @property {Record<number, string[]>} checks For each step that can fail, the words to say the value between.
 * @property {Record<number, Call>} calls By their first steps.
 * @property {boolean} loops Whether a run may have no end.
 *
 * @typedef {object} Call A call of one of the host's functions.
 * @property {string} name
 * @property {any} settings
 * @property {MLOperandDescriptor[]} inputs
 * @property {MLOperandDescriptor[]} results
 * @property {number[]} words The word that has the address of each input and result.
 */

/**
 * @typedef {object} Program
 * @property {Omit<Body, "words" | "links">} body
 * @property {number} inputs
 * @property {number} threads
 * @property {MLOperandDescriptor[]} ports Its inputs and its outputs.
 * @property {number[]} sizes The bytes of each of those.
 * @property {Map<Call, { number: number, places: number[] }>} callees The plans that calls are bound to, with the
 *   place among the call's values of each of their ports.
 * @property {Block} steps
 * @property {{ start: number, places: number[] }[]} regions Where each lies now, and the words that point into it.
 * @property {Float64Array} times The milliseconds of each step, in timed runs.
 * @property {Run} [run] The run that is under way.
 *
 * @typedef {{ given: ReturnType<typeof kinds>, ports: Block[], own: Set<Block>, next: number, pauseAt: number }} Run
 */

const MS_BETWEEN_PAUSES = 20;
const ALL_STEPS = 2 ** 31 - 1;
/** 4 GiB and 256 MiB. With less than that, memory for the model matters more than threads. */
const [MOST_PAGES, FEWEST_SHARED_PAGES] = [1 << 16, 1 << 12];

/** @type {(descriptor: MLOperandDescriptor) => number} */
const sizeOf = ({ dataType, shape }) => shape.reduce((a, b) => a * b, Number(dataType.match(/\d+/) ?? 8) / 8);

/** @implements {Engine} */
class Kernels {
  #exports;
  #heap;
  #memory;
  #pool;
  /** @type {Map<number, any>} Blocks and programs. */
  #held = new Map();
  /** @type {Set<number>} The programs that have threads. */
  #threaded = new Set();

  /**
   * @param {WebAssembly.Module} module
   * @param {WebAssembly.Memory} memory
   */
  constructor(module, memory) {
    const imports = /** @type {any} */ ({ Math, env: { memory } });
    const exports = /** @type {any} */ (new WebAssembly.Instance(module, imports).exports);
    this.#exports = exports;
    this.#memory = memory;
    this.#heap = openHeap(memory, exports.__heap_base.value);
    this.#pool = openThreadPool({ module, memory, exports, heap: this.#heap });
    /** Which of `integer_products.h`'s dot products suits this processor. */
    this.dot = exports.probe();
  }

  /** A promise, if some threads have yet to start. */
  starting() {
    return this.#pool.starting();
  }

  /**
   * @param {number} number
   * @param {Plan<Body> | string} given A plan, or its JSON.
   * @param {List<number>} weights The tensors that hold them, which must outlast the plan.
   * @param {number} threads No more than 1, unless the memory is shared.
   */
  load(number, given, weights, threads) {
    /** @type {Plan<Body>} */
    const { inputs, outputs, body: whole } = typeof given === "string" ? JSON.parse(given) : given;
    const { words, links, ...body } = whole;
    const ports = [...inputs, ...outputs];
    const sizes = ports.map(sizeOf);
    /** @type {Program} */
    const program = {
      body,
      inputs: inputs.length,
      threads: Math.max(1, Math.min(threads, body.grid)),
      ports,
      sizes,
      callees: new Map(),
      steps: this.#heap.allocate(4 * words.length),
      regions: Array.from({ length: 1 + sizes.length + weights.length }, () => ({ start: 0, places: [] })),
      times: new Float64Array(body.steps),
    };
    this.#held.set(number, program);
    this.#words(program).set(words);
    for (let i = 0; i < links.length; i += 2) program.regions[links[i + 1]].places.push(links[i]);
    const blocks = Array.from({ length: weights.length }, (_, i) => this.#held.get(item(weights, i)));
    this.#link(program, 1 + sizes.length, blocks);
    if (program.threads > 1) this.#threaded.add(number);
    this.#pool.spawn(program.threads);
  }

  /**
   * A loop pauses now and then. The call then gives true, and must be made again, or the run abandoned.
   * So it must after it gives the number of a step that calls the host, once that has had `giveResults`.
   * It gives false if a thread has died. If memory runs out it throws, having changed no tensor.
   *
   * @param {number} number
   * @param {Values} values
   * @param {any} [immediate] Those of the host's functions that never wait. Their arguments last until they return.
   *   Unless it is timed, a run stops neither for these, nor for the calls that are bound to plans.
   */
  run(number, values, isTimed = false, immediate = {}) {
    /** @type {Program} */
    const program = this.#held.get(number);
    let isPaused = false;
    try {
      this.#pool.spawn(program.threads);
      const run = program.run ?? this.#begin(program, values);
      let outcome = this.#advance(program, run, values, isTimed);
      while (!isTimed && typeof outcome === "number" && this.#answered(program, immediate))
        outcome = this.#advance(program, run, values, isTimed);
      isPaused = outcome === true || typeof outcome === "number";
      return outcome;
    } finally {
      if (!isPaused) this.abandon(number);
    }
  }

  /**
   * Do a run's steps until it ends, fails or pauses. The outcome is that of `run`.
   *
   * @param {Program} program
   * @param {Run} run
   * @param {Values} values
   * @param {boolean} isTimed
   */
  #advance(program, run, values, isTimed) {
    const count = program.body.steps;
    run.pauseAt ||= program.body.loops ? performance.now() + MS_BETWEEN_PAUSES : 0;
    const { pauseAt } = run;
    for (let fuel = pauseAt || isTimed ? 1 : ALL_STEPS; run.next < count; fuel *= isTimed ? 1 : 2) {
      const [step, started] = [run.next, fuel < ALL_STEPS ? performance.now() : 0];
      if (started > pauseAt && pauseAt) {
        run.pauseAt = 0;
        return true;
      }
      run.next = this.#exports.run(program.steps.start, count, step, fuel, program.threads);
      if (isTimed) program.times[step] += performance.now() - started;
      if (run.next < 0) {
        run.next = ~run.next;
        if (run.next in program.body.calls) return run.next;
        const words = program.body.checks[run.next];
        if (!words) this.#pool.stop();
        return words?.join(String(this.#exports.culprit())) ?? false;
      }
    }
    this.#end(program, run, values);
  }

  /**
   * Copy the inputs of the call that a run has stopped for.
   *
   * @param {number} number
   * @param {Values} arrays
   */
  takeArguments(number, arrays) {
    const { blocks } = this.#call(this.#held.get(number));
    for (let i = 0; i < arrays.length; i++)
      borrow(arrays, i, (bytes) => bytes.set(this.#heap.bytes(blocks[i])));
  }

  /**
   * Copy the outputs of that call in, and go past it.
   *
   * @param {number} number
   * @param {Values} arrays
   */
  giveResults(number, arrays) {
    const program = this.#held.get(number);
    const { call, blocks } = this.#call(program);
    for (const [i, block] of blocks.slice(call.inputs.length).entries())
      borrow(arrays, i, (bytes) => this.#heap.bytes(block).set(bytes));
    program.run.next += blocks.length;
  }

  /**
   * Have another plan answer the call that a run has stopped for in future, on its values where they lie. Nothing
   * changes if the plan takes other types, overwrites an input, or may pause.
   *
   * @param {number} number
   * @param {number} callee
   * @param {List<number>} inputs The place among the call's inputs of each of the callee's.
   */
  bind(number, callee, inputs) {
    /** @type {Program[]} */
    const [program, { body, ports }] = [this.#held.get(number), this.#held.get(callee)];
    const { call, types } = this.#call(program);
    const places = ports.map((_, i) =>
      i < inputs.length ? item(inputs, i) : i - inputs.length + call.inputs.length,
    );
    const fits = places.every(
      (place, i) => types[place].dataType === ports[i].dataType && sizeOf(types[place]) === sizeOf(ports[i]),
    );
    if (fits && !body.loops && body.inPlace.every((source) => source === null))
      program.callees.set(call, { number: callee, places });
  }

  /**
   * The call that a run has stopped for, and where its inputs and its results lie.
   *
   * @param {Program} program
   */
  #call(program) {
    const [call, steps] = [program.body.calls[Number(program.run?.next)], this.#words(program)];
    const types = [...call.inputs, ...call.results];
    return {
      call,
      types,
      blocks: types.map((type, i) => ({ start: steps[call.words[i]], size: sizeOf(type) })),
    };
  }

  /**
   * Answer the call that a run has stopped for without the host, and go past it. A call that fails, or whose callee
   * has been freed, is left to the host. That can free memory for it, compile the model again, or say what is wrong.
   *
   * @param {Program} program
   * @param {any} immediate
   */
  #answered(program, immediate) {
    const { call, types, blocks } = this.#call(program);
    const callee = program.callees.get(call);
    try {
      if (callee)
        this.#runOn(
          callee.number,
          callee.places.map((place) => blocks[place]),
        );
      else if (call.name in immediate) {
        const views = blocks.map((block, i) => this.#heap.view(block, arrayType(types[i].dataType)));
        const inputs = views.splice(0, call.inputs.length);
        for (const [i, result] of immediate[call.name](inputs, call.settings).entries()) views[i].set(result);
      } else return false;
    } catch {
      return false;
    }
    /** @type {Run} */ (program.run).next += blocks.length;
    return true;
  }

  /**
   * Run a plan on blocks that another's run has.
   *
   * @param {number} number
   * @param {Block[]} ports
   */
  #runOn(number, ports) {
    /** @type {Program} */
    const program = this.#held.get(number);
    const arena = this.#heap.allocate(program.body.arena + program.body.scratch * program.threads);
    program.run = { given: [], ports, own: new Set([arena]), next: 0, pauseAt: 0 };
    this.#link(program, 0, [arena, ...ports]);
    if (this.run(number, []) !== undefined) throw new Error("the callee failed");
  }

  /** @param {number} number The plan whose run is over. It may have been freed meanwhile. */
  abandon(number) {
    /** @type {Program | undefined} */
    const program = this.#held.get(number);
    if (!program) return;
    for (const block of program.run?.own ?? []) this.#heap.free(block);
    program.run = undefined;
  }

  /** @param {number} number */
  takeTimes(number) {
    const { times } = this.#held.get(number);
    const taken = [...times];
    times.fill(0);
    return taken;
  }

  /**
   * @param {number} number
   * @param {Arrays} arrays A list of one array.
   */
  write(number, arrays) {
    borrow(arrays, 0, (bytes) => {
      const block = this.#heap.allocate(bytes.length);
      this.#held.set(number, block);
      this.#heap.bytes(block).set(bytes);
    });
  }

  /**
   * @param {List<number>} numbers
   * @param {Arrays} arrays
   */
  read(numbers, arrays) {
    for (let i = 0; i < numbers.length; i++) {
      borrow(arrays, i, (bytes) => bytes.set(this.view(item(numbers, i))));
    }
  }

  /** @param {number} number Of a tensor. */
  view(number) {
    return this.#heap.bytes(this.#held.get(number));
  }

  /** @param {number} number */
  free(number) {
    const held = this.#held.get(number);
    if (held?.run) this.abandon(number);
    if (this.#held.delete(number)) this.#heap.free(held.steps ?? held);
    if (this.#threaded.delete(number) && !this.#threaded.size) this.#pool.stop();
  }

  /**
   * Find a block for the arena and for each input and output.
   *
   * @param {Program} program
   * @param {Values} values
   */
  #begin(program, values) {
    const { body, inputs, sizes } = program;
    const heap = this.#heap;
    /** @type {Run} */
    const run = { given: kinds(values), ports: new Array(sizes.length), own: new Set(), next: 0, pauseAt: 0 };
    program.run = run;
    const fresh = (/** @type {number} */ size) => {
      const block = heap.allocate(size);
      run.own.add(block);
      return block;
    };
    // Outputs come first: some outlast the run, and the blocks that it frees then leave no gap below them.
    for (let i = inputs; i < sizes.length; i++) {
      if (body.inPlace[i - inputs] === null) run.ports[i] = fresh(sizes[i]);
    }
    const arena = fresh(body.arena + body.scratch * program.threads);
    for (const [i, kind] of run.given.entries()) {
      if (run.ports[i]) continue;
      const source = body.inPlace[i - inputs];
      const resident = i < inputs && typeof kind === "number" ? this.#held.get(kind) : undefined;
      const successor = body.inPlace.indexOf(i);
      const isSafe = successor < 0 || run.given[inputs + successor] === kind;
      const block =
        typeof source === "number" ? run.ports[source] : resident && isSafe ? resident : fresh(sizes[i]);
      run.ports[i] = block;
      if (i >= inputs || block === resident) continue;
      if (kind === true) borrow(values, i, (bytes) => heap.bytes(block).set(bytes));
      else if (resident) heap.bytes(block).set(heap.bytes(resident));
      else heap.bytes(block).fill(0);
    }
    this.#link(program, 0, [arena, ...run.ports]);
    return run;
  }

  /**
   * Hand the outputs over.
   *
   * @param {Program} program
   * @param {Run} run
   * @param {Values} values
   */
  #end({ inputs }, { given, ports, own }, values) {
    for (let i = inputs; i < given.length; i++) {
      const kind = given[i];
      if (typeof kind === "number") {
        this.#held.set(kind, ports[i]);
        own.delete(ports[i]);
      } else {
        borrow(values, i, (bytes) => bytes.set(this.#heap.bytes(ports[i])));
      }
    }
  }

  /**
   * Have the steps point at these blocks, for the regions from `first` on.
   *
   * @param {Program} program
   * @param {number} first
   * @param {Block[]} blocks
   */
  #link(program, first, blocks) {
    const words = this.#words(program);
    for (const [i, { start }] of blocks.entries()) {
      const region = program.regions[first + i];
      if (region.start === start) continue;
      for (const place of region.places) words[place] += start - region.start;
      region.start = start;
    }
  }

  /** @param {Program} program */
  #words({ steps }) {
    return new Uint32Array(this.#memory.buffer, steps.start, steps.size / 4);
  }
}

/** Whether the browser accepts a module whose one function is a relaxed swizzle. */
export function hasRelaxedSimd() {
  const header = [0, 97, 115, 109, 1, 0, 0, 0, 1, 6, 1, 96, 1, 123, 1, 123, 3, 2, 1, 0];
  return WebAssembly.validate(new Uint8Array([...header, 10, 11, 1, 9, 0, 32, 0, 32, 0, 253, 128, 2, 11]));
}

export function isIsolated() {
  return Boolean(globalThis.crossOriginIsolated);
}

/**
 * Threads can share the memory if the page is isolated. A browser reserves the whole maximum of a shared memory at
 * once, and a phone may refuse 4 GiB, so the maximum is halved until one is granted.
 */
export function openMemory() {
  const canShare = isIsolated() && "SharedArrayBuffer" in globalThis;
  for (let maximum = MOST_PAGES; canShare && maximum >= FEWEST_SHARED_PAGES; maximum /= 2) {
    try {
      return new WebAssembly.Memory({ initial: 2, maximum, shared: true });
    } catch {}
  }
  return new WebAssembly.Memory({ initial: 2, maximum: MOST_PAGES });
}

/**
 * The number of cores that could share a memory, or 0 if it can't be shared.
 *
 * @param {WebAssembly.Memory} memory
 */
export function coresFor(memory) {
  return memory.buffer instanceof ArrayBuffer ? 0 : navigator.hardwareConcurrency || 1;
}

/**
 * @param {Arrays} arrays A list of one array: a build of the kernels, with threads if the memory is shared.
 * @param {WebAssembly.Memory} memory
 * @returns Nothing if this browser doesn't know all its instructions.
 */
export function openEngine(arrays, memory) {
  const code = borrow(arrays, 0, (bytes) => bytes.slice());
  return WebAssembly.validate(code) ? new Kernels(new WebAssembly.Module(code), memory) : undefined;
}
