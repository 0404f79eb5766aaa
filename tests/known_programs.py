"""The programs of `programs/`, and their answers."""

from pathlib import Path

import tomli

FOLDER = Path(__file__).with_name("programs")
PATHS = {path.stem: path for path in sorted(FOLDER.glob("*/*.cu"))}
CASES = {
    name: case for path in sorted(FOLDER.glob("*/cases.toml")) for name, case in tomli.loads(path.read_text()).items()
}
CORPUS = [name for name, case in CASES.items() if case.get("measured")]
