"""The model that `--judge` names. This module is imported only for that flag, because it loads asyncio and an SDK."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib import import_module
from typing import Any, Self
from urllib.parse import urlsplit

from attrs import define, field

from goalkit import ModelVerifier, Verdict, VerificationRequest
from goalkit.cli.exits import UsageError
from goalkit.core.verification import VerifierError
from goalkit.drivers.aio import call_async
from goalkit.extras import needs
from goalkit.intake.answers import verdict_of
from goalkit.process.running import POLL_SECONDS
from goalkit.secrets import JUDGE_KEY_VARIABLE
from goalkit.verifiers.apis.common import ReplyFormat

# Each SDK's client, and the variables from which it takes a key. Async clients, because those can be cancelled.
_SDKS = {
    "openai": ("AsyncOpenAI", ("OPENAI_API_KEY",)),
    "anthropic": ("AsyncAnthropic", ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")),
}


@define
class ModelJudge:
    sdk: str
    model: str
    base_url: str | None = field(repr=False)  # a URL may hold a password
    timeout_seconds: float
    _reply_format: ReplyFormat = field(default=ReplyFormat.SCHEMA, init=False)

    @property
    def name(self) -> str:
        return f"{self.sdk}:{self.model}"

    @classmethod
    def named(cls, name: str, base_url: str | None, timeout_seconds: float) -> Self:
        """The judge that the flags name. A missing SDK or key is reported now, and not after the agent's turn."""
        sdk, colon, model = name.strip().partition(":")
        if not colon or sdk not in _SDKS:  # a colon is common in a model's own name, as in qwen3:8b
            model = name.strip()
            sdk = "anthropic" if model.startswith("claude") else "openai"
        if not model.strip():
            raise UsageError("--judge is blank: give it a model's name.")
        if base_url is not None and not _is_http(base_url):
            raise UsageError(f"--base-url must be like http://localhost:8080/v1, not {base_url!r}.")
        judge = cls(sdk, model, base_url, timeout_seconds)
        asyncio.run(judge._client().close())
        return judge

    def verdict(self, request: VerificationRequest, should_stop: Callable[[], bool]) -> Verdict:
        """The model's verdict. The request is cancelled as soon as `should_stop` says so."""

        async def judging() -> Verdict:
            async with self.connected() as verifier:
                return verdict_of(await call_async(verifier, request))

        async def while_wanted() -> Verdict:
            task = asyncio.create_task(judging())
            while not (await asyncio.wait([task], timeout=POLL_SECONDS))[0]:
                if should_stop():
                    raise VerifierError("The verdict is no longer wanted.")  # asyncio.run cancels the task
            return task.result()

        return asyncio.run(while_wanted())

    @asynccontextmanager
    async def connected(self, **settings: Any) -> AsyncIterator[ModelVerifier]:
        """A verifier for the running event loop. It does not ask for a reply format that an earlier one was refused."""
        async with self._client() as client:
            verifier = ModelVerifier(client, self.model, timeout_seconds=self.timeout_seconds, **settings)
            verifier._model.reply_format = self._reply_format
            try:
                yield verifier
            finally:
                self._reply_format = verifier._model.reply_format

    def _client(self) -> Any:
        with needs(self.sdk):
            sdk = import_module(self.sdk)
        class_name, variables = _SDKS[self.sdk]
        connect, key = getattr(sdk, class_name), os.environ.get(JUDGE_KEY_VARIABLE, "").strip()
        if self.base_url:
            key = key or "none"  # a local server wants no key, but the SDKs do
            return connect(base_url=self.base_url, api_key=key, default_headers=self._own_headers(key, sdk.Omit()))
        if key or any(map(os.environ.get, variables)):
            return connect(api_key=key or None)
        if os.environ.get(f"{self.sdk.upper()}_BASE_URL"):
            return connect(api_key="none")
        raise UsageError(
            f"--judge {self.model} needs a key in {JUDGE_KEY_VARIABLE} (or in {variables[0]}, which the agent "
            "inherits), or a server of your own as --base-url."
        )

    def _own_headers(self, key: str, omit: object) -> dict[str, object]:
        """An SDK adds headers from the environment. They are meant for another server, and may hold its key."""
        lines = os.environ.get(f"{self.sdk.upper()}_CUSTOM_HEADERS", "").splitlines()
        custom = [line.partition(":")[0].strip() for line in lines]
        names = ("Authorization", "OpenAI-Organization", "OpenAI-Project", *custom)
        own = {"Authorization": f"Bearer {key}"} if self.sdk == "openai" else {"X-Api-Key": key}
        return {name: own.get(name.title(), omit) for name in (*names, *own) if name}


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and url.isprintable()
    except ValueError:
        return False
