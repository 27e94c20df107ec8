"""The pages of the manual, and what their examples need."""

import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)


def enter(page, folder, monkeypatch):
    """Makes `folder` the place where a reader tries the examples of `page`."""
    monkeypatch.chdir(folder)
    monkeypatch.setenv("MPLBACKEND", "agg")
    if page == README:
        runpy.run_path(str(ROOT / "scripts/demo.py"))["write_profiles"](folder / "profiles")
