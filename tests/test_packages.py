"""`--with` finds the wheels that a browser needs, through pip."""

import pytest

from litewebnn.cli import main
from litewebnn.errors import ArgumentError
from litewebnn.hosting import SetupError, packages
from litewebnn.hosting.downloads import FLATBUFFERS, NUMPY, PYODIDE
from support.tiny_wheels import only_from, write_wheel


@pytest.fixture
def index(tmp_path, monkeypatch):
    for pin in NUMPY, FLATBUFFERS, PYODIDE:
        pin.path()
    (folder := tmp_path / "index").mkdir()
    for name, value in only_from(folder).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(packages, "cache", lambda: tmp_path / "cache")
    return folder


def resolved(*requests):
    return ["-".join(file.split("-")[:2]) for file in packages.resolve(requests)]


def test_markers_are_the_browsers_and_extras_are_followed(index):
    needs = [
        "web; sys_platform == 'emscripten' and python_version == '3.14'",
        "desk; sys_platform != 'emscripten'",
        "plot; extra == 'all-plots'",
        "unasked; extra == 'tests'",
        "numpy>=2",
        "litewebnn",
    ]
    for version in "1.0", "2.0":
        write_wheel(index, "app", version, *needs, extras=["all-plots", "tests"])
    write_wheel(index, "web", "1.0", "app", tag="cp314-cp314-pyemscripten_2026_0_wasm32")
    write_wheel(index, "web", "2.0", tag="cp314-cp314-manylinux_2_17_x86_64")
    write_wheel(index, "plot", "1.0")
    assert resolved("App[All_Plots] <2", "desk; os_name == 'nt'") == ["app-1.0", "plot-1.0", "web-1.0"]


def test_a_later_need_changes_an_earlier_choice(index):
    write_wheel(index, "base", "1.0")
    write_wheel(index, "base", "2.0", "newer")
    write_wheel(index, "newer", "1.0")
    app = write_wheel(index, "app", "1.0", "base<2")
    assert resolved("base", str(app)) == ["app-1.0", "base-1.0"]
    with pytest.raises(
        SetupError, match=r"--with asks for base>1, and app 1.0 asks for base<2, but pip found no"
    ):
        resolved("base>1", "app")


def test_what_a_browser_cannot_have_is_named(index):
    write_wheel(index, "app", "1.0", "native")
    write_wheel(index, "native", "1.0", tag="cp314-cp314-manylinux_2_17_x86_64")
    with pytest.raises(
        SetupError, match=r"app 1.0 asks for native, but .* must be pure Python, or built for"
    ):
        resolved("app")
    with pytest.raises(SetupError, match=f"numpy<2, but the page has numpy {NUMPY.version}"):
        resolved("numpy<2")
    with pytest.raises(SetupError, match="not a wheel"):
        resolved(f"app @ {index.as_uri()}/app.tar.gz")
    for text in "--pre", "", "two words":
        with pytest.raises(ArgumentError, match="--with takes"):
            resolved(text)


def test_a_site_has_them_offline_too_until_it_is_written_without(index, tmp_path, capsys):
    app, site = write_wheel(index, "My_App", "1.0"), tmp_path / "site"
    expected = {app.name: app.read_bytes()}
    assert packages.resolve(["my-app"]) == expected
    app.unlink()
    assert main(["site", str(site), "--with", "my-app"]) == 0
    assert "from the cache" in capsys.readouterr().err and packages.in_site(site) == expected
    assert main(["site", str(site)]) == 0
    assert "no longer load my-app" in capsys.readouterr().err and not (site / "pyodide" / app.name).exists()
