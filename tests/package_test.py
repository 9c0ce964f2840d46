"""What users get from `make install`, and the three ways to build the README's example on it."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
EXAMPLE = ROOT / "examples" / "convolution.cc"
# The sums of 1..16, four to a row, under a 3x3 window.
ANSWER = "54 63 90 99\n"


def run(*command, **environment):
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def build_consumer(folder, *options):
    run("cmake", "-S", ROOT / "tests" / "consumer", "-B", folder, "-G", "Ninja", *options)
    run("cmake", "--build", folder)
    return folder / "convolution"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that was made under an awkward name, then moved."""
    folder = tmp_path_factory.mktemp("install")
    first = folder / "it's $(here) `now`"
    run("make", "-C", ROOT, "install", "SETUP=no", f"PREFIX={first}")
    return first.rename(folder / "moved here")


def test_the_readme_shows_the_example():
    assert EXAMPLE.read_text() in (ROOT / "README.md").read_text()


def test_the_command_finds_its_library(prefix):
    assert f"{prefix}/bin/../lib/libanydnn.so" in run("ldd", prefix / "bin" / "anydnn")
    assert run(prefix / "bin" / "anydnn", "--version").startswith("anydnn ")


def test_find_package(prefix, tmp_path):
    assert run(build_consumer(tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")) == ANSWER


def test_pkg_config(prefix, tmp_path):
    flags = run("pkg-config", "--cflags", "--libs", "anydnn", PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig")
    run("c++", "-std=c++20", EXAMPLE, *shlex.split(flags), "-o", tmp_path / "convolution")
    assert run(tmp_path / "convolution", LD_LIBRARY_PATH=f"{prefix}/lib") == ANSWER


def test_add_subdirectory_builds_the_library_alone(tmp_path):
    options = [f"-DANYDNN_SOURCE={ROOT}", "-DANYDNN_SIMD=host", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    assert run(build_consumer(tmp_path, *options)) == ANSWER
    for entry in json.loads((tmp_path / "compile_commands.json").read_text()):
        assert "-Werror" not in entry["command"]
        assert Path(entry["file"]) == EXAMPLE or Path(entry["file"]).is_relative_to(ROOT / "src")


def test_each_header_stands_alone(prefix):
    headers = sorted((prefix / "include" / "anydnn").glob("*.h"))
    warnings = ["-Wall", "-Wextra", "-Wconversion", "-Wpedantic", "-Werror"]
    assert headers
    for header in headers:
        alone = ["-include", header, "-x", "c++", os.devnull]
        run("c++", "-std=c++20", "-fsyntax-only", *warnings, f"-I{prefix}/include", *alone)


def test_only_the_public_api_is_exported(prefix):
    headers = "".join(header.read_text() for header in (prefix / "include" / "anydnn").glob("*.h"))
    classes = re.findall(r"class ANYDNN_API (\w+)", headers)
    functions = re.findall(r"^ANYDNN_API .*?(\w+)\(", headers, re.MULTILINE)
    member = rf"({'|'.join(classes)})(::(~?\w+|operator\W+)(\[abi:\w+\])?(\(.*)?)?"
    function = rf"({'|'.join(functions)})(\[abi:\w+\])?\(.*"
    public = re.compile(rf"((vtable|typeinfo|typeinfo name) for )?anydnn::({member}|{function})")

    listing = run("nm", "--dynamic", "--defined-only", "--demangle", prefix / "lib" / "libanydnn.so")
    symbols = [line.split(maxsplit=2)[2] for line in listing.splitlines()]
    assert [symbol for symbol in symbols if not public.fullmatch(symbol)] == []
    assert [name for name in functions if f"anydnn::{name}" not in listing] == []


def test_the_library_outlives_dlclose(prefix):
    """Its workers sleep in its code, so it must stay mapped."""
    script = """
import ctypes, _ctypes, sys
_ctypes.dlclose(ctypes.CDLL(sys.argv[1])._handle)
print(open("/proc/self/maps").read())
"""
    assert "libanydnn.so" in run(sys.executable, "-c", script, prefix / "lib" / "libanydnn.so")
