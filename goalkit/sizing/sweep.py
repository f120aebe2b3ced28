"""Sizing many files under many settings. Each file is read once, and only its figures are kept."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import product

from attrs import evolve, fields_dict

from goalkit.core.limits import Limits
from goalkit.errors import GoalkitError, InputError
from goalkit.extras import needs
from goalkit.sizing.figures import Conversation, Sizing, summary_of
from goalkit.sizing.files import TranscriptFiles
from goalkit.sizing.replay import CountTokens, left_out, replay, replay_in_window
from goalkit_ext.kernels import count_tokens as estimate_tokens

MAX_SETTINGS = 1_000
_REMEMBERED_TEXTS = 64


def size_transcripts(
    paths: Iterable[str | os.PathLike[str]],
    *,
    limits: Limits = Limits(),
    sweep: Mapping[str, Sequence[int]] | None = None,
    tokenizer: str | os.PathLike[str] | None = None,
    window_tokens: int | None = None,
    format: str | None = None,
    messages_key: str | None = None,
    on_progress: Callable[[int, int], object] = lambda done, files: None,
) -> list[Sizing]:
    """What the transcripts in these files and folders cost, for each setting.

    `sweep` gives values for fields of `limits`, and each combination is a setting. Without it there is one setting.
    `tokenizer` is a tokenizer.json, or a model's name on Hugging Face. Without it, tokens are estimated.
    """
    rows = [_row(limits, setting) for setting in _settings(sweep or {})]
    count = _load_tokenizer(os.fspath(tokenizer)) if tokenizer else estimate_tokens if window_tokens else None
    found: list[list[Conversation]] = [[] for _ in rows]
    files = TranscriptFiles(paths, format, messages_key)
    for name, transcript in files.read(on_progress):
        window = replay_in_window(transcript, window_tokens, count) if window_tokens and count else None
        for number, row in enumerate(rows):
            if row.limits is None or row.refusal:
                continue
            try:
                turns = tuple(cost for cost, _ in replay(transcript, row.limits, count))
            except GoalkitError as error:
                rows[number] = evolve(row, refusal=f"{name}, {error}")
            else:
                rest = left_out(transcript, turns)
                found[number].append(Conversation(name, transcript.line, transcript.format, turns, rest, window))
    rows = [evolve(row, skipped_files=tuple(files.skipped)) for row in rows]
    return [
        row if row.refusal else evolve(row, conversations=tuple(each), summary=summary_of(each, window_tokens))
        for row, each in zip(rows, found, strict=True)
    ]


def _settings(sweep: Mapping[str, Sequence[int]]) -> list[dict[str, int]]:
    if unknown := sweep.keys() - fields_dict(Limits).keys():
        raise InputError(f"Limits has no field {min(unknown)!r} to sweep.")
    if not 0 < math.prod(map(len, sweep.values())) <= MAX_SETTINGS:
        raise InputError(f"A sweep has from 1 to {MAX_SETTINGS:,} settings.")
    return [dict(zip(sweep, values, strict=True)) for values in product(*sweep.values())]


def _row(limits: Limits, setting: dict[str, int]) -> Sizing:
    try:
        return Sizing(setting=setting, limits=evolve(limits, **setting))
    except InputError as error:
        return Sizing(setting=setting, refusal=str(error))


def _load_tokenizer(name: str) -> CountTokens:
    with needs("tokenizers"):
        from tokenizers import Tokenizer

    file = os.path.join(name, "tokenizer.json") if os.path.isdir(name) else name
    try:
        is_file = os.path.exists(file) or file.endswith(".json")
        tokenizer = Tokenizer.from_file(file) if is_file else Tokenizer.from_pretrained(name)
        # Many tokenizers are saved with the length of their model's input, and would count no further.
        tokenizer.truncation = tokenizer.padding = None
        encode = tokenizer.compile().encode
    except Exception as error:  # the hub's client has classes of its own
        raise InputError(f"The tokenizer {name!r} could not be loaded: {error}") from error
    # Settings often share a request, and the two contexts share every message.
    return lru_cache(_REMEMBERED_TEXTS)(lambda text: len(encode(text, add_special_tokens=False)))
