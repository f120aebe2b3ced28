"""`Context(redact=)`."""

import json
import re

import pytest

import goalkit
from goalkit.core.observations import ToolCalled
from goalkit.errors import InputError
from goalkit.providers import read_observations
from tests.context.messages import FORMATS, LONG, SUMMARY, call, result, said, text, tool_round, use

SECRET = 'dummy "sécret" 4711'
LIMITS = goalkit.ContextLimits(block_ops=True, recent_messages=1)


def hide(text):
    return text.replace(SECRET, "[hidden]")


@pytest.mark.parametrize("format", FORMATS)
def test_no_secret_reaches_the_store_by_any_way_in(tmp_path, format):
    ranges = [{"start": "m2", "end": "m4", "summary": f"{SUMMARY} {SECRET}", "topic": SECRET}]
    with goalkit.open_store(tmp_path / "goals.db") as store:
        context = goalkit.Context(store, "chat", format=format, limits=LIMITS, redact=hide)
        context.extend([{**said("user", f"Use {SECRET}."), "metadata": {"id": SECRET}}, LONG])
        context.extend(tool_round(format, json.dumps({"key": SECRET}), arguments={"type": SECRET, "all": [SECRET]}))
        context.extend([*tool_round(format, "ok", tool="compress", arguments={"ranges": ranges}), LONG, LONG])
        assert call(context, "compress", ranges=ranges)["ok"]
        assert json.dumps(context.view(), ensure_ascii=False).count(SUMMARY) == 1
        assert call(context, "acp_rewrite", blockId=1, summary=f"{SECRET} {SUMMARY}")["ok"]
        assert len(context.fit(lambda messages: f"{SUMMARY} Again {SECRET}", tokens=2000).blocks) > 1
        assert call(context, "search_context", query="[hidden]")["hits"]
    assert not any(b"4711" in file.read_bytes() for file in tmp_path.iterdir())


def test_ids_signatures_and_media_survive_a_function_that_hides_random_strings(store):
    noise = "A1b2" * 10
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": noise}
    images = [
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": noise}},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{noise}"}},
    ]
    context = goalkit.Context(store, "chat", format="anthropic", redact=lambda text: re.sub(r"\w{30,}", "…", text))

    def messages(words):
        made = said("assistant", [thinking, use(noise, input={words: words})])
        return [made, said("user", [result(noise, [*images, text(f"data:;base64,{words}")])])]

    context.extend(messages(noise))
    assert context.view(tags=False) == messages("…")


def test_signed_thinking_that_holds_a_secret_is_dropped_because_its_signature_no_longer_holds(store):
    context = goalkit.Context(store, "chat", format="anthropic", redact=hide)
    context.extend([said("assistant", [{"type": "thinking", "thinking": SECRET, "signature": "s"}, text("So.")])])
    assert context.view() == [said("assistant", [text("So.")])]


def test_nothing_is_stored_if_the_function_fails(store):
    def redact(text):
        return {"boom": None}.get(text, text) if "raise" not in text else 1 / 0

    context = goalkit.Context(store, "chat", limits=LIMITS, redact=redact)
    context.extend([LONG, LONG])
    before = context.status()
    with pytest.raises(ZeroDivisionError):
        context.extend([LONG, said("user", "raise")])
    with pytest.raises(InputError):
        context.extend([said("user", "boom")])
    with pytest.raises(ZeroDivisionError):
        call(context, "compress", ranges=[{"start": 1, "end": 1, "summary": f"{SUMMARY} raise"}])
    assert context.status() == before


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("pattern", [r'(?<="password": ")\w+', r"password\W+\S+"])
def test_a_secret_that_is_known_by_its_name_is_hidden_and_the_arguments_stay_json(store, format, pattern):
    context = goalkit.Context(store, "chat", format=format, redact=lambda text: re.sub(pattern, "[hidden]", text))
    context.extend(tool_round(format, "ok", arguments={"password": "hunter2"}))

    [arguments] = [each.arguments for each in read_observations(context.view(), format) if isinstance(each, ToolCalled)]
    assert ("hunter2" in arguments, "[hidden]" in str(json.loads(arguments))) == (False, True)


def test_the_signatures_and_media_of_a_frameworks_own_form_survive_too(store):
    noise = "A1b2" * 10
    kept = [
        {"kind": "binary", "data": noise},
        {"type": "image", "base64": noise},
        {"__gemini_function_call_thought_signatures__": {"c1": noise}},
    ]
    signed = {"part_kind": "thinking", "id": None, "content": noise, "signature": "s"}
    context = goalkit.Context(store, "chat", redact=lambda text: re.sub(r"\w{30,}", "…", text))
    context.extend([{**said("assistant", "So."), "native": [signed, *kept]}])
    assert context.view()[0]["native"] == kept


@pytest.mark.parametrize("secret", ["it's\\here", 'a"b\nc', "a'b\"\x07验"])
@pytest.mark.parametrize(
    "spelled", [lambda text: f"Can't find it: {KeyError(text)!r}", lambda text: str({"a": [text]})]
)
def test_redact_is_given_a_repr_unescaped(store, secret, spelled):
    context = goalkit.Context(store, "chat", redact=lambda text: text.replace(secret, "[gone]"))
    context.extend([{"role": "user", "content": spelled(secret)}])
    assert context.view(tags=False)[0]["content"].replace('"', "'") == spelled("[gone]")
