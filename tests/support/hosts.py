"""The hosts and the bundlers that people publish with: stock nginx, a second origin, Vite, webpack and esbuild."""

import json
import re
import shutil
import socket
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

from litewebnn.hosting.bundle import ESBUILD_FILES
from litewebnn.hosting.downloads import ESBUILD
from support.installed import installed
from support.shared import ROOT

CORS = "add_header Access-Control-Allow-Origin *;"
"""All that nginx needs to be a second origin."""
_CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    {types}
    default_type application/octet-stream;
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{ listen 127.0.0.1:{port}; root "{root}"; {more} }}
}}
"""
_NODE = shutil.which("node") or "node"
_VITE = [_NODE, ROOT / "node_modules/vite/bin/vite.js"]


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def _answers(port):
    """It takes a whole reply, since Vite also listens for a moment just to see that the port is free."""
    with closing(HTTPConnection("127.0.0.1", port)) as connection, suppress(ConnectionError):
        connection.request("HEAD", "/")
        return bool(connection.getresponse())
    return False


@contextmanager
def _serving(command, port, **options):
    with subprocess.Popen(command, stdin=subprocess.PIPE, **options) as server:
        try:
            while not _answers(port):
                assert server.poll() is None
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/"
        finally:
            server.terminate()


@contextmanager
def nginx(root, without="nothing", more=""):
    """The URL of Debian's nginx, with its own table of types but for one, and `more` in its `server` block."""
    program, port = installed("nginx"), _free_port()
    types = re.sub(rf".* {without};", "", Path("/etc/nginx/mime.types").read_text())
    with TemporaryDirectory() as home:
        Path(home, "nginx.conf").write_text(
            _CONFIGURATION.format(types=types, port=port, root=root, more=more)
        )
        with _serving([program, "-p", home, "-c", "nginx.conf", "-e", "stderr"], port) as url:
            yield url


def vite_project(folder, sources, packages=()):
    """Lay out a project with no configuration. Its page runs `src/main.js`, and npm installs the folders `packages`."""
    (folder / "src").mkdir(parents=True, exist_ok=True)
    (folder / "package.json").write_text('{"private": true, "type": "module"}')
    (folder / "index.html").write_text('<!doctype html><script type="module" src="/src/main.js"></script>')
    for name, data in sources.items():
        (folder / "src" / name).write_bytes(data.encode() if isinstance(data, str) else data)
    if packages:  # as copies, which Vite bundles ahead of time, and not as links
        install = [shutil.which("npm"), "install", "--install-links", "--offline", "--no-audit", "--silent"]
        subprocess.run([*install, "--cache", folder / ".npm", *packages], cwd=folder, check=True)
    return folder


def vite_dev(project):
    """`with vite_dev(project) as url` runs the development server."""
    port = _free_port()
    return _serving([*_VITE, "--host=127.0.0.1", f"--port={port}", "--strictPort"], port, cwd=project)


def vite_build(project, *options):
    """The folder of a build, which must give no warning."""
    done = subprocess.run(
        [*_VITE, "build", "--logLevel=warn", *options], cwd=project, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
    return project / "dist"


def webpack_build(project):
    """The folder of a build of `src/main.js`, which must give no warning but that files are large."""
    script = f"""require({json.dumps(str(ROOT / "node_modules/webpack"))})(
        {{ entry: "./src/main.js", mode: "production", performance: false }},
        (error, stats) => process.stdout.write(`${{error ?? stats.toString("errors-warnings")}}`),
    )"""
    said = subprocess.check_output([_NODE, "--input-type=commonjs", "--eval", script], cwd=project, text=True)
    assert said == "webpack compiled successfully"
    return project / "dist"


def esbuild_build(project, *options):
    """The folder of a build of `src/main.js`."""
    for name, data in ESBUILD.unpack(ESBUILD_FILES).items():
        (path := project / "esbuild" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    command = [_NODE, "esbuild/bin/esbuild", "src/main.js", "--bundle", "--outdir=dist", "--log-level=error"]
    subprocess.run([*command, *options], cwd=project, check=True, capture_output=True)
    return project / "dist"
