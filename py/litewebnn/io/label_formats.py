"""The formats of a file of labels besides JSON: plain lines, CSV, YAML and TensorFlow's label maps.

The readers of YAML and of label maps take only the forms that such files have, and refuse any other by its line.
"""

import csv
import re
import warnings
from collections.abc import Iterator
from textwrap import dedent

from litewebnn.errors import FileError
from litewebnn.io.numbering import Names, by_number, fitted, is_number, is_numbering

_NAME_COLUMNS = "displayname", "name", "classname", "labelname", "categoryname", "label", "class", "category"
_NUMBER_COLUMNS = (
    "index",
    "id",
    "classid",
    "classindex",
    "labelid",
    "categoryid",
    "idx",
    "number",
    "label",
    "class",
)
"""Headings, with the likeliest first."""
_MOST_TITLE_LINES = 10

_QUOTED = r"""'(?:[^'\n]|'')*+'|"(?:[^"\\\n]|\\.)*+\""""
_PLAIN = r"""(?![-?:]\s)[^\s'"\[\]{},#&*!|>%@`]"""
"""How a YAML scalar with no quotes may start."""


def read(lines: list[str]) -> Names:
    text = dedent("\n".join(lines))
    if re.match(r"\s*<(\?xml|!doctype|html)", text, re.IGNORECASE):
        raise FileError("the labels are a web page or XML: save them one on each line")
    if re.search(r"^[ \t]*item\s*+:?\s*+\{", text, re.MULTILINE):
        return by_number(_label_map(text))
    if re.search(r"^[ \t]*(names[ \t]*:|nc: *\d|train: *[^\d\s])", text, re.MULTILINE):
        return _data_yaml(text)
    if (filled := _filled(lines)) and all(line.startswith("- ") for _, line in filled):
        return by_number(_block(filled))
    if (table := _table(lines)) is not None:
        return table
    return _numbered(filled) or tuple(line.strip() for line in lines)


def _filled(lines: list[str], first: int = 1) -> list[tuple[int, str]]:
    """The lines that are neither empty nor comments, each with its number in the file."""
    return [(i, line) for i, line in enumerate(lines, first) if line.strip()[:1] not in ("", "#")]


def _unreadable(number: int, line: str) -> FileError:
    return FileError(
        f"can't read line {number} of the labels, {line.strip()!r:.60}: mend it, or save them one on each line"
    )


def _numbered(lines: list[tuple[int, str]]) -> Names | None:
    """Lines that start or end with their classes' numbers, as "0 cat" and "cat,0" do."""
    for pattern in (
        r"""(?P<quote>"?)(?P<number>\d+)(?P=quote)(?:\s*+[:,;=]|[.)]\s|\s++-\s|\s)\s*+(?P<name>.+)""",
        r"(?P<name>.*[^\d\s]) ?[:,;=\t] *(?P<number>\d+)",
    ):
        matches = [re.fullmatch(pattern, line.strip()) for _, line in lines]
        pairs = [(found["number"], found["name"]) for found in matches if found]
        # In "1 star" and "2 stars", the numbers are all that tells the labels apart, so they are part of them.
        are_distinct = 2 * len({name.removesuffix("s") for _, name in pairs}) > len(pairs)
        if not (are_distinct and is_numbering([number for number, _ in pairs])):
            continue
        if all(matches):
            return by_number((number, _unquoted(name)) for number, name in pairs)
        if len(pairs) >= 3 * matches.count(None):
            number, line = lines[matches.index(None)]
            raise FileError(f"the labels are numbered, but line {number}, {line.strip()!r:.60}, is not")
    return None


def _unquoted(name: str) -> str:
    found = re.fullmatch(r"""(["'])(.*)\1,?""", name)
    return found[2].replace(found[1] * 2, found[1]) if found else name


def _table(lines: list[str]) -> Names | None:
    """CSV with a heading over its names. Its rows go by their numbers if it has a column of them."""
    for start, line in enumerate(lines[:_MOST_TITLE_LINES]):
        for delimiter in ",;\t|":
            headings = [re.sub(r"[\W_]", "", cell).lower() for cell in line.split(delimiter)]
            names, numbers = (
                [headings.index(heading) for heading in known if heading in headings]
                for known in (_NAME_COLUMNS, _NUMBER_COLUMNS)
            )
            # A label may have commas too, so further down it takes two headings to make a table.
            if names and len(headings) > 1 and (start == 0 or len({*names, *numbers}) > 1):
                rows = list(_rows(lines, start + 1, delimiter, len(headings)))
                counting = [i for i in numbers if i != names[0]]
                # "label" and "class" head the numbers in some tables, and the names in others.
                counting = [i for i in counting if i not in names or all(is_number(row[i]) for row in rows)]
                if not counting and len(names) > 1 and all(is_number(row[names[0]]) for row in rows):
                    counting = [names.pop(0)]
                return by_number(
                    (row[counting[0]] if counting else i, row[names[0]]) for i, row in enumerate(rows)
                )
    return None


def _rows(lines: list[str], start: int, delimiter: str, width: int) -> Iterator[list[str]]:
    for number, line in _filled(lines[start:], start + 1):
        try:
            (row,) = csv.reader([line.rstrip(" ")], delimiter=delimiter, skipinitialspace=True, strict=True)
        except csv.Error:
            raise _unreadable(number, line) from None
        cells = [cell.strip() for cell in row]
        if any(cells) and (len(cells) < width or any(cells[width:])):
            raise FileError(
                f"line {number} of the labels, {line!r:.60}, has {len(cells)} cells under {width} headings"
            )
        if any(cells):
            yield cells


def _data_yaml(text: str) -> Names:
    """Ultralytics' description of a data set or of an export."""
    keys = list(re.finditer(r"^names[ \t]*:(?:\s|#.*)*+", text, re.MULTILINE))
    if len(keys) != 1:
        raise FileError(f"the labels are YAML with {len(keys)} keys 'names' at its top level, and need one")
    start = keys[0].end()
    if text.startswith(("[", "{"), start):
        labels = by_number(_flow(text, start))
    else:
        number = _line_at(text, keys[0].start())
        key, *rest = text.split("\n")[number - 1 :]
        if key.partition(":")[2].strip()[:1] not in ("", "#"):
            raise _unreadable(number, key)
        lines = _filled(rest, number + 1)
        end = next((i for i, (_, line) in enumerate(lines) if re.match(r"[^\W\d]|---|\.\.\.", line)), None)
        labels = by_number(_block(lines[:end]))
    stated = re.search(r"^nc[ \t]*:[ \t]*(\d{1,9})\b", text, re.MULTILINE)
    if stated and not fitted(labels, int(stated[1])):
        raise FileError(f"the labels say 'nc: {stated[1]}', but have {len(labels)} names")
    return labels


def _block(lines: list[tuple[int, str]]) -> Iterator[tuple[object, str]]:
    """A YAML list of lines like "- cat", or a mapping of lines like "0: cat"."""
    item = rf"""\s*+(?:-|["']?(\d+)["']?\s*:)\s++({_QUOTED}|{_PLAIN}(?:(?!:\s|\s#).)*+)\s*(?:#.*)?"""
    entries = list[tuple[int, str]]()
    for number, line in lines:  # a long name goes on in a line that is indented further
        if (
            entries
            and _indent(line) > _indent(entries[-1][1])
            and re.fullmatch(r"\s*+(?!- )[^:#]*", line)
            and "#" not in entries[-1][1]
        ):
            entries[-1] = entries[-1][0], f"{entries[-1][1].rstrip()} {line.lstrip()}"
        else:
            entries.append((number, line))
    for i, (number, line) in enumerate(entries):
        if not (found := re.fullmatch(item, line)):
            raise _unreadable(number, line)
        yield found[1] or i, _scalar(found[2])


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _flow(text: str, start: int) -> Iterator[tuple[object, str]]:
    """A YAML list in brackets or a mapping in braces, which may run over many lines."""
    gap, end = r"(?:\s|#.*)*+", "]" if text[start] == "[" else "}"
    key = rf"""["']?(?P<number>\d+)["']?\s*:{gap}""" if end == "}" else ""
    plain = rf"{_PLAIN}(?:(?!:\s|\s#)[^,\[\]{{}}])*+"
    item = re.compile(rf"{gap}(?:\{end}|{key}(?P<name>{_QUOTED}|{plain}){gap}(?:,|(?=\{end})))")
    place, count = start + 1, 0
    while found := item.match(text, place):
        if not found["name"]:
            return
        yield found["number"] if key else count, _scalar(found["name"])
        place, count = found.end(), count + 1
    raise _stuck(text, place)


def _scalar(text: str) -> str:
    if text[0] == '"':
        return _unescaped(text)
    return _unquoted(text) if text[0] == "'" else " ".join(line.strip() for line in text.strip().split("\n"))


def _unescaped(quoted: str, is_utf8: bool = False) -> str:
    """The text in quotes. Its escapes stand for characters, or with `is_utf8` for the bytes of UTF-8."""
    escaped = quoted[1:-1].encode("utf-8" if is_utf8 else "ascii", "backslashreplace")
    try:
        with warnings.catch_warnings(action="error"):  # an unknown escape only warns
            text = escaped.decode("unicode_escape")
        return text.encode("latin-1").decode() if is_utf8 else text
    except (UnicodeError, DeprecationWarning):
        raise FileError(f"the labels have {quoted:.60}, with a backslash that can't be read") from None


def _label_map(text: str) -> Iterator[tuple[object, str]]:
    """The items of TensorFlow's Object Detection API, in the text format of protocol buffers."""
    value = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|[-\w.]++"""
    token = re.compile(rf"(?:[\s,;]|#.*)*+(?:(\w++)\s*+(?::?\s*+(\{{)|:\s*+({value}))|(\}})|\Z)")
    place, depth, item = 0, 0, dict[str, str]()
    while (found := token.match(text, place)) and any(found.groups()):
        field, opens, given, closes = found.groups()
        if (depth == 0) != bool(opens and field == "item") or (depth == 1 and field in item):
            break
        depth += bool(opens) - bool(closes)
        if given and depth == 1:  # deeper ones are of an item's keypoints
            item[field] = given
        if depth == 0:
            name = item.get("display_name") or item.get("name")
            if not name or "id" not in item:
                raise FileError(
                    f"the labels' item that ends on line {_line_at(text, found.end())} lacks an id or a name"
                )
            yield item["id"], _unescaped(name, is_utf8=True) if name[0] in "'\"" else name
            item = {}
        place = found.end()
    if depth or not found or any(found.groups()):
        raise _stuck(text, place)


def _line_at(text: str, place: int) -> int:
    return text.count("\n", 0, place) + 1


def _stuck(text: str, place: int) -> FileError:
    """The error for a reader that can't go on from `place`."""
    if not (rest := text[place:].lstrip()):
        return FileError("the labels end before their last bracket: the file may be cut short")
    number = _line_at(text, len(text) - len(rest))
    return _unreadable(number, text.split("\n")[number - 1])
