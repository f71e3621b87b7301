"""Rules on a tool's arguments, and on what the model is told."""

import json

import pytest

import golden
from golden import check

pytestmark = pytest.mark.anyio

ARGS = {"order": "T-1", "amount": 100, "to": {"city": "Oslo", "zip": "1"}}
TOOLS = [
    {
        "type": "function",
        "function": {"name": "refund", "parameters": {"properties": {name: {} for name in (*ARGS, "why")}}},
    }
]


@pytest.fixture(params=["watched", "not watched"])
def problems(project, request):
    project.write("tools.py", "def refund(order, amount, to): return {'état': 'remboursé'}")
    project.configure(
        "masks = {ticket = 'T-\\d'}\n" + 'tools = {refund = "tools:refund"}' * (request.param == "watched")
    )
    refund = project.imported("tools").refund

    def say(text):
        model, messages = golden.current().model, [{"role": "user", "content": text}]
        (call,) = model.complete_sync(messages, system="You serve Ana.\nBe brief.", tools=TOOLS).tool_calls
        made = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        messages += [
            {"role": "assistant", "tool_calls": [made]},
            {"role": "tool", "tool_call_id": call.id, "content": json.dumps(refund(**call.args))},
        ]
        return model.complete_sync(messages).text

    async def found(**expect):
        path = project.conversation(
            {"say": "Refund T-1", "script": [{"tool": "refund", "args": ARGS}, "Done."], "expect": expect}
        )
        return "\n".join(await check(path, update=True, bot=say))

    return found


@pytest.mark.parametrize(
    ("args", "matches"),
    [
        ({"order": "T-1"}, True),
        ({"amount": 100.0}, True),
        ({"to": {"city": "Oslo"}}, True),
        ({"order": "T-2"}, False),
        ({"amount": "100"}, False),
        ({"to": {"city": None}}, False),
    ],
)
async def test_a_call_has_at_least_the_arguments_before_masks(problems, args, matches):
    call = {"tool": "refund", "args": args}
    assert (not await problems(tools=[call])) == (not await problems(tools={"includes": [call]})) == matches
    assert bool(await problems(tools={"excludes": [call]})) == matches


async def test_a_misspelt_argument_cannot_forbid_in_vain(problems):
    assert "has no recorded argument 'amont', so this forbids nothing. Did you mean 'amount'?" in await problems(
        tools={"excludes": [{"tool": "refund", "args": {"amont": 1}}]}
    )


@pytest.mark.parametrize(
    ("text", "is_told"),
    [
        ("Ana.\nBe brief", True),
        ("Refund T-1", True),
        ("remboursé", True),
        ('"amount": 100', True),
        ("assistant", False),
        ("Done.", False),
    ],
)
async def test_what_the_model_is_told(problems, text, is_told):
    assert ("is in no request" in await problems(requests={"contains": text})) != is_told
    assert ("is in a request" in await problems(requests={"excludes": [text]})) == is_told


@pytest.mark.parametrize("step", [{"json": {"safe": True}}, {"tool": "final_result", "args": {"safe": True}}])
async def test_structured_output_is_no_tool_in_its_turn_or_the_next(project, step):
    pydantic_ai, pydantic = pytest.importorskip("pydantic_ai"), pytest.importorskip("pydantic")
    agent = pydantic_ai.Agent(
        "openai:gpt-4o-mini", output_type=pydantic.create_model("Verdict", safe=bool), defer_model_check=True
    )
    await project.record(agent, *[{"say": "a", "script": [step]}] * 2, expect={"tools": []})


async def test_a_json_step_is_a_tool_if_the_bot_runs_it(project):
    def say(text):
        model = golden.current().model
        (call,) = model.complete_sync(text, tools=TOOLS, tool_choice="required").tool_calls
        if text == "run it":
            made = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": "{}"}}
            model.complete_sync(
                [
                    {"role": "assistant", "tool_calls": [made]},
                    {"role": "tool", "tool_call_id": call.id, "content": "ok"},
                ]
            )

    await project.record(say, "read it", script=[{"json": {}}], expect={"tools": []})
    assert "got ['refund']" in await project.refused(
        say, "run it", script=[{"json": {}}, "Done."], expect={"tools": []}
    )


@pytest.mark.parametrize(
    ("omitted", "args"),
    [("[]", {"why": "late"}), ("['refund.to']", {"to": {"zip": "1"}}), ("['refund.to.zip']", {"to": {"zip": "1"}})],
)
async def test_an_argument_that_is_not_recorded_cannot_be_forbidden(project, problems, omitted, args):
    project.configure(f'tools = {{refund = "tools:refund"}}\nomit_args = {omitted}')
    assert "so this forbids nothing" in await problems(tools={"excludes": [{"tool": "refund", "args": args}]})
