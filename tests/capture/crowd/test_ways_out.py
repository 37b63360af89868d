"""The pages when a participant may not, will not or cannot go on."""

from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from gazelab import Screen
from gazelab.capture.crowd import create_app, erase_person, read_study
from tests.capture.crowd.sitter import Sitter

pytestmark = [pytest.mark.browser, pytest.mark.slow]
expect.set_options(timeout=60_000)

# As on an iPhone: no full screen, and bars that take 180 of the screen's 840 pixels.
PAGE = Screen(390, 660, 6.5, 11)
SETTINGS = """participation_code = "none"
consent = "<b>Bold</b> claims"
[task]
random_dots = 0
dot_ms = 500
record_from_ms = 100
practice_dots = 0
countdown_s = 0
"""
HIDE = """() => {
    Object.defineProperty(document, "hidden", { value: true, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
    delete document.hidden;
}"""
FILL_DEVICE_ONCE = """async () => {
    const { storage } = await import("./pages/session.js");
    const { keep } = storage;
    storage.keep = async () => {
        storage.keep = keep;
        throw new DOMException("", "QuotaExceededError");
    };
}"""
FIRST_DOT = """async () => {
    const body = await (await import("./pages/session.js")).storage.body(0);
    const description = new Uint8Array(body, 4, new DataView(body).getUint32(0));
    return JSON.parse(new TextDecoder().decode(description));
}"""
UNPLUG = """() => {
    const [track] = streams.at(-1).getVideoTracks();
    track.stop();
    track.dispatchEvent(new Event("ended"));
}"""


def test_a_double_click_escape_and_a_lost_camera_on_a_zoomed_laptop(lab, sit, serve):
    lab.store.folder.study_file.write_text(SETTINGS)
    url = serve(create_app(lab.store, read_study(lab.store.folder.study_file)))
    seat = sit(Screen(1024, 576, 32, 18), fps=10)
    sitter, page = Sitter(seat, url), seat.page
    page.add_init_script("""
        Object.defineProperties(screen, { width: { value: 1280 }, height: { value: 720 } });
    """)

    sitter.give_age()
    accept = page.get_by_role("button", name="Accept")
    box = accept.bounding_box()
    page.mouse.move(box["x"] + 20, box["y"] + 20)
    page.evaluate("addEventListener('submit', () => (window.consented = true))")
    page.mouse.down(click_count=2)  # The first half was on the screen before.
    page.mouse.up(click_count=2)
    assert not page.evaluate("window.consented")
    accept.click()

    sitter.at("device").press("Continue")
    sitter.at("preview").page.evaluate(UNPLUG)
    page.wait_for_function("() => streams.length === 2")
    sitter.press("Continue")
    sitter.at("card").page.evaluate("document.exitFullscreen()")
    page.fill("#gauge input", "32")
    sitter.press("It matches")
    sitter.at("lens").page.evaluate(UNPLUG)
    for screen, button in (
        ("lens", "It points at the lens"),
        ("watch", "I see the letter"),
        ("reply", "Continue"),
        ("ready", "Start"),
        ("paused", "Resume"),
    ):
        sitter.at(screen).press(button)
    sitter.do_dots(1)
    assert page.evaluate(FIRST_DOT)["screen"]["width_cm"] == pytest.approx(32)

    page.evaluate("streams.at(-1).getVideoTracks()[0].stop()")  # Stalled, with no word of it.
    sitter.do_dots(2)


def test_on_a_phone_without_full_screen(lab, sit, serve, snap):
    lab.store.folder.study_file.write_text(SETTINGS)
    url = serve(create_app(lab.store, read_study(lab.store.folder.study_file)))
    phone = {"is_mobile": True, "has_touch": True, "frame_size": (480, 640), "fps": 10}
    sitter = Sitter(sit(PAGE, **phone), url, touch=True)
    page, title = sitter.page, sitter.page.locator("#message-title")
    page.add_init_script("""
        delete Element.prototype.requestFullscreen;
        Object.defineProperty(screen, "height", { value: 840 });
    """)

    today = date.today()
    just_18 = date(today.year - 18, today.month, today.day - (f"{today:%m%d}" == "0229"))
    sitter.give_age(str(just_18 + timedelta(days=1)))
    expect(page.locator("#message-text")).to_contain_text("at least 18")
    snap(page, "small-too-young")
    sitter.give_age(str(just_18))
    expect(page.locator("#consent-text")).to_have_text("<b>Bold</b> claims")
    sitter.press("Decline")
    expect(title).to_have_text("Thank you for your time")
    assert lab.store.folder.numbers() == []
    assert sitter.device_state() == {"session": None, "done": []}

    sitter.give_age()
    sitter.press("Accept")
    sitter.set_up(0.5, -4, lambda name: snap(page, f"small-{name}"))
    second_tab = sitter.seat.context.new_page()
    second_tab.goto(url)
    expect(second_tab.locator("#message-title")).to_contain_text("another tab")
    second_tab.close()
    for screen, button in (
        ("watch", "I see the letter"),
        ("reply", "Continue"),
        ("ready", "Start"),
    ):
        sitter.at(screen).press(button)
    drawn = sitter.do_dots(1)[0]
    dot = page.evaluate(FIRST_DOT)
    assert dot["screen"]["height_cm"] == pytest.approx(14)
    assert (dot["x"], dot["y"], dot["uncertainty_px"]) == (drawn["x"], drawn["y"] + 60, 120)

    sitter.at("answers").page.evaluate(HIDE)
    expect(sitter.at("paused").page.locator("#paused-text")).to_contain_text("1 of 39")
    snap(page, "small-paused")
    page.evaluate(FILL_DEVICE_ONCE)
    sitter.press("Resume")
    sitter.answer()
    expect(title).to_have_text("This device is full")
    sitter.press("Try again")
    sitter.at("answers")
    assert sitter.device_state()["done"] == [0, 1]

    sitter.press("Cancel")
    snap(page, "small-confirm")
    sitter.press("Keep it")
    sitter.at("paused").press("Erase and stop")
    sitter.press("Erase")
    expect(title).to_have_text("Erased")
    snap(page, "small-erased")
    assert sitter.stored() == {"session": [], "dots": 0, "bodies": 0}
    assert lab.store.folder.numbers() == []

    sitter.give_age()
    sitter.press("Accept")
    sitter.at("device")
    erase_person(lab.store, "2")
    page.reload()
    expect(title).to_have_text("Your session has ended")

    # Of 39 dots, a screen that will not turn loses an orientation's, but never the first's.
    plans = page.evaluate("""async () => {
        const { makePlan, withoutAngle } = await import("./pages/dots.js");
        const study = await (await fetch("api/study")).json();
        const plan = makePlan(study, "phone", 0);
        return [
            makePlan(study, "tablet", 90),
            withoutAngle(study, plan, new Set(Array(13).keys()), 90, 0),
            withoutAngle(study, plan, new Set(), 0, 90),
        ].map((dots) => dots.filter((_, index) => index % 13 === 0).map((dot) => dot.angle));
    }""")
    assert plans == [[90, 0, 180, 270], [0, 270], [90, 90, 270]]
