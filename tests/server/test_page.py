"""The page, in Chromium."""

import pytest
from playwright.sync_api import expect
from samples import STORY

HOSTILE = '🌧️ <img src=x onerror="document.title=1"><b>Bold</b> & more.'
expect.set_options(timeout=20_000)


@pytest.fixture
def visit(browser, serve):
    """The page asks no other address for anything, and has no errors."""
    page, faults = browser.new_page(), []

    def start(width, **access):
        address = serve(**access)
        own = address.partition("#")[0], "data:"
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request))
        page.set_viewport_size({"width": width, "height": 700})
        page.goto(address)
        return page

    yield start
    page.close()
    assert not faults


def tab_to(page, name):
    for _ in range(20):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == name:
            return page.keyboard.press("Enter")
    pytest.fail(f"{name} can't be reached")


@pytest.mark.parametrize("width", [360, 1200])
def test_a_conversation_by_keyboard_alone(visit, width):
    page = visit(width, token="0123456789abcdef")
    page.locator("#passage:focus").wait_for()
    page.keyboard.insert_text(f"{HOSTILE} {STORY} {'x' * 200}")
    tab_to(page, "Start asking")
    expect(page.locator("#question")).to_be_focused()
    page.keyboard.type("What did <i>Nora</i> build?\n")
    expect(page.locator("#turns > li")).to_contain_text("What did <i>Nora</i> build?")
    tab_to(page, "Other answers")
    expect(page.locator("details .answer:visible")).to_have_count(3)

    tab_to(page, "Correct")
    page.keyboard.type("a raft\n")
    expect(page.locator("mark")).to_have_text("a raft")
    expect(page.locator("#texts")).to_contain_text(HOSTILE)
    assert not page.locator("img, b, i").count()
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    tab_to(page, "Undo")
    expect(page.locator("#turns > li, mark")).to_have_count(0)
    expect(page.locator("#question")).to_be_focused()


def test_dropped_files_and_mistakes(visit):
    page = visit(800)
    page.get_by_text("Start asking").click()
    expect(page.get_by_role("alert")).to_contain_text("Paste a text")
    page.set_input_files("#files", {"name": "old.txt", "mimeType": "", "buffer": b"caf\xe9"})
    expect(page.get_by_role("alert")).to_contain_text("old.txt is not UTF-8")

    dropped = page.evaluate_handle(
        """(texts) => {
            const data = new DataTransfer();
            for (const text of texts) data.items.add(new File([text], "<b>.md"));
            return data;
        }""",
        [HOSTILE, STORY],
    )
    page.dispatch_event("body", "drop", {"dataTransfer": dropped})
    expect(page.locator("#chosen li")).to_have_count(2)
    page.get_by_text("Start asking").click()
    expect(page.locator("#texts h2")).to_have_text(["<b>.md", "<b>.md (2)"])
