// The types of `runtime_files.js`, which `hosting/listing.py` writes for each site.

/** The files of `pyodide/`, by name. */
export type RuntimeFiles = Record<string, { url: string; sha256: string; size: number }>;

export function runtimeFiles(): RuntimeFiles;
