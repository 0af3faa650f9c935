// The types of an exported language model.

import type { Exported } from "../exported.js";

export interface Chat extends Pick<Exported, "backend" | "reason" | "threads" | "close" | "abort"> {
  readonly kind: "generation";
  readonly spec: Record<string, unknown>;
  /** The most tokens that the model can read. */
  readonly context: number;
  /** The reply that was last asked for. Its `ended` tells whether the answer of `run` is whole. */
  readonly latest: Reply<string | number> | null;
  /** The text after a string or chat messages. The cache is kept, so only the new part of a prompt is read. */
  run(prompt: string | Message[], options?: ChatOptions): Promise<string>;
  /** The ids after these. */
  run(prompt: Ids, options?: ChatOptions): Promise<number[]>;
  /** The same, piece by piece. */
  stream(prompt: string | Message[], options?: ChatOptions): Reply<string>;
  stream(prompt: Ids, options?: ChatOptions): Reply<number>;
}

export type Ids = number[] | Int32Array | Uint32Array;

export interface Message {
  role: string;
  content: string;
  [other: string]: unknown;
}

export interface ChatOptions {
  /** The most new tokens. */
  maxTokens?: number | null;
  /** What the logits are divided by. The default, 0, is greedy. */
  temperature?: number;
  /** Samples among so many of the likeliest: by default 50, and with null all. */
  topK?: number | null;
  /** And then among the fewest of those that have this share of their probability. */
  topP?: number;
  /** Above 1, the default, it makes each token of the prompt or of the reply so far less likely. */
  repetitionPenalty?: number;
  /** Makes the samples repeat. */
  seed?: number | null;
  /** Ids or texts that end the reply, beside the model's own. They aren't part of it. */
  stop?: string | number | (string | number)[];
  /** Continues a string as it stands, with no template. */
  raw?: boolean;
  /** Leaves out a chat's oldest turns to make room for the reply. */
  truncate?: boolean;
  /** Cancels the reply, which then fails with the signal's reason. */
  signal?: AbortSignal;
}

export type Ending = "stop" | "length" | "context" | "cancelled";

/** Leaving its loop cancels it. */
export interface Reply<Piece> extends AsyncIterableIterator<Piece> {
  /** The ids that the reply follows. */
  readonly prompt: number[];
  /** How many of the chat's messages `truncate` left out, from the user's first one on. */
  readonly dropped: number;
  /** The new ids so far, without a stop token. */
  readonly ids: number[];
  readonly ended: Ending | null;
  /** The rate from the first token on. */
  readonly tokensPerSecond: number;
  /** End the reply before its next token, even while it reads the prompt. */
  cancel(): void;
}
