"""A line chart of a loss, and a progress bar that can redraw one."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from operator import length_hint
from typing import Any, TypeVar

import numpy as np

from litewebnn.markup import AMBER, BLUE, GREEN, LINE, SOFT, svg, tag

T = TypeVar("T")

_WIDTH, _HEIGHT, _LEFT, _TOP, _MARGIN = 560, 220, 72, 30, 24
_SECONDS_BETWEEN_REDRAWS = 0.5


class Curve:
    """Shows series of numbers against their steps: `Curve(losses)`, or `Curve(training=a, validation=b)`."""

    def __init__(self, loss: Sequence[float] | None = None, **named: Sequence[float]):
        self.series = named if loss is None else {"loss": loss, **named}

    def _repr_svg_(self) -> str:
        series = {
            name: np.array([*map(float, values)]) for name, values in self.series.items() if len(values)
        }
        finite = np.concatenate([[], *(values[np.isfinite(values)] for values in series.values())])
        low, high = (finite.min(), finite.max()) if finite.size else (0, 1)
        steps, right, bottom = max(map(len, series.values()), default=1), _WIDTH - _MARGIN, _HEIGHT - _MARGIN
        parts = [tag("text", f"step {steps}", x=right, y=_HEIGHT - 7, text_anchor="end", fill=SOFT)]
        for share in 0, 0.5, 1:
            y = bottom - share * (bottom - _TOP)
            parts.append(tag("path", d=f"M{_LEFT} {y}H{right}", stroke=LINE))
            parts.append(
                tag(
                    "text",
                    f"{low + share * (high - low):.3g}",
                    x=_LEFT - 8,
                    y=y + 4,
                    text_anchor="end",
                    fill=SOFT,
                )
            )
        for i, (name, values) in enumerate(series.items()):
            color, bands = (
                (GREEN, AMBER, BLUE)[i % 3],
                np.array_split(values, min(len(values), right - _LEFT)),
            )
            ys = bottom - (np.array([*map(np.mean, bands)]) - low) / ((high - low) or 1) * (bottom - _TOP)
            points = (
                f"{x:.1f},{y:.1f}" for x, y in zip(np.linspace(_LEFT, right, len(ys)), ys) if np.isfinite(y)
            )
            parts.append(
                tag("polyline", points=" ".join(points), fill="none", stroke=color, stroke_width=1.5)
            )
            parts.append(
                tag("text", f"{name} {values[-1]:.3g}", x=_LEFT + 160 * i, y=18, fill=color, font_weight=600)
            )
        return svg(_WIDTH, _HEIGHT, *parts)

    def __repr__(self) -> str:
        return ", ".join(
            f"{name} {float(values[-1]):.3g}" for name, values in self.series.items() if len(values)
        )


def progress(items: Iterable[T], losses: Sequence[float] | None = None) -> Iterator[T]:
    """Go through `items` under a progress bar, and a curve of `losses` as that list grows.

    Outside a notebook it prints a line to stderr every few seconds.
    """
    started = shown = time.monotonic()
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    curve, handles, total, done = Curve(losses), list[Any](), length_hint(items), 0

    def show(done: int, goes_on: bool = True) -> None:
        seconds = time.monotonic() - started
        left = f", {seconds / done * (total - done):.0f} s left" if goes_on and 0 < done < total else ""
        text = f"{done} of {max(total, done) if total else '?'}, {seconds:.0f} s{left}"
        if not shell:
            print(*filter(None, [text, repr(curve)]), sep="; ", file=sys.stderr)
            return
        bar = tag("div", tag("progress", value=done, max=total or done + 1, style="width: 24em"), f" {text}")
        bundles = [{"text/html": bar, "text/plain": text}]
        bundles += (
            [] if losses is None else [{"image/svg+xml": curve._repr_svg_(), "text/plain": repr(curve)}]
        )
        for handle, bundle in zip(handles, bundles):
            handle.update(bundle, raw=True)
        display = sys.modules["IPython"].display.display
        handles.extend(display(bundle, raw=True, display_id=True) for bundle in bundles[len(handles) :])

    show(0)
    try:
        for done, item in enumerate(items, 1):
            yield item
            if time.monotonic() - shown > _SECONDS_BETWEEN_REDRAWS * (1 if shell else 10):
                show(done)
                shown = time.monotonic()
    finally:  # a loop that ends early, by `break` or by an error, closes this generator
        show(done, goes_on=False)
