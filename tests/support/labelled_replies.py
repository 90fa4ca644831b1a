from pathlib import Path

FOLDER = Path(__file__).parents[1] / "ledger" / "recipients"


def labelled(name):
    """Yield the label and text of each reply in a file where a line such as [likely] labels those after it."""
    for line in (FOLDER / name).read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            label = line.strip("[]")
        elif line and not line.startswith("# "):
            yield label, line.replace("\\n", "\n")
