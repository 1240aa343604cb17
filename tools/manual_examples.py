"""Follow a page of the manual as a reader would. The tests and `recipe_pictures.py` use this."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

RECIPES = Path(__file__).parents[1] / "docs/recipes"


def examples(text: str) -> Iterator[tuple[str, str]]:
    """A page's shell commands, its Python and its settings files, in order, each with its kind.

    A settings file is a TOML block whose first line is a comment with the file's name.
    """
    for language, body in re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S):
        if language == "python":
            yield "python", body
        elif language == "console":
            yield from (("shell", line) for line in re.findall(r"^\$ ((?:.*\\\n)*.*)", body, re.M))
        elif language == "toml" and re.match(r"# \w+\.toml\n", body):
            yield "settings", body


def follow(text: str) -> str:
    """Run a page's examples in the working folder, and return what its commands printed."""
    names: dict[str, object] = {}
    printed = ""
    for kind, code in examples(text):
        if kind == "python":
            exec(compile(code, "the manual", "exec"), names)
        elif kind == "settings":
            Path(code.split()[1]).write_text(code)
        else:
            done = subprocess.run(code, shell=True, capture_output=True, text=True, check=False)
            if done.returncode or "Warning:" in done.stderr:
                raise RuntimeError(f"{code}\n{done.stdout}\n{done.stderr}")
            printed += f"$ {code}\n{done.stdout}{done.stderr}"
    return printed
