"""The catalog: a byte-capped index of the evidence, kept up as records arrive. It is never a gate."""

from attrs import field

from goalkit.core.evidence import PROVENANCE, ProofKind, Provenance, Record
from goalkit.core.frozen import frozen
from goalkit.core.hot import evolve, hot
from goalkit.core.limits import ENTRY_KEYS_BYTES, Limits
from goalkit_ext.kernels import catalog_size, fields_size, truncate_json, truncate_utf8


@hot
@frozen
class CatalogEntry:
    """One line of the catalog. It is sized once, when it is made."""

    ref: str
    provenance: str
    turn_id: str
    preview: str
    proof_kind: str
    size_bytes: int = field(init=False, eq=False, repr=False)

    @size_bytes.default
    def _size_bytes(self) -> int:
        return ENTRY_KEYS_BYTES + fields_size(self.ref, self.provenance, self.turn_id, self.preview, self.proof_kind)


@hot
@frozen
class Catalog:
    """What the model is shown. It is `truncated` if a record after the last checkpoint did not fit."""

    entries: tuple[CatalogEntry, ...]
    truncated: bool
    size_bytes: int


@hot
@frozen
class Claim:
    """What a checkpoint keeps of some records. goalkit gives it its `ref` (`c7`) when it stores it."""

    proof_kind: ProofKind
    text: str
    source_refs: tuple[str, ...]
    ref: str = field(default="", kw_only=True)


@hot
@frozen
class StoredCatalog:
    """The catalog as it is stored: an entry for each claim, then the newest run of records after `floor`."""

    floor: int
    claims: tuple[Claim, ...] = ()
    entries: tuple[CatalogEntry, ...] = ()

    @property
    def listed(self) -> tuple[CatalogEntry, ...]:
        """The entries that stand for records."""
        return self.entries[len(self.claims) :]


def preview(text: str, limits: Limits) -> str:
    """The one way to make a preview. The second cap only bites on control characters, which escape sixfold."""
    return truncate_json(truncate_utf8(text, limits.preview_bytes), limits.escaped_preview_bytes)


def record_entry(record: Record, limits: Limits) -> CatalogEntry:
    kind = record.proof_kind
    return CatalogEntry(record.ref, PROVENANCE[kind], record.turn_id, preview(record.content, limits), kind)


def claim_entry(claim: Claim, turn_id: str, limits: Limits) -> CatalogEntry:
    return CatalogEntry(claim.ref, Provenance.CHECKPOINT, turn_id, preview(claim.text, limits), claim.proof_kind)


def extend(stored: StoredCatalog, arrivals: tuple[CatalogEntry, ...], limits: Limits) -> StoredCatalog:
    entries = _fit(stored.entries + arrivals, len(stored.claims), limits)
    return StoredCatalog(stored.floor, stored.claims, entries)


def catalog_of(stored: StoredCatalog, last_record: int, limits: Limits) -> Catalog:
    """The catalog as the model sees it, within the limits even if it was stored under larger ones."""
    fitted = _fit(stored.entries, len(stored.claims), limits)
    truncated = len(fitted) - len(stored.claims) < last_record - stored.floor
    entries = _fit(fitted, 0, limits) if len(fitted) == len(stored.claims) else fitted
    return Catalog(entries, truncated, catalog_size(entries))


def catalog_fill(catalog: Catalog, limits: Limits = Limits()) -> float:
    """From 0 to 1, by whichever of its two limits is nearer."""
    fill = max(len(catalog.entries) / limits.catalog_entries, catalog.size_bytes / limits.catalog_bytes)
    return 1.0 if catalog.truncated else min(fill, 1.0)


def summarise(catalog: Catalog, turn_id: str, limits: Limits) -> list[CatalogEntry]:
    """The entries, with shorter previews for all turns but this one."""
    return [
        entry
        if entry.turn_id == turn_id
        else evolve(entry, preview=truncate_utf8(entry.preview, limits.summary_preview_bytes))
        for entry in catalog.entries
    ]


def _fit(entries: tuple[CatalogEntry, ...], kept: int, limits: Limits) -> tuple[CatalogEntry, ...]:
    """The first `kept` entries, then the newest run of the others that fits."""
    extra_entries = len(entries) - limits.catalog_entries
    extra_bytes = catalog_size(entries) - limits.catalog_bytes
    start = kept
    while start < len(entries) and (extra_entries > 0 or extra_bytes > 0):
        extra_entries -= 1
        extra_bytes -= entries[start].size_bytes + 1
        start += 1
    return entries if start == kept else entries[:kept] + entries[start:]
