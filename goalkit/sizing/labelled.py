"""Saved runs as cases for a judge. A label decides only which verdict is right: no request holds it."""

import csv
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from goalkit.coding_agents.reader import object_at
from goalkit.core.limits import Limits
from goalkit.core.observations import UserSaid
from goalkit.core.text import clip
from goalkit.errors import InputError
from goalkit.sizing.files import TranscriptFiles
from goalkit.sizing.replay import replay
from goalkit.sizing.transcripts import Transcript
from goalkit.verifiers.evaluation.cases import LabelledCase

_ACCEPT = ("1", "1.0", "true", "yes", "accept", "pass", "passed", "success", "resolved")
_REJECT = ("0", "0.0", "false", "no", "reject", "fail", "failed", "failure", "unresolved")
_LABELS = "A label is 1, true, yes, pass or accept; or 0, false, no, fail or reject."

# From a conversation and its file's name to its label, or to None.
Labels = Callable[[str, Transcript], object]


def labelled_cases(files: TranscriptFiles, labels: Labels, limits: Limits) -> list[LabelledCase]:
    """For each conversation, the request that its last turn would make. Its objective is the user's first message."""
    cases = []
    for name, transcript in files.read(lambda done, count: None):
        place = f"{name}:{transcript.line}"
        if (label := labels(name, transcript)) is None:
            raise InputError(f"{place} has no label. {_LABELS}")
        if (word := str(label).strip().lower()) not in _ACCEPT + _REJECT:
            raise InputError(f"{place} has the label {word[:40]!r}. {_LABELS}")
        asked = (each.text for each in transcript.observations() if isinstance(each, UserSaid) and each.text.strip())
        if (objective := next(asked, None)) is None:
            raise InputError(f"{place} has no message from the user, so its objective is unknown.")
        for _, request in replay(transcript, limits, objective=clip(objective, limits.objective_bytes)):
            case = LabelledCase(place, transcript.format, request, should_accept=word in _ACCEPT)
        cases.append(case)
    return cases


def labels_in_field(name: str) -> Labels:
    """`name` is a key of the object that holds the conversation, such as "reward" or "info.resolved"."""
    *parents, key = name.split(".")
    return lambda _, transcript: transcript.fields.get(name, object_at(transcript.fields, *parents).get(key))


def labels_in_csv(path: Path) -> Labels:
    """The columns are `file` and `label`. A file is named by the end of its path, and may be followed by :LINE."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    # Spreadsheets differ in their separator, and people put a title above the header.
    tables = (
        [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=each, skipinitialspace=True)]
        for each in ",;\t"
    )
    for rows in tables:
        for start, header in enumerate([cell.lower() for cell in row] for row in rows):
            if {"file", "label"} <= set(header):
                return _labels_in([dict(zip(header, row, strict=False)) for row in rows[start + 1 :]], path)
    raise InputError(f"{path} has no header with the columns file and label.")


def _labels_in(rows: Iterable[dict[str, str]], path: Path) -> Labels:
    labels: dict[str, str] = {}
    for row in filter(lambda row: row.get("file") and row.get("label"), rows):
        name = os.path.normpath(row["file"].replace("\\", "/")).lstrip("/")
        if labels.setdefault(name, row["label"]) != row["label"]:
            raise InputError(f"{path} gives {row['file']} two labels.")

    def label_of(file: str, transcript: Transcript) -> str | None:
        parts = os.path.abspath(file).split("/")
        names = (f"{'/'.join(parts[n:])}{line}" for line in (f":{transcript.line}", "") for n in range(len(parts)))
        return next((labels[name] for name in names if name in labels), None)

    return label_of
