"""Putting a run's figures into the docs. On each page, all that follows `MARKER` is generated."""

from pathlib import Path

from benchmarks import bytecap

MARKER = "<!-- The rest of this page is written by `python -m benchmarks --update-docs`. -->\n"


def write_performance(docs: Path, figures: str) -> None:
    _replace_end(docs / "internals" / "performance.md", figures)


def write_sizing(docs: Path) -> None:
    _replace_end(docs / "internals" / "byte-cap.md", bytecap.table().markdown())
    (docs / "internals" / "byte-cap.svg").write_text(bytecap.svg(), encoding="utf-8")


def _replace_end(page: Path, figures: str) -> None:
    text = page.read_text(encoding="utf-8")
    page.write_text(f"{text[: text.index(MARKER)]}{MARKER}\n{figures}\n", encoding="utf-8")
