"""Erasing, second sittings and shared browsers, in Chromium."""

import base64
import re

import pytest
from playwright.sync_api import expect

from gazelab import Screen
from gazelab.capture.crowd import code_table, create_app, erase_person, read_study
from tests.capture.crowd.sitter import Sitter
from tests.capture.uploads import packed

pytestmark = [pytest.mark.browser, pytest.mark.slow]
expect.set_options(timeout=60_000)

PHONE = Screen(390, 720, 6.5, 12)
LAPTOP = Screen(1280, 720, 32, 18)
TASK = """
[task]
random_dots = 0
dot_ms = 450
record_from_ms = 100
practice_dots = 0
countdown_s = 0
"""
NOTHING = {"session": [], "dots": 0, "bodies": 0}
ANN, BOB = "?PROLIFIC_PID=ann-5f3c", "?PROLIFIC_PID=bob-77aa"
# Stands in for the 13 dots, which other tests sit through.
RECORD = """async (bodies) => {
    const { storage } = await import("./pages/session.js");
    const session = await storage.session();
    for (const [number, text] of bodies.entries()) {
        const { buffer } = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
        const summary = { number, reactionMs: 500, errors: 0, bytes: buffer.byteLength };
        await storage.keep(summary, buffer);
    }
    await storage.save({ ...session, plan: bodies.map((_, number) => ({ number })) });
}"""
AS_FIRST_RELEASED = """async (session) => {
    const opening = indexedDB.open("gazelab-capture /", 1);
    opening.onupgradeneeded = ({ target: { result } }) => {
        result.createObjectStore("session").put(session, "current");
        result.createObjectStore("dots").put({ number: 1, bytes: 3 }, 1);
        result.createObjectStore("bodies").put(new ArrayBuffer(3), 1);
    };
    await new Promise((resolve) => (opening.onsuccess = resolve));
    opening.result.close();
}"""
OUT_OF_VIEW = """() => [...document.querySelectorAll("[data-screen] button")]
    .filter((button) => button.checkVisibility())
    .filter((button) => button.getBoundingClientRect().bottom > innerHeight + 1)
    .map((button) => button.textContent)"""


@pytest.fixture
def start(lab, sit, serve):
    def start(screen, settings='participation_code = "none"'):
        lab.store.folder.study_file.write_text(f"minimum_age = 0\n{settings}{TASK}")
        lab.study = read_study(lab.store.folder.study_file)
        touch = screen is PHONE
        phone = {"is_mobile": True, "has_touch": True, "frame_size": (480, 640)} if touch else {}
        url = serve(create_app(lab.store, lab.study))
        return Sitter(sit(screen, fps=10, **phone), url, touch=touch)

    return start


def consent(sitter, link):
    sitter.page.goto(f"{sitter.url}/{link}")
    sitter.press("Accept")
    sitter.page.wait_for_selector("#device:visible, #code:visible")


def record(sitter, lab):
    bodies = [packed([lab.face], onset=60 + 3 * n) for n in range(13)]
    sitter.at("device").page.evaluate(RECORD, [base64.b64encode(b).decode() for b in bodies])
    sitter.page.reload()
    sitter.at("back").press("Continue")
    sitter.at("summary")


def finish(sitter, lab, link):
    consent(sitter, link)
    record(sitter, lab)
    sitter.press("Upload")
    sitter.press("Skip")
    sitter.at("done")


def hand_over(sitter):
    sitter.press("Start again for another person")
    sitter.press("Start again")
    sitter.at("consent")


def erase(sitter, button):
    sitter.press(button)
    sitter.page.locator("#confirm .danger").click()


def title(sitter):
    return expect(sitter.page.locator("#message-title"))


def test_erase_while_offline_clears_the_device_at_once_and_the_server_later(start, lab, snap):
    sitter = start(PHONE)
    consent(sitter, ANN)
    record(sitter, lab)
    sitter.page.route(re.compile("/dots/[4-9]"), lambda route: route.abort())
    sitter.press("Upload")
    expect(sitter.page.locator("#trouble")).to_contain_text("no connection")
    sitter.seat.context.set_offline(True)
    erase(sitter, "Erase and stop")
    expect(sitter.page.locator("#message-text")).to_contain_text("link again")
    snap(sitter.page, "erase-offline")
    stored = sitter.stored()
    assert (stored["dots"], stored["bodies"]) == (0, 0)
    assert [set(session) for session in stored["session"]] == [{"token", "erasing"}]
    assert lab.store.dot_numbers(1) == [0, 1, 2, 3]

    sent = []
    sitter.page.goto("about:blank")
    sitter.seat.context.on("request", lambda request: sent.append(request.url))
    sitter.seat.context.set_offline(False)
    title(sitter.open_anew(ANN)).to_have_text("Erased")
    snap(sitter.page, "erase-done")
    assert [url for url in sent if "/dots/" in url] == []
    assert (lab.store.folder.numbers(), sitter.stored()) == ([], NOTHING)


def test_erase_reaches_earlier_sittings_or_says_that_it_did_not(start, lab, snap):
    sitter = start(LAPTOP)
    finish(sitter, lab, ANN)
    code = sitter.page.inner_text("#completion-code")
    sitter.press("Start again for another person")
    expect(sitter.page.locator("#hand-over")).to_contain_text(code)
    snap(sitter.page, "hand-over")
    sitter.press("Go back")
    sitter.page.reload()
    expect(sitter.page.locator("#completion-code")).to_have_text(code)
    hand_over(sitter)
    assert "ann-5f3c" not in str(sitter.stored())
    finish(sitter, lab, BOB)
    hand_over(sitter)

    finish(sitter, lab, ANN)
    erase(sitter, "Erase my upload")
    title(sitter).to_have_text("Erased")
    assert code_table(lab.store)["platform_id"].to_list() == ["bob-77aa"]

    in_another_browser = lab.join(platform_id="ann-5f3c")
    consent(sitter, ANN)
    erase(sitter, "Cancel")
    title(sitter).to_have_text("Another sitting is not erased")
    snap(sitter.page, "erase-elsewhere")
    listed = code_table(lab.store).select("participant", "erasure_asked").rows()
    assert listed == [(2, False), (in_another_browser.number, True)]
    sitter.page.goto(f"{sitter.url}/dashboard#{lab.store.folder.secret()}")
    expect(sitter.page.locator("#people")).to_contain_text("joined, erasure asked")
    snap(sitter.page, "dashboard-erasure-asked")


def test_nobody_continues_anothers_sitting(start, lab, snap):
    sitter = start(PHONE)
    consent(sitter, ANN)
    record(sitter, lab)
    for link in (BOB, "?code=ann-5f3c", ""):
        consent(sitter, link)
        assert sitter.device_state()["done"] == []
    assert code_table(lab.store)["platform_id"].to_list() == ["ann-5f3c", "bob-77aa", None, None]

    sitter.page.reload()  # With no name in the link, only asking can tell.
    sitter.at("back")
    snap(sitter.page, "back")
    sitter.press("I am someone else")
    snap(sitter.page, "take-over")
    sitter.press("Keep it")
    sitter.press("I am someone else")
    sitter.press("Erase it")
    sitter.press("Start again")
    sitter.at("consent")
    assert lab.store.folder.numbers() == [1, 2, 3]

    sitter.open_anew(ANN).at("back").press("Continue")
    sitter.press("Upload")
    sitter.at("survey")
    assert code_table(lab.store)["dots"].to_list() == [13, 0, 0]


def test_a_sitting_whose_code_another_has_spent_asks_for_a_new_one(start, lab, snap):
    sitter = start(PHONE, 'participation_code = "required"\ncompletion_code = "C0FFEE"')
    lab.store.codes.add(["one", "two"])
    consent(sitter, "?code=one")
    sitter.press("Continue")
    record(sitter, lab)
    lab.join("one").complete()
    sitter.press("Upload")
    expect(sitter.page.locator("#code .error")).to_contain_text("finished with your code")
    snap(sitter.page, "code-spent")
    sitter.page.fill("#code-field", "two")
    sitter.press("Continue")

    sitter.at("survey").page.get_by_label("Age").fill("31")
    assert sitter.page.evaluate(OUT_OF_VIEW) == []
    snap(sitter.page, "survey")
    sitter.page.keyboard.press("Enter")
    sitter.page.keyboard.type("woman")
    sitter.press("Send")
    expect(sitter.page.locator("#completion-code")).to_have_text("C0FFEE")
    survey = lab.store.folder.details(1)["survey"]
    assert (survey["Age"], survey["Gender"]) == ("31", "woman")
    assert code_table(lab.store)["code"].to_list() == ["two", "one"]


@pytest.mark.parametrize(("screen", "who"), [(PHONE, "researcher"), (LAPTOP, "participant")])
def test_every_screen_has_a_way_out_and_erasing_stops_the_camera(start, lab, snap, screen, who):
    sitter = start(screen)
    page = sitter.page

    def look(name):
        snap(page, f"{screen.width_px}-{name}")
        assert page.evaluate(OUT_OF_VIEW) == [], name
        if name == "card":
            card, buttons = map(page.locator, (".bank-card", "#card .actions"))
            box = card.bounding_box()
            assert box["y"] + box["height"] <= buttons.bounding_box()["y"]

    consent(sitter, ANN)
    no_way_out = "[...document.querySelectorAll('[data-screen]:not(:has([data-cancel]))')]"
    assert page.evaluate(f"{no_way_out}.map(({{ id }}) => id)") == ["loading", "age", "consent"]
    sitter.set_up(0.5, 0, look)
    for name, button in (("watch", "I see the letter"), ("reply", "Continue"), ("ready", "Start")):
        sitter.at(name)
        look(name)
        sitter.press(button)
    sitter.do_dots(1)
    sitter.at("answers")
    assert sitter.is_filmed()
    assert page.is_visible("video"), "Safari may give no frames of a video that is not displayed"

    if who == "researcher":
        erase_person(lab.store, "1")
        page.evaluate("document.querySelector(`[value=${shown.at(-1).letter}]`).click()")
        title(sitter).to_have_text("Your session has ended")
    else:
        sitter.seat.context.set_offline(True)
        erase(sitter, "Cancel")
        title(sitter).to_have_text("Erasing")
        sitter.seat.context.set_offline(False)
        title(sitter).to_have_text("Erased")
    n_shown = page.evaluate("shown.length")
    page.wait_for_timeout(1000)
    look(f"erased-by-{who}")
    assert (sitter.is_filmed(), page.evaluate("shown.length")) == (False, n_shown)
    page.click("#message-button")
    assert (sitter.at("consent").stored(), lab.store.folder.numbers()) == (NOTHING, [])


def test_a_sitting_begun_on_the_first_releases_page_goes_on(start, lab):
    sitter = start(LAPTOP)
    person = lab.join(platform_id="ann-5f3c")
    study = lab.client.get("/api/study").json()
    session = {"token": person.token, "invited": "ann-5f3c", "study": study, "consentedAt": 0}
    sitter.page.goto(f"{sitter.url}/pages/task.css")
    sitter.page.evaluate(AS_FIRST_RELEASED, session | {"plan": [{}, {}]})
    sitter.page.goto(f"{sitter.url}/{ANN}")
    expect(sitter.page.locator("#back-text")).to_contain_text("1 of 2 dots")
    erase(sitter, "Erase and stop")
    title(sitter).to_have_text("Erased")
    assert sitter.stored() == NOTHING
