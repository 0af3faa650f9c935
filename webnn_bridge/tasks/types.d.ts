// The types of exported tasks. Each one's `model.d.ts` chooses those of its kind.

import type { Exported, Picture, Pixels } from "../exported.js";

/** A `Blob` is a picture file, which is read upright. */
export type AnyPicture = Picture | Pixels | Blob;

export interface Task<Given, CallOptions, Answer, FrameAnswer>
  extends Pick<Exported, "backend" | "reason" | "threads" | "close" | "abort"> {
  readonly kind: string;
  /** The facts about the model that the answers rest on. */
  readonly spec: Record<string, unknown>;
  /** Calls at once take turns. Each reads what it is given when its turn comes. */
  run(given: Given, options?: CallOptions): Promise<Answer>;
  /** A tracker for the frames of one video. */
  tracker(): Tracker<CallOptions, FrameAnswer>;
}

export interface Tracker<CallOptions, Answer> {
  /** `time` is the frame's, in seconds. Without it, frames are a thirtieth of a second apart. */
  run(frame: AnyPicture, options?: CallOptions & { time?: number }): Promise<Answer>;
}
