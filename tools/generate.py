"""Writes the files that are made from other sources. A test fails when one of them is stale."""

from collections.abc import Callable
from pathlib import Path

import api_page
import builder_stub
import kernel_records
import operator_page
import schema_tables

ROOT = Path(__file__).parents[1]
GENERATED: dict[str, Callable[[], str]] = {
    "py/litewebnn/tflite/schema.json": schema_tables.render_model,
    "py/litewebnn/tflite/metadata_schema.json": schema_tables.render_metadata,
    "py/litewebnn/tflite/litertlm_schema.json": schema_tables.render_litertlm,
    "py/litewebnn/tflite/detector_schema.json": schema_tables.render_detector,
    "py/litewebnn/tflite/segmenter_schema.json": schema_tables.render_segmenter,
    "py/litewebnn/authoring/operators.pyi": builder_stub.render,
    "kernels/records.h": kernel_records.render,
    "docs/api.md": api_page.render,
    "docs/operators.md": operator_page.render,
}

if __name__ == "__main__":
    for name, render in GENERATED.items():
        (ROOT / name).write_text(render(), "utf-8", newline="\n")
