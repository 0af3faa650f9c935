// The types of exported tasks. Each one's `model.d.ts` chooses those of its kind.

import type { Exported, Picture, Pixels } from "../exported.js";

export type * from "./chat_types.js";

/** A `Blob` is a picture file, which is read upright. */
export type AnyPicture = Picture | Pixels | Blob;

/** A sound's file, or its samples in one channel, or an `AudioBuffer`. */
export type Sound = Blob | ArrayBuffer | Uint8Array | Float32Array | Float64Array | Int16Array | AudioBuffer;

/** The second texts of pairs may be a list too. */
type WithLists<Options> = {
  [Name in keyof Options]: Options[Name] | (Name extends "pair" ? string[] : never);
};

/** `ListAnswer` is `never` if the task takes no lists. */
export interface Task<Given, CallOptions, Answer, FrameAnswer, ListAnswer = never>
  extends Pick<Exported, "backend" | "reason" | "threads" | "close" | "abort"> {
  readonly kind: string;
  /** The facts about the model that the answers rest on. */
  readonly spec: Record<string, unknown>;
  /** Calls at once take turns. Each reads what it is given when its turn comes. */
  run(given: Given, options?: CallOptions): Promise<Answer>;
  run(
    given: [ListAnswer] extends [never] ? never : Given | Given[],
    options?: WithLists<CallOptions>,
  ): Promise<ListAnswer>;
  /** A tracker for the frames of one video. */
  tracker(): Tracker<CallOptions, FrameAnswer>;
}

export interface Tracker<CallOptions, Answer> {
  /** `time` is the frame's, in seconds. Without it, frames are a thirtieth of a second apart. */
  run(frame: AnyPicture, options?: CallOptions & { time?: number }): Promise<Answer>;
}

/** A name in a text. `start` and `end` count code points, so its `text` is `[...whole].slice(start, end).join("")`. */
export interface Entity {
  label: string;
  score: number;
  text: string;
  start: number;
  end: number;
}

/** A stretch of speech. `start` and `end` are in seconds. */
export interface Segment {
  start: number;
  end: number;
  text: string;
}

/** `language` is a code such as "en". It is null if nothing was said, and no language was given. */
export interface Transcript {
  kind: "transcription";
  text: string;
  language: string | null;
  segments: Segment[];
}
