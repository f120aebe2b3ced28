import csv
import io
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import goalkit
from tests.coding_agents.samples import SAVED, Claude, result, use


def exchange(results, text="版本" * 200):
    messages = [{"role": "user", "content": "Go on."}]
    for number in range(results):
        call = {"id": "1", "function": {"name": "sh", "arguments": str(number)}}
        messages += [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": text},
        ]
    return [*messages, {"role": "assistant", "content": "Done."}]


def save(*conversations, name="chat.jsonl"):
    Path(name).write_text("\n".join(map(json.dumps, conversations)))
    return name


def turns(cli, messages, *flags):
    done = cli("size", save(messages), "--json", *flags)
    assert done.code == 0, done.err
    return json.loads(done.out)["conversations"][0]["turns"]


def test_the_figures_are_those_that_a_host_would_see(cli):
    requests = []
    runtime = goalkit.Runtime(
        goalkit.open_store(":memory:"), "size", verifier=lambda r: requests.append(r) or goalkit.Verdict(True, "ok")
    )
    runtime.create("Do what the user asks.")
    turn = runtime.begin_turn()
    turn.record_messages(exchange(3))
    encoded = goalkit.encode_catalog(turn.catalog().entries)
    turn.call("update_goal", {"status": "complete", "reason": "It is done."})
    turn.finish()

    assert turns(cli, exchange(3)) == [
        {
            "turn": 1,
            "messages": 8,
            "records": 5,
            "catalogEntries": 5,
            "catalogBytes": len(encoded),
            "catalogTokens": None,
            "verifierTokens": None,
            "catalogFill": round(len(encoded) / 24_000, 4),
            "truncated": False,
            "checkpoint": None,
            "verifierBytes": len(requests[0].to_json()),
            "verifierRecords": 5,
            "omitted": 0,
        }
    ]


def test_a_checkpoint_falls_where_the_catalog_is_full_enough_and_makes_room(cli):
    found = turns(cli, exchange(20) * 6)
    assert [turn["checkpoint"] is not None for turn in found] == [turn["catalogFill"] >= 0.8 for turn in found]
    full, following = found[2:4]
    assert full["checkpoint"]["catalogBytes"] < following["catalogBytes"] < full["catalogBytes"]
    assert following["catalogEntries"] == full["checkpoint"]["claims"] + following["records"]


def test_an_overflow_is_reported(cli):
    (turn,) = turns(cli, exchange(300))
    assert (turn["truncated"], turn["catalogFill"]) == (True, 1)
    assert turn["omitted"] == 302 - turn["verifierRecords"] > 0
    out = cli("size", "chat.jsonl").out
    assert "truncated; checkpoint: 16 claims" in out
    assert "the catalog in 1 turn, the verifier's request in 1" in out


def test_neither_idleness_nor_the_turn_budget_ends_the_replay(cli):
    idle = [{"role": "user", "content": " "}, {"role": "assistant", "content": "Hm."}]
    assert len(turns(cli, idle * 105)) == 105


@pytest.mark.parametrize(
    ("flag", "value", "figure"),
    [
        ("--preview-bytes", 60, "catalogBytes"),
        ("--catalog-entries", 40, "catalogEntries"),
        ("--catalog-bytes", 21_000, "catalogBytes"),
        ("--verifier-bytes", 20_000, "verifierBytes"),
        ("--excerpt-bytes", 100, "verifierBytes"),
    ],
)
def test_a_lower_limit_lowers_its_figure(cli, flag, value, figure):
    assert turns(cli, exchange(70), flag, str(value))[0][figure] < turns(cli, exchange(70))[0][figure]


def test_checkpoints_follow_their_flags(cli):
    assert turns(cli, exchange(10), "--checkpoint-percent", "5", "--claims", "4")[0]["checkpoint"]["claims"] == 2


def test_limits_that_clash_are_refused_by_their_flags(cli):
    done = cli("size", save(exchange(1)), "--catalog-bytes", "100")
    assert done.code == 2
    assert "lower --claims or --preview-bytes" in done.err


def test_conversations_start_afresh_and_are_summed_up(cli):
    done = cli("size", save(exchange(1), exchange(1) * 2), save(exchange(1), name="b.json"), "--json")
    report = json.loads(done.out)
    conversations = report["conversations"]
    assert [(each["file"], each["line"]) for each in conversations] == [
        ("chat.jsonl", 1),
        ("chat.jsonl", 2),
        ("b.json", 1),
    ]
    assert conversations[0]["turns"][0] == conversations[1]["turns"][0] == conversations[2]["turns"][0]
    assert (report["summary"]["turns"], report["summary"]["catalogEntries"]) == (4, {"median": 3, "max": 6})
    assert report["limits"]["previewBytes"] == 240


def test_standard_input_gives_a_table_and_nothing_is_stored(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(exchange(1)).encode())))
    title, headings, row, *_ = cli("size", "-").out.splitlines()
    assert title == "standard input, line 1: 1 turn, openai-chat"
    assert [*zip(headings.split(), row.split(), strict=True)][:3] == [
        ("turn", "1"),
        ("messages", "4"),
        ("records", "3"),
    ]
    assert not [*Path().iterdir()]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('[]\n[{"role": "user"}]', "bad.json, line 2: [0].content: a required field is missing"),
        ("", "bad.json holds no messages."),
        ("[]", "bad.json holds no messages."),
        ('{"type": "reasoning", "summary": []}\n{"type": "said"}', "item of type said (1). goalkit reads OpenAI"),
        (None, "bad.json: No such file or directory."),
    ],
)
def test_a_bad_file_is_named_and_no_partial_report_is_printed(cli, text, complaint):
    if text is not None:
        Path("bad.json").write_text(text)
    done = cli("size", save(exchange(1)), "bad.json")
    assert (done.code, done.out) == (1, "")
    assert complaint in done.err


def test_an_unknown_format_is_a_usage_error(cli):
    done = cli("size", save(exchange(1)), "--format", "gemini")
    assert done.code == 2
    assert "openai-chat, anthropic, openai-responses" in done.err


@pytest.mark.parametrize("agent", SAVED)
def test_an_agents_saved_conversation_is_sized_and_what_is_left_out_is_listed(cli, agent):
    done = cli("size", save(*SAVED[agent]))
    assert "1 conversation, 1 turn, 4 records" in done.out
    assert "text that the program put under the user's role (" in done.out
    assert not done.err


def test_what_goalkit_reads_back_to_an_agent_is_no_record(cli):
    call = Claude.reply("m9", use("c9", "Bash", command="goalkit tool get_goal"))
    done = cli("size", save(*SAVED["claude"], call, Claude.user([result("c9", "{}")])))
    assert ("4 records" in done.out, "a prompt or reply of goalkit's (1)" in done.out) == (True, True)


def test_what_cannot_be_read_gets_a_warning_and_is_in_the_json(cli):
    done = cli("size", "--json", save(*SAVED["codex"], *[{"type": "hologram"}] * 2))
    left_out = json.loads(done.out)["conversations"][0]["leftOut"]
    assert {"kind": "line of type hologram", "count": 2, "known": False} in left_out
    assert (done.code, done.err.count("line of type hologram (2)")) == (0, 1)


def test_the_messages_flag_reads_other_json(cli):
    assert "3 records" in cli("size", "--messages", "traj", save({"traj": exchange(1)})).out


def test_a_sweep_reads_once_and_gives_what_each_setting_gives_alone_or_its_refusal(cli, monkeypatch):
    chat = exchange(30) + exchange(50)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(chat).encode())))
    flags = ("--sweep", "preview-bytes=120,240", "--sweep", "catalog-bytes=900,24000", "--claims", "8")
    rows = json.loads(cli("size", "-", "--json", *flags).out)["sweep"]
    assert ["--catalog-bytes" in (row["refusal"] or "") for row in rows] == [True, False, True, False]
    for row, size in zip(rows[1::2], ("120", "240"), strict=True):
        alone = json.loads(cli("size", save(chat), "--json", "--preview-bytes", size, "--claims", "8").out)
        assert (row["limits"], row["summary"]) == (alone["limits"], alone["summary"])
    assert rows[1]["summary"] != rows[3]["summary"]
    assert cli("size", "chat.jsonl", *flags).out.count("--catalog-bytes") >= 2
    assert cli("size", "chat.jsonl", *flags, "--sweep", "claims=4").code == 2
    rows = json.loads(cli("size", "chat.jsonl", "--json", "--sweep", "preview-bytes=0,-1,120").out)["sweep"]
    assert ["--preview-bytes" in (row["refusal"] or "") for row in rows] == [True, True, False]


def test_a_tokenizer_counts_past_the_length_that_it_was_saved_with(cli):
    pytest.importorskip("tokenizers")
    vocabulary = {f"<0x{byte:02X}>": byte for byte in range(256)}
    one_for_each_byte = {
        "version": "1.0",
        "truncation": {"direction": "Right", "max_length": 16, "strategy": "LongestFirst", "stride": 0},
        "model": {"type": "BPE", "byte_fallback": True, "vocab": vocabulary, "merges": []},
    }
    save(one_for_each_byte, name="bytes.json")
    [turn] = turns(cli, exchange(3), "--tokenizer", "bytes.json")
    assert (turn["catalogTokens"], turn["verifierTokens"]) == (turn["catalogBytes"], turn["verifierBytes"])
    assert "missing.json" in cli("size", "chat.jsonl", "--tokenizer", "missing.json").err


@pytest.mark.optin
def test_a_public_tokenizer_is_loaded_by_its_name(cli):
    [turn] = turns(cli, exchange(3, "All tests pass. " * 50), "--tokenizer", "openai-community/gpt2")
    assert 2 < turn["verifierBytes"] / turn["verifierTokens"] < 6


@pytest.mark.parametrize("form", ["chat", "trajectory"])
def test_folding_keeps_each_request_in_the_window(cli, form):
    step = {
        "source": "agent",
        "tool_calls": [{"tool_name": "sh"}],
        "observation": {"results": [{"content": "版" * 400}]},
    }
    steps = [{"source": "user", "message": "Go on."}, *[step] * 41]
    saved = exchange(40) if form == "chat" else {"trajectory": {"schema_version": "atif-converted-1.0", "steps": steps}}
    window = json.loads(cli("size", save(saved), "--window", "6000", "--json").out)["summary"]["window"]
    assert (window["requests"], window["foldedOver"], window["verifierOver"]) == (41, 0, 1)
    assert window["unfoldedTokens"]["max"] > 16_000
    assert min(window["unfoldedOver"], window["folds"]) > 1
    [row] = csv.DictReader(io.StringIO(cli("size", "chat.jsonl", "--window", "6000", "--csv").out))
    assert int(row["window_folds"]) == window["folds"]
    assert "fits in every turn" in cli("size", "chat.jsonl", "--window", "60000").out


def test_a_folder_is_searched_and_what_is_no_transcript_is_named(cli):
    Path("runs/deep").mkdir(parents=True)
    assert cli("size", "runs").code == 1
    save({"theme": "dark"}, name="runs/settings.json")
    assert cli("size", "runs").code == 1
    save(exchange(1), name="runs/deep/one.json")
    done = cli("size", "runs")
    assert (done.code, "1 conversation," in done.out, "settings.json" in done.err) == (0, True, True)


def test_no_cell_of_the_csv_is_a_formula(cli):
    rows = [*csv.DictReader(io.StringIO(cli("size", "--csv", save(exchange(1) * 2, name="=1+1,a.json")).out))]
    assert [(row["file"], row["turn"]) for row in rows] == [("'=1+1,a.json", "1"), ("'=1+1,a.json", "2")]
    rows = [*csv.DictReader(io.StringIO(cli("size", "--csv", "=1+1,a.json", "--sweep", "claims=8,900").out))]
    assert [(row["summary_turns"], row["refusal"][:1] == "-") for row in rows] == [("2", False), ("", False)]


@pytest.mark.parametrize(("flags", "word"), [((), "checkpoint due"), (("--sweep", "claims=8,16,900"), "median")])
def test_a_plot_has_the_figures(cli, flags, word):
    assert cli("size", save(exchange(90) * 2, exchange(2)), "--plot", "fill.svg", *flags).code == 0
    svg = ElementTree.parse("fill.svg").getroot()
    assert word in "".join(svg.itertext())
    assert svg.findall(".//{*}circle")


def test_another_programs_format_is_refused_though_one_line_is_known(cli):
    lines = [
        {"type": "reasoning", "summary": []},
        {"type": "user", "content": "Hi."},
        {"type": "assistant", "content": "Ho."},
    ]
    done = cli("size", save(*lines, {"role": "assistant", "content": "One."}))
    assert (done.code, "assistant" in done.err) == (1, True)


def test_a_bookkeeping_entry_and_a_cut_character_do_not_refuse_a_file(cli):
    assert turns(cli, [*exchange(0), {"role": "session_meta", "model": "m"}])[0]["records"] == 2
    line = json.dumps(
        {"type": "user", "sessionId": "s", "uuid": "u", "message": {"role": "user", "content": "版本"}},
        ensure_ascii=False,
    )
    Path("cut.jsonl").write_bytes(f"{line}\n{line}".encode()[:-4])
    assert "1 record" in cli("size", "cut.jsonl").out
    Path("cut.jsonl").write_bytes(
        '{"role": "user", "content": "Hi."}\n{"role": "assistant", "content": "版'.encode()[:-1]
    )
    done = cli("size", "cut.jsonl")
    assert ("1 record" in done.out, "cut off" in done.err) == (True, True)
