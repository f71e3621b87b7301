"""`expect`, the trace and the scorecard."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import golden
from golden import GoldenError, check
from golden.conversation.words import accuracy

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("rules", "holds", "fails"),
    [
        ({"contains": ["a b", "c"]}, "a b c", "A b c"),
        ({"excludes": ["x", "y"]}, "abc", "aby"),
        ({"excludes": "pin"}, {"a": 1}, {"pin": 1}),
        ({"excludes": 'said "no"'}, {"text": "said no"}, {"text": 'I said "no"'}),
        ({"excludes": 'said "no"'}, ["I", "said no"], ["I", 'said "no"']),
        ({"keywords": "it"}, {"text": "So\nit is"}, {"text": "Sit"}),
        ({"matches": r"^\d+$"}, "12", "a12"),
        (
            {"keywords": "bullish trend market"},
            "The market is showing a strong bullish trend today.",
            "The market is crashing and bearish.",
        ),
        ({"keywords": "cat"}, "A CAT!", "a category"),
        ({"keywords": "can"}, "I can.", "I can\u2019t."),
        ({"keywords": "5"}, "It costs 5.", "It costs 3.5"),
        ({"keywords": "Straße café"}, "STRASSE cafe\u0301", "strasse cafe"),
        ({"keywords": "возврат"}, "Возврат одобрен", "возврата нет"),
        ({"keywords": "कल"}, "कल आना", "कला आना"),
        ({"keywords": ["退款", "批准"]}, "您的退款已批准。", "您的退货已批准。"),
        ({"keywords": "คืนเงิน"}, "เราจะคืนเงินให้", "เราจะคืนของให้"),
        ({"keywords": "API"}, "请使用API密钥", "请使用APIS密钥"),
        ({"like": "we open at nine"}, "At nine.", "Nine!"),
        ({"like": "we open at nine"}, "At nine.", "?!"),
        ({"like": "we open at nine", "min_accuracy": 1}, "At nine we open", "We open at ten"),
        ({"like": "我们九点开门"}, "九点开门", "门开点九们我"),
    ],
)
async def test_rules_on_wording(project, rules, holds, fails):
    assert await project.replies(lambda text: holds, "a", expect=rules) == [holds]
    assert f"the rule {next(iter(rules))!r} fails" in await project.refused(
        lambda text: fails, {"say": "a", "expect": rules}
    )


@pytest.mark.parametrize(
    "rules", [{"keywords": "?!"}, {"like": "..."}, {"means": " "}, {"min_accuracy": 0.9}, {"tools": {}}]
)
async def test_a_rule_that_could_check_nothing_is_an_error(project, rules):
    with pytest.raises(GoldenError, match="nothing"):
        await check(project.conversation("a", expect=rules), bot=lambda text: "")


@given(st.text(), st.text())
def test_accuracy_is_a_share_and_a_text_has_all_its_own_words(reference, text):
    assert 0 <= accuracy(reference, text) <= 1
    assert accuracy(reference, "") == 0
    assert accuracy(f"a {reference}", f"a {reference}") == 1


async def test_a_files_rules_hold_for_each_turn_but_a_silent_wait(project):
    assert await project.replies(lambda text: text, "ok", {"wait": 5}, expect={"contains": "ok"}) == ["ok", None]
    assert "turn 2" in await project.refused(lambda text: text, "ok", "no", expect={"contains": "ok"})


async def test_a_script_step_alone_is_no_tool_and_cannot_satisfy_a_rule_either_way(project):
    def ignores(text):
        return golden.current().model.complete_sync(text).text

    turn = {"say": "a", "script": [{"tool": "refund"}]}
    assert "expected ['refund'], got []" in await project.refused(ignores, turn, expect={"tools": ["refund"]})
    for rule in ([], {"excludes": ["refund"]}):
        assert "whether it ran is not known" in await project.refused(ignores, turn, expect={"tools": rule})
    project.configure('tools = {refund = "bot:refund"}', "def refund(): pass")
    assert await project.replies(ignores, turn, expect={"tools": {"excludes": ["refund"]}}) == [""]


def scorecard(project, *args):
    result = project.golden("check", *args, "--json", "report.json")
    return result, {each["path"].rpartition("/")[2]: each for each in project.read("report.json")["conversations"]}


def test_a_slow_right_answer_fails_the_sla_alone(project):
    project.examples()
    project.edit("conversations/router/password.json", '"latency": 1.5', '"latency": 9')
    result, cases = scorecard(project, "conversations/router")
    slow = cases["password.json"]
    assert (slow["quality_ok"], slow["sla_ok"], slow["passed"], slow["turns"][0]["accuracy"]) == (
        True,
        False,
        False,
        0.86,
    )
    assert "     ok      0.86       ok  FAIL      2" in result.stdout
    assert result.stdout.endswith("total=6 passed=5 failed=1 pass_rate=0.83\n")


def test_billing_sent_to_the_wrong_tool_fails_that_case_alone(project):
    project.examples()
    project.edit("conversations/router/bot.py", '"billing": "look_up_billing"', '"billing": "search_help"')
    _, cases = scorecard(project, "conversations/router")
    assert [name for name, case in cases.items() if not case["passed"]] == ["angry-billing.json"]
    case = cases["angry-billing.json"]
    assert (case["turns"][0]["tool_ok"], case["quality_ok"], case["sla_ok"]) == (False, False, True)
    assert {"name": "route", "turn": 1, "kind": "billing", "tool": "search_help"} in case["trace"]


def test_an_agent_that_ends_and_one_that_hits_its_cap(project):
    project.examples()
    result, cases = scorecard(project, "conversations/solver", "conversations/solver/_hits-the-cap.json")
    assert result.stdout.endswith("total=2 passed=1 failed=1 pass_rate=0.5\n")
    for name, stops in (("ends.json", ["tool_use"] * 2 + ["end_turn"]), ("_hits-the-cap.json", ["tool_use"] * 5)):
        steps = [step for step in cases[name]["trace"] if step["name"] == "model"]
        assert [(step["call"], step["stop_reason"]) for step in steps] == list(enumerate(stops, 1))
        assert all(step["tokens"] > 0 for step in steps)


async def test_tokens_are_in_plus_out(project):
    def say(text):
        return golden.current().model.complete_sync(text).text

    turn = {"say": "a", "script": [{"text": "b", "usage": {"input": 7, "output": 3}}]}
    assert await project.replies(say, turn, expect={"max_tokens": 10}) == ["b"]
    assert "took 10 tokens, and the limit is 9" in await project.refused(say, turn, expect={"max_tokens": 9})


@pytest.mark.parametrize(
    ("step", "stop"), [("b", "end_turn"), ({"tool": "f"}, "tool_use"), ({"text": "b", "stop": "length"}, "length")]
)
async def test_a_stop_rule_holds_for_one_ending_alone(project, step, stop):
    def say(text):
        return golden.current().model.complete_sync(text).text

    turn = {"say": "a", "script": [step]}
    await project.record(say, turn, expect={"stop": stop})
    for other in {"end_turn", "tool_use", "length"} - {stop}:
        assert f"expected {other}, got {stop}" in await project.refused(say, turn, expect={"stop": other})
        assert "got no model call" in await project.refused(lambda text: text, "a", expect={"stop": other})


def test_show_prints_each_request_in_full_and_runs_no_bot(project):
    project.examples()
    project.write("conversations/support/bot.py", "raise SystemExit")
    output = project.golden("show", "conversations/support/order.json").stdout
    third = output.partition("turn 3")[2].partition("turn 4")[0]
    for part in ("system: You are the support", "result of lookup_order: shipped", "assistant: It arrives on Friday."):
        assert part in third
    assert "-> assistant: Yes, within 30 days." in third
    assert "model call 1 failed: ServerError" in project.golden("show", "conversations/support/outage.json").stdout
    assert json.dumps("...") not in output


REFUNDS = """
    import golden
    def issue_refund(order): return "done"
    def say(text):
        model, messages = golden.current().model, [{"role": "user", "content": text}]
        (call,) = model.complete_sync(messages, tools=[{"type": "function", "function": {"name": name}} for name in ("issue_refund", "issue_refunds")]).tool_calls
        try: result = issue_refund(**call.args)
        except TypeError as error: result = str(error)
        made = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        messages += [{"role": "assistant", "tool_calls": [made]}, {"role": "tool", "tool_call_id": call.id, "content": result}]
        return model.complete_sync(messages).text
"""


@pytest.mark.parametrize(
    ("rule", "args", "problem"),
    [
        (["issue_refund"], {"order": 7}, None),
        (["refund"], {"order": 7}, None),
        ({"excludes": ["issue_refund"]}, {"order": 7}, "'refund' is among ['refund']"),
        ({"excludes": ["refnud"]}, {"order": 7}, "no tool is called 'refnud', and 'refund' was called"),
        ({"excludes": ["isue_refund"]}, {"order": 7}, "no tool is called 'isue_refund'"),
        ({"excludes": ["refnud"], "includes": ["refund"]}, {"order": 7}, None),
        ({"excludes": ["issue_refunds", "delete_account"]}, {"order": 7}, None),
        (["refund"], {"ordr": 7}, "the watched function did not run"),
        ({"includes": ["refund", "notify"]}, {"order": 7}, "'notify' is not among ['refund']"),
        ({"includes": ["refund"]}, {"ordr": 7}, "the watched function did not run"),
    ],
)
async def test_a_tools_rule_is_about_the_tool_that_was_meant_and_that_ran(project, rule, args, problem):
    project.configure('tools = {refund = "bot:issue_refund"}', REFUNDS)
    turn = {"say": "a", "script": [{"tool": "issue_refund", "args": args}, "ok"], "expect": {"tools": rule}}
    report = await check(project.conversation(turn), update=True)
    assert [problem in each for each in report] == ([True] if problem else [])


async def test_a_turn_may_require_a_tool_whose_name_is_like_one_that_the_file_excludes(project):
    project.configure(bot=REFUNDS)
    turn = {"say": "a", "script": [{"tool": "issue_refund", "args": {"order": 7}}, "ok"]}
    rules = {"tools": {"excludes": ["refund"]}}
    assert "no tool is called 'refund'" in await project.refused(None, turn, expect=rules)
    await project.record(None, turn | {"expect": {"tools": ["issue_refund"]}}, expect=rules)


@pytest.mark.parametrize("rule", [[], ["a"], ["b"], ["b", "a"], ["a", "b", "b"], ["a", "b", "c"]])
async def test_a_list_of_tools_is_exact(project, rule):
    bot = "def a(): pass\ndef b(): pass\ndef say(text): return [a(), b()]"
    project.configure('tools = {a = "bot:a", b = "bot:b"}', bot)
    await project.record(None, "x", expect={"tools": ["a", "b"]})
    assert f"expected {rule}, got ['a', 'b']" in await project.refused(None, "x", expect={"tools": rule})


@pytest.mark.parametrize(("said", "written"), [("cafe\u0301", "caf\u00e9"), ("caf\u00e9", "cafe\u0301")])
async def test_a_rule_reads_both_forms_of_an_accent_alike(project, said, written):
    await project.record(
        lambda text: said, {"say": "a", "expect": {"contains": written, "matches": f"^{written}$", "keywords": written}}
    )
    assert "'excludes' fails" in await project.refused(lambda text: said, {"say": "a", "expect": {"excludes": written}})
