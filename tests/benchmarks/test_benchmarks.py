"""That the benchmarks run and report truly. No timing is asserted."""

import shutil
from pathlib import Path

import pytest
from attrs import evolve

from benchmarks import bytecap, pages, peer, report, texts, timing
from benchmarks.__main__ import main
from benchmarks.backends import backends, python
from benchmarks.plan import QUICK

DOCS = Path(__file__).parents[2] / "docs"


def test_every_group_runs_and_a_missing_node_is_only_a_remark(capfd, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    main(["--quick"])
    out = capfd.readouterr().out
    assert "Qwen Code is left out: it needs node and npm" in out
    for figure in "`json_size`", "an early turn", "bare commits", "SQLite: search", "live goals", "`import", "Context:":
        assert any(figure in line and line.endswith(("✓ |", "✗ |", "– |")) for line in out.splitlines()), figure
    assert "| `json_size` of 2 kB, ASCII with one emoji | msgspec |" in out
    assert bytecap.table().markdown() in out


def test_each_column_is_measured_on_its_own_backend():
    for backend in backends():
        assert python(backend, "import goalkit_ext; print(goalkit_ext.BACKEND)").decode().strip() == backend.lower()


def test_a_failed_install_leaves_the_peer_out_and_the_cache_empty(monkeypatch, tmp_path):
    for name in ("node", "npm"):
        (tmp_path / name).symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(peer.Unavailable, match="npm install"):
        peer.sides(QUICK)
    assert not [*(tmp_path / "goalkit-benchmarks").iterdir()]


@pytest.mark.optin
def test_the_peer_plays_the_same_turns():
    sides = peer.sides(evolve(QUICK, turns=12))
    assert {name: len(steps) for name, steps in sides[peer.OLD]().items()} == dict.fromkeys(texts.SCRIPTS, 12)
    assert len(sides[peer.NEW]()["proposal"]) == 12


def test_a_missed_target_is_marked_and_listed():
    figures = dict.fromkeys(backends(), 2.5)
    page = report.markdown([report.Target("Fast", "≥", 2, figures), report.Target("Small", "≤", 2, figures)])
    assert "| Fast | ≥ 2× | 2.50× ✓" in page
    assert "| Small | ≤ 2× | 2.50× ✗" in page
    assert page.endswith("meets 1 of 2.\n\nIt falls short on:\n\n- Small")


def test_each_step_counts_at_its_fastest():
    assert timing.fastest([{"turns": [1, 9]}, {"turns": [5, 3]}]) == {"turns": [1, 3]}


@pytest.mark.parametrize("script", texts.SCRIPTS)
def test_text_is_seeded_and_sized_in_bytes(script):
    assert texts.text(script) == texts.text(script) != texts.text(script, seed=1)
    assert 2_048 - 4 < len(texts.text(script).encode()) <= 2_048


def test_only_a_cap_in_characters_overflows_the_catalog():
    for panel in bytecap.sizes().values():
        over = [(script, cap) for script, row in panel.items() for cap, size in row.items() if size > 24_000]
        assert over == [("CJK", "240 characters"), ("Emoji", "240 characters")]


def test_the_docs_hold_the_current_table_and_chart(tmp_path):
    shutil.copytree(DOCS / "internals", tmp_path / "internals")
    pages.write_sizing(tmp_path)
    for name in ("internals/byte-cap.md", "internals/byte-cap.svg"):
        assert (tmp_path / name).read_text("utf-8") == (DOCS / name).read_text("utf-8")


def test_new_figures_replace_the_old_and_keep_the_prose(tmp_path):
    page = Path(shutil.copytree(DOCS / "internals", tmp_path / "internals"), "performance.md")
    prose = page.read_text("utf-8").partition(pages.MARKER)[0]
    pages.write_performance(tmp_path, "new")
    assert page.read_text("utf-8") == f"{prose}{pages.MARKER}\nnew\n"


@pytest.mark.parametrize("flags", [["--quick"], ["--no-peer"], ["--only", "kernels"]])
def test_a_partial_run_cannot_overwrite_the_docs(flags, capfd):
    with pytest.raises(SystemExit):
        main(["--update-docs", *flags])
    assert "takes a whole run" in capfd.readouterr().err
