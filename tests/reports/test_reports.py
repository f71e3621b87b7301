"""The Markdown and the page."""

import shutil

import pytest
from markdown_it import MarkdownIt

NASTY = "<img src=x onerror=\"document.title='run'\"></pre><script>document.title='run'</script>\n````\n@everyone [bold red]x[/] \x1b[2J [a](http://localhost)"


@pytest.fixture
def nasty(project):
    project.configure(bot="def say(text): return text")
    rule = {"say": NASTY, "expect": {"excludes": NASTY}, "reply": "before"}
    project.conversation(rule, name=NASTY, file="conversations/`<b>@name.json")


def test_in_markdown_and_on_a_terminal_users_text_stays_text(project, nasty):
    result = project.golden("check", "--markdown", "report.md")
    text = (project.root / "report.md").read_text("utf-8")
    assert "\x1b" not in text + result.output
    assert "[bold red]x[/]" in result.stdout
    tokens = MarkdownIt().parse(text)
    assert "@everyone" in "".join(token.content for token in tokens if token.type == "fence")
    assert not any(mark in token.content for token in tokens if token.type != "fence" for mark in "@<[")


def test_markdown_fits_a_github_comment(project):
    project.configure(bot="def say(text): return text")
    for n in range(300):
        project.conversation({"say": f"界{n}" * 99, "reply": f"x{n}"}, file=f"conversations/{n}.json")
    text = project.golden("check", "--markdown").stdout
    assert 50_000 < len(text.encode()) < 65_536
    assert "more causes would not fit" in text


@pytest.fixture
def browse(project):
    api = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on the path")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])

        def open_page(**options):
            page, requests = browser.new_page(offline=True, **options), []
            page.on("request", lambda request: requests.append(request.url))
            page.goto(url := (project.root / "report.html").as_uri())
            assert requests == [url]
            return page

        yield open_page
        browser.close()


def test_on_the_page_users_text_stays_text(project, nasty, browse):
    project.golden("check", "--html", "report.html")
    page = browse()
    assert page.title().startswith("golden")
    assert page.locator("img, script").count() == 0
    assert page.locator(".bubble.user").inner_text() == NASTY.replace("\x1b", r"\x1b")


def test_the_page_tells_each_conversation_on_a_phone_in_light_and_dark(project, browse):
    project.examples()
    project.edit("conversations/support/bot.py", "a return or a product", "or a product")
    project.golden("check", "--html", "report.html")
    pages = [browse(color_scheme=scheme, viewport={"width": 360, "height": 700}) for scheme in ("light", "dark")]
    assert len({page.evaluate("getComputedStyle(document.body).backgroundColor") for page in pages}) == 2
    page = pages[0]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    chat = page.locator(".conversation").first
    chat.scroll_into_view_if_needed()
    shown = chat.inner_text()
    assert all(part in shown for part in ("lookup_order", "31m later", "before", "after", "1 request"))
    assert "You are the support assistant" not in shown
    chat.get_by_text("2 requests").click()
    assert "You are the support assistant" in chat.inner_text()


def test_the_page_holds_a_thousand_conversations_and_diff_makes_one_too(project, browse):
    project.configure(bot="def say(text): return text")
    for n in range(1000):
        project.conversation(
            *({"say": f"{n}.{t}", "reply": f"{n}.{t}"} for t in range(4)), file=f"conversations/{n}.json", format=1
        )
    project.commit()
    project.golden("check", "--html", "report.html")
    assert browse().locator(".conversation").count() == 1000
    project.edit("conversations/5.json", '"reply": "5.1"', '"reply": "other"')
    assert project.golden("diff", "--html", "report.html").returncode == 0
    assert browse().locator(".bubble ins").inner_text() == "other"
