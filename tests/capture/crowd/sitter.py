"""Taking part in a study through its pages, as a `Seat`'s drawn participant."""

import time

_DOUBLE_TAP_S = 0.45
# Notes each dot's place and letter as it appears, since a test cannot see a 50 ms flash in time.
_WATCH_DOTS = """
window.shown = [];
new MutationObserver((changes) => {
    for (const node of changes.flatMap((change) => [...change.addedNodes])) {
        if (!node.matches?.("#stage .dot")) continue;
        const { x, y } = node.getBoundingClientRect();
        shown.push({ x, y, letter: node.textContent });
    }
}).observe(document, { childList: true, subtree: true });
"""
# A phone's browser takes the size that a page asks of the camera as meant for landscape.
_PHONE_CAMERA = """
const open = navigator.mediaDevices?.getUserMedia.bind(navigator.mediaDevices);
if (open) navigator.mediaDevices.getUserMedia = ({ video }) =>
    open({ video: { ...video, width: video.height, height: video.width } });
"""
_KEEP_STREAMS = """{
const open = navigator.mediaDevices?.getUserMedia.bind(navigator.mediaDevices);
window.streams = [];
if (open) navigator.mediaDevices.getUserMedia = async (wish) => {
    streams.push(await open(wish));
    return streams.at(-1);
};
}"""
_STATE = """async () => {
    const { storage } = await import("./pages/session.js");
    const done = (await storage.dots()).map((dot) => dot.number);
    return { session: await storage.session(), done };
}"""
_STORED = """async () => {
    const done = (request) => new Promise((resolve) => (request.onsuccess = resolve));
    const base = (await done(indexedDB.open("gazelab-capture /"))).target.result;
    const stored = {};
    for (const name of base.objectStoreNames) {
        const { target } = await done(base.transaction(name).objectStore(name).getAll());
        stored[name] = name === "session" ? target.result : target.result.length;
    }
    base.close();
    return stored;
}"""


class Sitter:
    def __init__(self, seat, url, *, touch=False):
        self.seat, self.page, self.url, self._touch = seat, seat.page, url, touch
        self._upright, self._session = seat.screen, seat.context.new_cdp_session(seat.page)
        self._tapped = 0.0
        self.page.add_init_script(_WATCH_DOTS + _PHONE_CAMERA * touch + _KEEP_STREAMS)

    def at(self, screen):
        self.page.wait_for_selector(f"#{screen}")
        return self

    def press(self, name):
        """With a finger, or else by keyboard alone."""
        button = self.page.get_by_role("button", name=name, exact=True, disabled=False)
        if self._touch:
            button.wait_for()
            time.sleep(max(self._tapped + _DOUBLE_TAP_S - time.monotonic(), 0))
            button.tap()
            self._tapped = time.monotonic()
            return None
        button.wait_for()
        for _ in range(30):
            if button.evaluate("button => button === document.activeElement"):
                return self.page.keyboard.press("Enter")
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab does not reach {name}")

    def give_age(self, born="1990-05-17", query=""):
        self.page.goto(f"{self.url}/{query}")
        self.page.fill("#born", born)
        self.press("Continue")

    def set_up(self, along, gap_mm, snap=lambda _: None):
        """From the kind of device to the first instruction."""
        self.at("device")
        snap("device")
        self.press("Continue")
        self.page.wait_for_selector("#picture .good")
        snap("preview")
        self.press("Continue")
        px_per_cm = self._upright.width_px / self._upright.width_cm
        self.at("card").page.fill("#gauge input", f"{px_per_cm:g}")
        snap("card")
        self.press("It matches")
        self.at("lens").page.fill("#along", str(along))
        self.page.fill("#gap", str(gap_mm))
        snap("lens")
        self.press("It points at the lens")
        self.at("watch")

    def device_state(self):
        return self.page.evaluate(_STATE)

    def stored(self):
        """All that the browser keeps, of anyone: the sessions, and how many dots and bodies."""
        return self.page.evaluate(_STORED)

    def is_filmed(self):
        return self.page.evaluate("streams.some((stream) => stream.active)")

    def open_anew(self, query=""):
        """Close the tab, and open the link in another."""
        self.page.close()
        self.seat.page = self.seat.context.new_page()
        self.__init__(self.seat, self.url, touch=self._touch)
        self.page.goto(f"{self.url}/{query}")
        return self

    def coming(self):
        state = self.device_state()
        return [dot for dot in state["session"]["plan"] if dot["number"] not in state["done"]]

    def look_ahead(self, dot, margin=40):
        """Eyes that are already there keep the labels true on a busy machine."""
        width, height = self.seat.screen.size_px - 2 * margin
        self.seat.look_at(margin + dot["u"] * width, margin + dot["v"] * height)

    def answer(self, how="right", then=lambda: None):
        """Wait for a dot to pass, do `then`, and answer. Returns the dot as it was drawn."""
        dot = self.at("answers").page.evaluate("shown.at(-1)")
        then()
        letter = {"right": dot["letter"], "wrong": "LR".replace(dot["letter"], "")}.get(how)
        if self._touch:
            width, height = self.seat.screen.size_px
            places = {"L": (width * 0.1, height * 0.3), "R": (width * 0.9, height * 0.3)}
            self.page.touchscreen.tap(*places.get(letter, (width / 2, height - 36)))
        else:
            self.page.keyboard.press(letter or "ArrowDown")
        return dot

    def do_dots(self, count):
        """Answer until `count` more dots are kept. Returns them as drawn, by number."""
        goal, drawn = len(self.coming()) - count, {}
        while True:
            self.page.wait_for_selector("#answers:visible, #preview:visible")
            if self.page.is_visible("#preview"):  # A starved camera can miss a whole dot.
                self.look_ahead(self.coming()[0])
                self.press("Continue")
                self.page.wait_for_selector("#preview", state="hidden")
                continue
            now, *later = self.coming()
            ahead = later[0] if len(later) > goal else now
            drawn[now["number"]] = self.answer(then=lambda dot=ahead: self.look_ahead(dot))
            while len(later) == goal and not self.page.is_visible("#preview"):
                if len(self.coming()) == goal:
                    return drawn
                self.page.wait_for_timeout(20)  # Asking without pause starves the page.

    def turn_to(self, angle):
        """Hold the device turned anticlockwise by `angle`."""
        screen = self.seat.screen = self._upright.turned(-angle // 90)
        size = {"width": screen.width_px, "height": screen.height_px}
        kinds = {0: "portraitPrimary", 90: "landscapePrimary", 270: "landscapeSecondary"}
        self.devtools("Emulation.setDeviceMetricsOverride", {
            **size, "screenWidth": screen.width_px, "screenHeight": screen.height_px,
            "deviceScaleFactor": 1, "mobile": True,
            "screenOrientation": {"type": kinds[angle], "angle": angle},
        })  # fmt: skip

    def devtools(self, method, parameters):
        return self._session.send(method, parameters)
