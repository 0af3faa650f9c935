"""Lets a class show itself in a notebook. The drawing is in `display`, which loads only when it is asked for."""


class Rich:
    __slots__ = ()

    def _repr_html_(self) -> str | None:
        from litewebnn.display.views import html

        return html(self)
