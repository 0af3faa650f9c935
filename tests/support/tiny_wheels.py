"""A folder of wheels that stands in for a package index."""

import zipfile


def write_wheel(folder, name, version, *needs, tag="py3-none-any", extras=(), source=""):
    info, path = f"{name}-{version}.dist-info", folder / f"{name}-{version}-{tag}.whl"
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    lines += [f"Provides-Extra: {extra}" for extra in extras] + [f"Requires-Dist: {need}" for need in needs]
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{name.lower()}.py", source)
        archive.writestr(f"{info}/METADATA", "\n".join(lines) + "\n")
        archive.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        archive.writestr(f"{info}/RECORD", "")
    return path


def only_from(folder):
    """The variables that keep pip to it."""
    return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": folder.as_uri()}
