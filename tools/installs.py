"""Check that mxcy installs and works in a fresh environment: `python -m tools.installs CHECK [pytest's arguments]`.

This needs only the standard library. Each check keeps its environment in build/installs, and leaves .venv alone.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
BUILD_REQUIREMENTS = SETTINGS["build-system"]["requires"]
EXTRAS = SETTINGS["project"]["optional-dependencies"]


class Environment:
    """A virtual environment, in a folder that also has room for a copy of the checkout."""

    def __init__(self, name: str, python: str = sys.executable) -> None:
        self.folder = ROOT / "build" / "installs" / name
        subprocess.run([python, "-m", "venv", "--clear", self.folder / "venv"], check=True)
        self.variables = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        self.variables["PATH"] = os.pathsep.join([str(self.folder / "venv" / "bin"), os.environ["PATH"]])

    def run(self, *command: str | Path, cwd: Path | None = None) -> None:
        print("+", *command, flush=True)
        subprocess.run(command, cwd=cwd or self.folder, env=self.variables, check=True)

    def install(self, *arguments: str | Path) -> None:
        self.run("python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *arguments)

    def copy_checkout(self) -> Path:
        """Copy the files that git does not ignore. What an earlier run compiled in the copy's build/ is kept."""
        copy = self.folder / "checkout"
        for path in copy.glob("*"):
            if path.is_dir() and path.name != "build":
                shutil.rmtree(path)
        listing = subprocess.check_output(["git", "ls-files", "-z", "-co", "--exclude-standard"], cwd=ROOT, text=True)
        for name in listing.split("\0"):
            if (ROOT / name).is_file():
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(ROOT / name, copy / name)
        return copy

    def run_main_job(self) -> None:
        """Run the installed package, in a folder outside the checkout."""
        with tempfile.TemporaryDirectory() as folder:
            self.run("python", ROOT / "tools" / "smoke_test.py", cwd=Path(folder))

    def run_tests(self, requirements: list[str], arguments: list[str]) -> None:
        checkout = self.copy_checkout()
        self.install(*requirements)
        self.install("--no-build-isolation", "--no-deps", "--editable", checkout)
        self.run(
            "python", "-m", "pytest", "-q", *(arguments or ["--numprocesses=auto", "--dist=loadfile"]), cwd=checkout
        )


def development_requirements() -> list[str]:
    """Return what `pip install ".[dev]"` would build with and install."""
    own_extras, *tools = EXTRAS["dev"]
    extras = [requirement for name in re.findall(r"[\w-]+(?=[],])", own_extras) for requirement in EXTRAS[name]]
    return [*BUILD_REQUIREMENTS, *SETTINGS["project"]["dependencies"], *extras, *tools]


def at_floor(requirement: str) -> str:
    name, semicolon, marker = requirement.partition(";")
    return name.replace(">=", "==") + semicolon + marker


def newest_python() -> str:
    """Return the newest `python3.N` on the PATH that starts. A version manager's shim may not."""
    for minor in range(40, sys.version_info.minor, -1):
        python = shutil.which(f"python3.{minor}")
        if python and subprocess.run([python, "-c", ""], capture_output=True, check=False).returncode == 0:
            return python
    return sys.executable


def check_wheel() -> None:
    """Build an sdist and from that a wheel into dist/, and install the wheel with no compiler."""
    builder, dist = Environment("wheel-builder"), ROOT / "dist"
    built = builder.folder / "built"
    for folder in (built, dist):
        shutil.rmtree(folder, ignore_errors=True)
    builder.install(*EXTRAS["wheel"])
    builder.run("python", "-m", "build", "--outdir", built, builder.copy_checkout())
    if sys.platform == "linux":
        builder.run("auditwheel", "repair", "--wheel-dir", dist, *built.glob("*.whl"))
        shutil.copy(*built.glob("*.tar.gz"), dist)
    else:
        shutil.copytree(built, dist)
    user = Environment("wheel")
    user.variables |= {"CC": "false", "CXX": "false"}
    user.install("--only-binary=:all:", *dist.glob("*.whl"))
    user.run_main_job()


def check_source(name: str, source: str | Path) -> None:
    user = Environment(name)
    user.install("--no-cache-dir", source)
    user.run_main_job()


def check_newest(arguments: list[str]) -> None:
    """Test on the newest Python. Optional packages reach a new Python late, so those with no wheel are left out."""
    environment = Environment("newest", newest_python())
    environment.run("python", "--version")
    for requirement in development_requirements():
        try:
            environment.install("--only-binary=:all:", requirement)
        except subprocess.CalledProcessError:
            print(f"Testing without {requirement}, which has no wheel for this Python.")
    environment.run_tests(SETTINGS["project"]["dependencies"], arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["wheel", "sdist", "git", "floors", "newest"])
    options, arguments = parser.parse_known_args()
    match options.check:
        case "wheel":
            check_wheel()
        case "sdist":
            check_source("sdist", max(ROOT.glob("dist/*.tar.gz")))
        case "git":
            check_source("git", f"git+{ROOT.as_uri()}")
        case "floors":
            Environment("floors").run_tests([at_floor(each) for each in development_requirements()], arguments)
        case "newest":
            check_newest(arguments)


if __name__ == "__main__":
    main()
