"""The manual's listings, read from the pages themselves."""

import re
from pathlib import Path
from types import SimpleNamespace

DOCS = Path(__file__).parents[2] / "docs"


def listing(heading, language="python", page="recipes.md"):
    section = (DOCS / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.search(rf"```{language}\n(.*?)```", section, re.DOTALL)[1]


def run_listing(heading, page="recipes.md", **names):
    """Run a Python listing with the names that it leaves to its reader, and return all that it defines."""
    names["__name__"] = __name__
    exec(listing(heading, page=page), names)
    return SimpleNamespace(**names)
