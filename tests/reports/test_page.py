"""The page, in Chromium. The tests share one browser, and the pages of one throwaway project."""

import re
import shutil

import pytest
from conftest import Project

WIDE, PHONE = {"width": 1200, "height": 700}, {"width": 360, "height": 700}
SECRET = "made-up-1a2b3c4d5e"
MARKUP = "<img src=x onerror=\"document.title='run'\"></pre></script><script>document.title='run'</script>"
PERSIAN = "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645 \U0001f469\u200d\U0001f4bb"
SETTINGS = f"""
    env = {{SHOP_API_KEY = "{SECRET}"}}
    tools = {{stock = "bot:count_stock", audit = "bot:audit"}}
"""
BOT = """
    import json, os, urllib.request, openai
    SYSTEM = "You work at the parcel desk.\\nBe friendly and brief."
    TOOLS = [{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in ("track", "count_stock")]
    def track(number): return {1: "at the depot", 2: "in the van", 3: "far away " * 99}.get(number, os.environ["SHOP_API_KEY"])
    def count_stock(item): return "7 left"
    def audit(text): pass
    history = []
    def say(text):
        if text == "crash": raise KeyError("lost")
        if text == "weather": return audit(text) or urllib.request.urlopen("http://127.0.0.1:1/sky?day=1").read().decode()
        if text.startswith("="): return text[1:]
        history.append({"role": "user", "content": text})
        while True:
            messages = [{"role": "system", "content": SYSTEM}, *history]
            answer = openai.OpenAI().chat.completions.create(model="m", tools=TOOLS, messages=messages).choices[0].message
            history.append(answer)
            if not answer.tool_calls: return answer.content
            for call in reversed(answer.tool_calls):
                try: result = globals()[call.function.name](**json.loads(call.function.arguments))
                except TimeoutError: result = "try later"
                history.append({"role": "tool", "tool_call_id": call.id, "content": result})
"""
# Stands in for a browser that opens no fold for a link: it shuts each one that the page's script did not open.
OPENS_NO_FOLD = """
    const { get, set } = Object.getOwnPropertyDescriptor(HTMLDetailsElement.prototype, "open");
    Object.defineProperty(HTMLDetailsElement.prototype, "open", { get, set(value) { this.byScript = value; set.call(this, value) } });
    new MutationObserver((changes) => changes.forEach(({ target }) => target.byScript || set.call(target, false)))
        .observe(document, { subtree: true, attributeFilter: ["open"] });
"""
IS_IN_VIEW = """(element) => {
    const box = element.getBoundingClientRect();
    return [box.top + 2, box.bottom - 2].every((y) => element.contains(document.elementFromPoint(box.left + box.width / 2, y)));
}"""


def echo(text, **keys):
    return {"say": f"={text}", "reply": text} | keys


def track(number):
    return {"tool": "track", "args": {"number": number}}


def write_recorded(project):
    def write(file, *turns, **keys):
        project.conversation(*turns, file=f"conversations/{file}.json", **keys)

    for n in range(8):
        filler = [echo(f"Line {line}") for line in range(6)]
        write(f"parcel{n}", *filler, {"say": "Where?", "script": ["Here."]}, *filler, name=f"Parcel number {n}")
    script = [{"error": "RateLimit", "times": 1}, {"text": "Let me look.", "tools": [track(1), track(2)]}]
    script += [{"error": 503, "times": 1}, {"tool": "count_stock", "args": {"item": "tent"}}, "Both are near."]
    write(
        "story",
        {"wait": "31m", "say": "Where are they?", "script": script, "stubs": {"stock": {"error": "TimeoutError"}}},
        {"say": "weather", "stubs": {"GET http://127.0.0.1:1/*": {"returns": "sunny"}}},
        {"say": "And these?", "script": [track(3), track(4), "Far."]},
    )
    write("cafe", echo("Open"), name="Café hours", expect={"max_calls": 1})
    write("moved", echo("One"), echo("Two"))
    write("gone", echo("Farewell"))
    write("edited", echo("First"), echo("Second"))


def write_by_hand(project):
    def write(file, *turns, **keys):
        project.conversation(*turns, file=f"conversations/{file}.json", **keys)

    write("crash", echo("Fine"), {"say": "crash", "reply": "x"}, echo("Never", expect={"max_calls": 1}))
    write("unrecorded", echo("Old"), "=New", "=Newer")
    write("slow", {"say": "Hi", "script": ["Hello"], "reply": "Hello", "expect": {"max_calls": 0}})
    write("unscripted", {"say": "Hi", "reply": "Hello"})
    write("<b>\"#%'&\u202e", echo(MARKUP, reply="before"), echo(PERSIAN), echo("a\u202eb\0\ud800"), name=MARKUP)
    write(
        "colours",
        echo(f"\x1b[1;32mIt's\x1b[0m\n\t{PERSIAN} new", reply=f"\x1b[1;32mIt's\x1b[0m\n\t{PERSIAN} old"),
        echo("\x1b[31mTwo\x1b[0m\nlines", expect={"contains": "three"}),
    )
    write("subtle", echo("5\xa0kg", reply="5 kg"), echo("\x1b[31mGo", reply="\x1b[32mGo"), echo("1", reply=1))
    project.write("conversations/broken.json", "{")


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on the path")
    with api.sync_playwright() as playwright:
        yield (
            browser := playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        )
        browser.close()


@pytest.fixture(scope="module")
def pages(browser, tmp_path_factory):
    """The folder that has update.html, diff.html and check.html."""
    project = Project(tmp_path_factory.mktemp("page"))
    project.configure(SETTINGS, bot=BOT)
    write_recorded(project)
    assert (result := project.golden("check", "--update", "--html", "update.html")).returncode == 0, result.output
    project.commit()
    project.git("mv", "conversations/moved.json", "conversations/arrived.json")
    project.git("rm", "-q", "conversations/gone.json")
    project.edit("conversations/edited.json", '"reply": "Second"', '"reply": "Other"')
    project.edit("conversations/story.json", '"31m"', '"32m"')
    write_by_hand(project)
    assert (result := project.golden("diff", "--html", "diff.html")).returncode == 0, result.output
    project.edit("bot.py", "friendly", "formal")
    assert (result := project.golden("check", "--html", "check.html")).returncode == 2, result.output
    return project.root


@pytest.fixture
def browse(browser, pages):
    """Open a page. Whatever the test then does, the page must fetch nothing and log no error."""
    opened, unwanted = [], []

    def open_page(name="check.html", fragment="", *, opens_folds=True, viewport=WIDE, **options):
        url = (pages / name).as_uri()
        opened.append(page := browser.new_page(offline=True, viewport=viewport, **options))
        page.set_default_timeout(15_000)
        page.on("request", lambda request: request.url.partition("#")[0] == url or unwanted.append(request.url))
        page.on("console", lambda message: unwanted.append(message.text))
        page.on("pageerror", lambda error: unwanted.append(error))
        if not opens_folds:
            page.add_init_script(OPENS_NO_FOLD)
        page.goto(url + fragment)
        return page

    yield open_page
    for page in opened:
        page.close()
    assert not unwanted


def conversation(page, file):
    return page.locator(f"#c-conversations-{file}")


def turns(page, file):
    (found := conversation(page, file)).evaluate("fold => fold.open = true")
    return found.locator(".turn[id*=':turn-']").all()


def lines(locator):
    return [line for line in locator.inner_text().splitlines() if line]


def shown(page):
    return page.locator(".conversation:visible").evaluate_all("all => all.map(each => each.id.slice(16))")


def prompt_cause(page):
    return page.locator(".cause", has_text="formal")


def settle(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def assert_landed(page, name, turn):
    settle(page)
    target = page.locator(".turn.marked:target")
    title = page.locator(".conversation:has(:target) .title")
    assert name in title.inner_text() and target.locator("h3").inner_text().startswith(f"Turn {turn} ")
    assert title.evaluate(IS_IN_VIEW) and target.locator("h3").evaluate(IS_IN_VIEW)


def test_a_cause_lists_all_its_conversations(browse):
    cause = prompt_cause(browse())
    cause.get_by_text("and 4 more").click()
    assert cause.locator(".badge").inner_text() == "9 conversations"
    expected = [f"conversations/parcel{n}.json, turn 7 Parcel number {n}" for n in range(8)]
    assert [each.strip() for each in cause.locator("li:visible").all_inner_texts()] == [
        *expected,
        "conversations/story.json, turn 1",
    ]


@pytest.mark.parametrize(("name", "viewport"), [("check.html", WIDE), ("check.html", PHONE), ("diff.html", WIDE)])
def test_every_link_of_a_cause_lands_on_a_marked_turn_with_its_name_in_view(browse, name, viewport):
    page = browse(name, viewport=viewport, opens_folds=False)
    page.locator(".cause details").evaluate_all("all => all.forEach(each => each.open = true)")
    links = page.locator(".cause a").all()
    assert len(links) > 10
    for link in links:
        link.dispatch_event("click")
        settle(page)
        path, _, turn = link.inner_text().partition(", turn ")
        if turn:
            assert_landed(page, path, turn)
        else:
            assert page.locator(".marked:target h3").evaluate(IS_IN_VIEW)
            assert path in page.locator(".conversation:has(:target) .title").inner_text()


def test_the_stand_in_for_another_browser_does_keep_folds_shut(browse):
    page = browse(opens_folds=False)
    page.evaluate("document.querySelector('.legend dl').id = 'inside'; location.hash = 'inside'")
    settle(page)
    assert not page.locator("#inside").is_visible()


@pytest.mark.parametrize("viewport", [WIDE, PHONE])
def test_an_address_with_a_fragment_opens_at_its_turn(browse, viewport):
    page = browse(fragment="#c-conversations-parcel3:turn-7", viewport=viewport, opens_folds=False)
    assert_landed(page, "Parcel number 3", 7)


def test_a_link_undoes_a_filter_that_hides_its_target_even_if_it_was_the_last_followed(browse):
    page = browse(opens_folds=False)
    for hide in (page.get_by_label("passed").check, lambda: page.get_by_role("searchbox").fill("cafe")):
        hide()
        assert "parcel2" not in shown(page)
        prompt_cause(page).get_by_role("link", name="parcel2").click()
        assert_landed(page, "Parcel number 2", 7)
        assert page.get_by_label("all").is_checked() and not page.get_by_role("searchbox").input_value()


def test_with_no_script_a_link_still_shows_its_turn_and_no_dead_control_is_offered(browse):
    page = browse(java_script_enabled=False)
    prompt_cause(page).get_by_role("link", name="parcel2").click()
    conversation(page, "parcel2").evaluate("fold => fold.open = false")
    assert page.locator(":target h3").evaluate(IS_IN_VIEW)
    assert not page.locator("form").is_visible()


def test_only_failing_or_only_passing_conversations_can_be_shown(browse):
    page = browse()
    everything = shown(page)
    page.get_by_label("passed 2").check()
    assert shown(page) == ["arrived", "cafe"]
    assert page.get_by_role("status").inner_text() == f"2 of {len(everything)} shown"
    page.get_by_label("failed").check()
    assert shown(page) == everything[:-2]
    page.get_by_label("all").check()
    assert shown(page) == everything


def test_a_conversation_is_found_by_its_name_or_its_path(browse):
    page = browse()
    for words, found in (("CAFE hours", ["cafe"]), ("3 number", ["parcel3"]), ("story.js", ["story"]), ("(.*", [])):
        page.get_by_role("searchbox").fill(words)
        assert shown(page) == found
    page.get_by_role("searchbox").fill("café")
    page.get_by_label("failed").check()
    assert page.get_by_role("status").inner_text() == "No conversation matches."


def test_the_scorecard_explains_each_column(browse):
    page = browse()
    page.get_by_text("What the columns mean").click()
    meanings = dict(zip(*(page.locator(f".legend {tag}").all_inner_texts() for tag in ("dt", "dd")), strict=True))
    assert list(meanings) == [*page.locator(".bar abbr").all_inner_texts(), "-"]
    assert "max_seconds" in meanings["SLA"] == page.locator("abbr", has_text="SLA").get_attribute("title")


@pytest.mark.parametrize("viewport", [WIDE, PHONE])
def test_the_scorecards_header_stays_in_view_above_its_columns(browse, viewport):
    page = browse(viewport=viewport)
    turns(page, "parcel5")[-1].scroll_into_view_if_needed()
    cells = conversation(page, "parcel5").locator(".score span").all()
    for heading, cell in zip(page.locator(".bar abbr").all(), cells, strict=True):
        assert heading.evaluate(IS_IN_VIEW) and cell.evaluate(IS_IN_VIEW)
        assert heading.bounding_box()["x"] == pytest.approx(cell.bounding_box()["x"], abs=1)


def test_a_limit_that_was_never_set_or_never_reached_is_not_ok(browse):
    page = browse()
    expected = {"cafe": "ok", "slow": "FAIL", "arrived": "-", "crash": "-", "broken": "-"}
    assert {file: conversation(page, file).locator("[data-column=SLA]").inner_text() for file in expected} == expected


@pytest.mark.parametrize(("name", "retry"), [("check.html", "attempt 2"), ("diff.html", "a retry")])
def test_a_conversation_reads_as_a_chat_in_order(browse, name, retry):
    first, second, _ = turns(browse(name), "story")
    expected = ["Turn 1 of 3", "32m later", "Where are they?"]
    expected += ["injected error", f"model call 1 failed: RateLimit, and {retry} got through", "model", "Let me look."]
    expected += ["tool", 'track {"number": 1}', "result", "at the depot"]
    expected += ["tool", 'track {"number": 2}', "result", "in the van"]
    expected += ["injected error", f"model call 2 failed: HTTP 503, and {retry} got through"]
    expected += ["tool", 'count_stock {"item": "tent"}', "injected error", "TimeoutError", "result", "try later"]
    assert lines(first)[: len(expected) + 1] == [*expected, "Both are near."]
    assert lines(second)[1:6] == [
        "weather",
        "tool",
        'audit {"text": "weather"}',
        "result",
        "Its result is not recorded.",
    ]
    assert lines(second)[6:] == ["http", "GET http://127.0.0.1:1/sky?day=1 ", "result", "sunny", "sunny"]


def test_a_long_result_opens_to_the_whole(browse):
    result = turns(browse(), "story")[2].locator(".result").first
    assert result.inner_text().count("far away") < 20
    result.get_by_text("891 characters").click()
    assert result.inner_text().count("far away") == 99


def test_the_prompt_is_labelled_and_shown_once_and_later_requests_link_to_it(browse):
    page = browse()
    last = turns(page, "story")[2]
    prompt = conversation(page, "story").locator(".prompt")
    assert lines(prompt) == ["Prompt 1: model, system prompt, tools"]
    last.get_by_text("3 requests to the model").click()
    assert lines(last.locator(".requests"))[1:4] == [
        "Request 1, with prompt 1",
        "history",
        "7 messages, as in turn 1, request 3",
    ]
    last.get_by_role("link", name="prompt 1").first.click()
    settle(page)
    assert lines(prompt)[3:7] == [
        "system prompt",
        "You work at the parcel desk.",
        "Be formal and brief.",
        "tool offered",
    ]
    assert prompt.locator("summary").evaluate(IS_IN_VIEW)


def test_turns_that_were_not_played_or_not_recorded_are_marked(browse):
    def marks(page, file):
        return [" ".join(turn.locator("h3 .badge").all_inner_texts()) for turn in turns(page, file)]

    page = browse()
    assert marks(page, "crash") == ["", "not finished", "not played"]
    assert lines(turns(page, "crash")[2])[1:] == ["=Never", "recorded", "Never"]
    assert marks(page, "unrecorded") == marks(browse("diff.html"), "unrecorded") == ["", "not recorded", "not recorded"]
    assert marks(browse("update.html"), "story") == ["newly recorded"] * 3


def test_a_call_that_golden_refused_is_not_taken_for_an_injected_error(browse):
    (turn,) = turns(browse(), "unscripted")
    assert lines(turn.locator(".event").first) == ["error", "model call 1 was refused"]


def test_there_are_no_escape_codes_and_no_brackets_round_what_is_coloured(browse):
    page = browse()
    first, _ = turns(page, "colours")
    assert first.locator(".bot p").all_inner_texts() == [f"It's\n\t{PERSIAN} old", f"It's\n\t{PERSIAN} new"]
    conversation(page, "colours").get_by_text("Trace").click()
    assert "u001b" not in conversation(page, "colours").inner_text()
    conversation(page, "colours").get_by_text("Trace").click()
    for part in (conversation(page, "colours"), *page.locator(".cause", has_text="colours.json").all()):
        assert not re.search(r"\\|\x1b|\[[\d;]+m", part.inner_text())
    assert [prompt_cause(page).locator(tag).inner_text() for tag in ("del", "ins")] == ["friendly", "formal"]
    assert not re.search(r"\{\+|\+\}|\[-|-\]", page.locator("main").evaluate("main => main.innerText"))


def test_a_change_that_the_eye_would_miss_is_spelled_out(browse):
    space, colour, kind = turns(browse(), "subtle")
    assert space.locator(".bot ins").inner_text() == "⟨U+00A0⟩" and "NO-BREAK SPACE" in space.inner_text()
    assert "[32m" in colour.inner_text() and "[31m" in colour.inner_text()
    assert "got:      '1'" in kind.inner_text()


def test_a_diff_marks_new_renamed_and_deleted_conversations(browse):
    page = browse("diff.html")
    expected = {"crash": "new", "arrived": "renamed", "gone": "deleted", "edited": "changed", "broken": "unreadable"}
    assert {file: conversation(page, file).locator("summary .badge").inner_text() for file in expected} == expected
    assert "was conversations/moved.json" in conversation(page, "arrived").inner_text()
    assert "Farewell" in turns(page, "gone")[0].inner_text()
    assert turns(page, "edited")[1].locator(".bubble ins").inner_text() == "Other"
    page.get_by_label("deleted 1").check()
    assert shown(page) == ["gone"]


def test_users_text_stays_text(browse):
    page = browse()
    markup, persian, controls = turns(page, "b-u202e")
    assert page.title().startswith("golden") and page.locator("img, script").count() == 1
    assert lines(conversation(page, "b-u202e").locator(".title")) == [MARKUP, "conversations/<b>\"#%'&\\u202e.json"]
    assert markup.locator(".user").inner_text() == f"={MARKUP}"
    assert persian.locator(".bot").evaluate("e => [e.innerText, getComputedStyle(e).direction]") == [PERSIAN, "rtl"]
    assert controls.locator(".bot").inner_text() == "a⟨U+202E⟩b⟨U+0000⟩⟨U+D800⟩"


def test_secrets_stay_hidden(browse, pages):
    assert turns(browse(), "story")[2].locator(".result").last.inner_text() == "<SHOP_API_KEY>"
    assert not any(SECRET in path.read_text("utf-8") for path in pages.glob("*.html"))


def test_it_can_be_used_by_keyboard_alone(browse):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        settle(page)
        return page.locator(":focus")

    page = browse()
    assert press("Tab", "Enter", "Tab").inner_text() == "What the columns mean"
    press("Tab", "ArrowRight")
    assert "cafe" not in shown(page)
    press("Tab", *"parcel4", "Enter")
    assert shown(page) == ["parcel4"]
    assert press("Tab", "Enter", "Tab").inner_text() == "Turn 1"
    press(*["Tab"] * 14)
    assert all(press("Shift+Tab").evaluate(IS_IN_VIEW) for _ in range(14))
    prompt_cause(page).get_by_role("link", name="parcel1").focus()
    assert press("Enter", "Tab").inner_text() == "Turn 7"


def test_a_link_does_not_take_the_focus_back_from_a_quick_reader(browse):
    """The browser tells of a new address a moment after the click, and a key may be pressed in between."""
    page = browse(opens_folds=False)
    prompt_cause(page).get_by_role("link", name="parcel1").evaluate("""link => new Promise((done) => {
        addEventListener("hashchange", () => done());
        link.click();
        document.getElementById(link.hash.slice(1)).querySelector("a").focus();
    })""")
    assert page.locator(":focus").inner_text() == "Turn 7"


def test_it_fits_a_phone_in_light_and_dark(browse):
    backgrounds = set()
    for name, scheme in (("check.html", "light"), ("diff.html", "dark")):
        page = browse(name, viewport=PHONE, color_scheme=scheme)
        page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        assert page.locator(".card").evaluate_all("all => all.every(each => each.scrollWidth <= each.clientWidth)")
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_it_holds_a_thousand_conversations(project, browse):
    project.configure(bot="def say(text): return text[1:]")
    for n in range(1000):
        project.conversation(*(echo(f"{n}.{t}") for t in range(4)), file=f"conversations/{n}.json", format=1)
    project.golden("check", "--html", "report.html")
    page = browse(project.root / "report.html")
    assert len(shown(page)) == 1000
    page.get_by_role("searchbox").fill("777")
    assert shown(page) == ["777"]
