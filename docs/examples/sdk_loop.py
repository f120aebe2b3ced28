"""A plain tool loop on the openai SDK, with a goal to say when it ends and context blocks to keep it short.

It needs OPENAI_API_KEY. For another server or model, also set OPENAI_BASE_URL and MODEL.
"""

import json
import os

import openai

import goalkit

MODEL = os.environ.get("MODEL", "gpt-6.1-terra")
STEPS_PER_TURN = 50

NOTES = {
    "monday": "The import job failed twice: the supplier's file had a new header.",
    "tuesday": "Headers are now matched by name. The job ran in 4 minutes.",
}
READ_NOTE = goalkit.ToolSpec(
    "read_note",
    "Read the team's note for a day.",
    {"type": "object", "properties": {"day": {"type": "string", "enum": [*NOTES]}}, "required": ["day"]},
)


def serve(name: str, arguments: str, turn: goalkit.Turn) -> str:
    """A tool's result. Only the host's own tools make evidence."""
    if any(tool.name == name for tool in turn.tools):
        return turn.call(name, arguments)
    if any(tool.name == name for tool in context.tools):
        return context.call(name, arguments)
    try:
        output, failed = {"read_note": NOTES}[name][json.loads(arguments)["day"]], False
    except (KeyError, TypeError, ValueError) as error:  # the model is told of its mistake, so that it can fix it
        output, failed = f"No such tool or note: {error!r}", True
    turn.record_tool(name, output, arguments=arguments, failed=failed)
    return output


def agent(turn: goalkit.Turn) -> None:
    tools = [tool.as_openai() for tool in (READ_NOTE, *turn.tools, *context.tools)]
    context.extend([{"role": "user", "content": turn.prompt}])
    for _ in range(STEPS_PER_TURN):
        messages = context.view()
        if nudge := context.status().nudge:  # the view is nearly full: this asks the model to compress
            messages.append({"role": "user", "content": nudge})
        response = client.chat.completions.create(model=MODEL, messages=messages, tools=tools)
        turn.spend(response.usage.total_tokens if response.usage else 0)

        message = response.choices[0].message
        context.extend([message])
        turn.record_assistant(message.content or "")
        for call in message.tool_calls or ():
            if call.type == "function":
                result = serve(call.function.name, call.function.arguments, turn)
                context.extend([{"role": "tool", "tool_call_id": call.id, "content": result}])
        if not message.tool_calls or turn.should_stop:
            return


# With a path in place of ":memory:", both the goal and the conversation outlive the process.
with openai.OpenAI() as client, goalkit.open_store(":memory:") as store:
    context = goalkit.Context(store, "weekly", limits=goalkit.ContextLimits(window_tokens=32_000))
    runtime = goalkit.Runtime(
        store,
        "weekly",
        verifier=goalkit.ModelVerifier(client, MODEL),
        checkpointer=goalkit.FallbackCheckpointer(goalkit.ModelCheckpointer(client, MODEL)),
    )
    runtime.create("Read every note, then report on the week in two sentences.", budget=goalkit.Budget(turns=5))
    goal = goalkit.run(runtime, agent)
    print(goal.status)  # complete
    print(f"{goal.turn_count} turns, {goal.tokens_used} tokens: {goal.last_reason}")
