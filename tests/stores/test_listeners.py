import asyncio

import pytest

import goalkit


def test_an_async_listener_is_awaited_in_order_whichever_thread_makes_the_change(any_store, caplog):
    heard = []

    async def listener(notice):
        await asyncio.sleep(0.02 if notice.cause == "create" else 0)
        heard.append(notice.cause)
        raise LookupError

    async def main():
        runtime = goalkit.AsyncRuntime(any_store, "chat")
        runtime.subscribe(listener)
        await runtime.create("Work")
        await asyncio.to_thread(goalkit.Runtime(any_store, "chat").pause)
        await runtime.resume()
        while len(heard) < 3:
            await asyncio.sleep(0.01)

    asyncio.run(asyncio.wait_for(main(), 20))
    assert (heard, caplog.text.count("listener raised")) == (["create", "pause", "resume"], 3)


def test_an_async_listener_is_awaited_with_no_event_loop_and_on_one_that_starts_later(store):
    heard = []

    async def listener(notice):
        heard.append(notice.cause)

    store.subscribe(lambda notice: listener(notice))
    goalkit.Runtime(store, "chat").create("Work")
    asyncio.run(goalkit.AsyncRuntime(store, "chat").pause())
    asyncio.run(goalkit.AsyncRuntime(store, "chat").resume())
    assert heard == ["create", "pause", "resume"]


def test_a_listener_is_a_function(store):
    with pytest.raises(ValueError, match="must be a function"):
        goalkit.Runtime(store, "chat").subscribe([])
