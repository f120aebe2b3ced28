"""That the benchmarks run and report truly. No timing is asserted."""

import os
import shutil
from pathlib import Path

import pytest
from attrs import evolve

from benchmarks import bytecap, durable, peers, report, timing, turns, workload
from benchmarks.__main__ import GROUPS, main
from benchmarks.plan import QUICK

PAGES = Path(__file__).parents[2] / "docs" / "internals"
ALONE = evolve(QUICK, peers=False)
# These start many processes, or load every agent framework.
SLOW = {"serving", "adapters", "hooks", "workspace"}


@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.optin] * (name in SLOW)) for name in GROUPS])
def test_each_group_runs(name):
    _, run = GROUPS[name]
    rows = report.rows_of(run, ALONE)
    assert rows[0].work
    assert all(row.goalkit or row.against for row in rows)


def test_the_command_prints_the_machine_and_the_figures(capfd):
    main(["--quick", "--no-peers", "--only", "kernels", "bytecap"])
    out = capfd.readouterr().out
    assert out.startswith("- Machine: ")
    assert "| `json_size`, one emoji | " in out
    assert bytecap.table() in out


@pytest.mark.optin
def test_the_peers_play_the_same_turns():
    peers.install_for(GROUPS)
    plan = evolve(QUICK, turns=12, postgres=os.environ.get("GOALKIT_TEST_POSTGRES"))
    rivals = {row.against.partition(":")[0] for group in (turns, durable) for row in group.run(plan)}
    assert rivals >= {"Qwen 0.23.0", "Qwen 0.24.4", "LangGraph", "LangGraph, deltas", "DBOS"}


def test_a_failed_install_says_what_to_do_and_leaves_the_cache_empty(monkeypatch, tmp_path):
    (tmp_path / "npm").symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(SystemExit, match="--no-peers"):
        peers.install_for(["turns"])
    assert not [*(tmp_path / "goalkit-benchmarks").iterdir()]


def test_a_missed_target_is_marked_and_counted():
    rows = [report.speed_up("Fast", 1, "Rival", 2.5, 2), report.cost("", 5, "Floor", 2, 2)]
    page = report.markdown({"Title": rows})
    assert "| Fast | 1.00 s | Rival: 2.50 s | 2.50× faster (≥2 ✓) |\n|  |  | Floor: 2.00 s | 2.50× (≤2 ✗) |" in page
    assert page.startswith("Targets met: 1 of 2.")


def test_each_step_counts_at_its_fastest():
    assert timing.fastest([{"turns": [1, 9]}, {"turns": [5, 3]}]) == {"turns": 2}


@pytest.mark.parametrize("script", workload.SCRIPTS)
def test_text_is_seeded_and_sized_in_bytes(script):
    assert workload.text(script) == workload.text(script) != workload.text(script, seed=1)
    assert 2_048 - 4 < len(workload.text(script).encode()) <= 2_048


def test_only_a_cap_in_characters_overflows_the_catalog():
    for panel in bytecap.sizes().values():
        over = [(script, cap) for script, row in panel.items() for cap, size in row.items() if size > 24_000]
        assert over == [("CJK", "240 characters"), ("Emoji", "240 characters")]


def test_the_docs_hold_the_current_table_and_chart(tmp_path):
    shutil.copy(PAGES / "byte-cap.md", tmp_path)
    bytecap.write_into(tmp_path)
    for name in ("byte-cap.md", "byte-cap.svg"):
        assert (tmp_path / name).read_text("utf-8") == (PAGES / name).read_text("utf-8")


def test_new_figures_replace_the_old_and_keep_the_prose(tmp_path):
    page = Path(shutil.copy(PAGES / "performance.md", tmp_path))
    prose = page.read_text("utf-8").partition(report.MARKER)[0]
    report.write_into(page, "new")
    assert page.read_text("utf-8") == f"{prose}{report.MARKER}\nnew\n"


@pytest.mark.parametrize("flags", [["--quick"], ["--no-peers"], ["--only", "kernels"], ["--postgres", ""]])
def test_a_partial_run_cannot_overwrite_the_docs(flags, capfd):
    with pytest.raises(SystemExit):
        main(["--update-docs", "--postgres", "postgresql://unused", *flags])
    assert "takes a whole run" in capfd.readouterr().err
