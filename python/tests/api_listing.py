"""Holds the public names to the listings in `api/`."""

import os
from collections.abc import Iterable
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "api"
UPDATE = "LANCE_ND_UPDATE_API"


def check_listing(name: str, lines: Iterable[str]) -> None:
    """Fail unless `api/<name>.txt` has just these lines, or rewrite it if `UPDATE` is 1."""
    __tracebackhide__ = True
    path = FOLDER / f"{name}.txt"
    found = {" ".join(line.split()) for line in lines} - {""}
    assert found, f"no public names were found for api/{path.name}"
    if os.environ.get(UPDATE) == "1":
        FOLDER.mkdir(exist_ok=True)
        path.write_text("".join(f"{line}\n" for line in sorted(found)), "utf-8", newline="\n")
        return
    listed = set(path.read_text("utf-8").splitlines()) if path.exists() else set()
    if found == listed:
        return
    message = [f"The public names differ from api/{path.name}."]
    if gone := sorted(listed - found):
        message += ["Gone or changed, which can break callers:", *(f"  - {line}" for line in gone)]
    if new := sorted(found - listed):
        message += ["Not listed:", *(f"  + {line}" for line in new)]
    message.append(f"If this is meant, run the test again with {UPDATE}=1 and commit the file.")
    raise AssertionError("\n".join(message))
