// Byte-compiles the Python in ZIP archives, in place, with the very Pyodide that will load them.
// Node.js runs it in a folder that has Pyodide's files, and the archives in `archives/`.

/** @type {typeof import("pyodide")} */
const { loadPyodide } = await import(new URL("pyodide.mjs", import.meta.url).href);
// Leave out columns: a traceback shows them only under a line of source, which a page lacks.
const python = await loadPyodide({ env: { PYTHONNODEBUGRANGES: "1" } });
python.mountNodeFS("/archives", "archives");
python.runPython(`
import importlib.util, marshal, pathlib, re, zipfile

UNUSED = re.compile(r"^numpy/(.*/)?tests/|^numpy/.*[.](pyi|pxd|a|h|c|cpp)$")
# A .pyc that is checked against no source: the magic number, flags, and room for a hash.
HEADER = importlib.util.MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)

for path in pathlib.Path("/archives").iterdir():
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist() if not UNUSED.search(name)}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            if name.endswith(".py"):
                name, data = name + "c", HEADER + marshal.dumps(compile(data, name, "exec", dont_inherit=True))
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
`);
