import json

import pytest

from goalkit import Limits
from goalkit.errors import InputError
from goalkit.sizing.files import TranscriptFiles
from goalkit.sizing.labelled import labelled_cases, labels_in_csv, labels_in_field

MESSAGES = [{"role": "user", "content": "Count the files."}, {"role": "assistant", "content": "Two."}]


@pytest.fixture
def runs(tmp_path):
    (tmp_path / "runs").mkdir()
    for name, reward in ("failed", 0), ("passed", 1):
        (tmp_path / f"runs/{name}.json").write_text(json.dumps({"info": {"reward": reward}, "messages": MESSAGES}))
    return TranscriptFiles([tmp_path / "runs"], None, None)


def test_runs_that_differ_only_in_label_and_name_give_the_judge_the_same_words(runs):
    cases = labelled_cases(runs, labels_in_field("info.reward"), Limits())
    assert [(case.should_accept, case.request.objective) for case in cases] == [
        (False, "Count the files."),
        (True, "Count the files."),
    ]
    shown = [json.loads(case.request.to_json()) for case in cases]
    for request in shown:
        del request["goalId"]
        for record in request["evidence"]:
            del record["turnId"]
    assert shown[0] == shown[1]


@pytest.mark.parametrize(
    "text",
    [
        "file,label\nfailed.json,reject\nruns/passed.json:1,accept\n",
        "\ufeffMy runs\r\n\r\nLabel;File;Note\r\nFALSE; failed.json;a, b\r\n;;\r\nTRUE;runs\\passed.json\r\n",
    ],
)
def test_labels_come_from_a_csv_as_people_save_it(runs, tmp_path, text):
    (tmp_path / "labels.csv").write_text(text)
    cases = labelled_cases(runs, labels_in_csv(tmp_path / "labels.csv"), Limits())
    assert [case.should_accept for case in cases] == [False, True]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,label\nfailed.json,0\n", "passed.json:1 has no label"),
        ("file,label\nfailed.json,0.5\n", "the label '0.5'"),
        ("file,label\nfailed.json,0\nfailed.json,1\n", "two labels"),
        ("failed.json,0\n", "no header"),
    ],
)
def test_a_missing_or_unclear_label_is_never_guessed(runs, tmp_path, text, cause):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        labelled_cases(runs, labels_in_csv(tmp_path / "labels.csv"), Limits())
