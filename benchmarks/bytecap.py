"""The bug behind the byte cap: a full checkpoint's catalog, with previews capped by characters and by bytes."""

from collections.abc import Callable
from pathlib import Path

import goalkit
from benchmarks import chart, report, workload
from benchmarks.workload import SCRIPTS, text
from goalkit.core.catalog import preview

LIMITS = goalkit.Limits()
_CAPS: dict[str, Callable[[str], str]] = {
    f"{LIMITS.preview_bytes} characters": lambda claim: claim[: LIMITS.preview_bytes],
    f"{LIMITS.preview_bytes} bytes": lambda claim: preview(claim, LIMITS),
}


def write_into(folder: Path) -> None:
    report.write_into(folder / "byte-cap.md", table())
    title = f"Catalog bytes of a {LIMITS.claims}-claim checkpoint, by how its previews are capped"
    (folder / "byte-cap.svg").write_text(chart.draw(title, sizes(), LIMITS.catalog_bytes), encoding="utf-8")


def sizes() -> chart.Panels:
    """The catalog's bytes, by kind of id, script and cap."""
    with goalkit.open_store(":memory:") as store:
        turn_id = workload.begin(workload.start(store)).id
    numbers = range(1, LIMITS.claims + 1)
    ids = {
        "36-character ids": [(f"{number:036}", "0" * 36) for number in numbers],
        "goalkit's ids": [(f"c{number}", turn_id) for number in numbers],
    }
    return {
        kind: {script: {name: _size(pairs, script, cap) for name, cap in _CAPS.items()} for script in SCRIPTS}
        for kind, pairs in ids.items()
    }


def table() -> str:
    panels = sizes()
    columns = [(kind, cap) for cap in _CAPS for kind in panels]
    rows = [[script, *(_cell(panels[kind][script][cap]) for kind, cap in columns)] for script in SCRIPTS]
    title = f"Catalog bytes of a {LIMITS.claims}-claim checkpoint (bold is over {LIMITS.catalog_bytes:,})"
    return report.table(title, ["Script", *(f"{cap}, {kind}" for kind, cap in columns)], rows)


def _size(ids: list[tuple[str, str]], script: str, cap: Callable[[str], str]) -> int:
    entries = [
        goalkit.CatalogEntry(ref, "checkpoint", turn_id, cap(text(script, seed=seed)), "external_fact")
        for seed, (ref, turn_id) in enumerate(ids)
    ]
    return len(goalkit.encode_catalog(entries))


def _cell(size_bytes: int) -> str:
    return f"**{size_bytes:,}**" if size_bytes > LIMITS.catalog_bytes else f"{size_bytes:,}"
