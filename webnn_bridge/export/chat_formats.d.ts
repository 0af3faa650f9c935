// What `tasks/generation/exporting.py` writes for a language model.

import type { CallOption, Manifest } from "./formats.js";

export interface ChatManifest {
  spec: Record<string, unknown>;
  rules: Rules;
  options: CallOption[];
  stops: (string | number)[];
  /** Its signatures are "read" with each length, "sample", and "save" and "restore" with each slot for a snapshot. */
  model: Manifest;
  reader: Markup | null;
}

/** `tasks/generation/signatures.py` explains it. */
export interface Rules {
  context: number;
  vocabulary: number;
  padding: number[];
  lengths: number[];
  unpadded_lengths: number[];
  truncate_above: number;
  truncate_to: number;
  /** The count of slots for the recurrent state, or 0 if the model has none. */
  snapshots: number;
}

/** `tasks/generation/tokenizer.py` explains it. */
export interface Markup {
  files: Record<string, number>;
  specials: Record<string, number>;
  escaper: { specials: string; in_specials: string; roles: string[]; controls: string };
  start: number[];
  template: string;
  values: Record<string, unknown>;
  takes_parts: boolean;
  system_prompt: string;
  start_text: string;
}

export type Sampling = Record<"temperature" | "topK" | "topP" | "repetitionPenalty" | "seed", number>;
