"""saving.js in a real browser, on gazelab's server and on a plain one."""

import json

import pytest
from starlette.applications import Starlette

from gazelab.capture.online import OnlineStore
from gazelab.capture.online.hosting import Experiment
from gazelab.capture.online.server import create_app
from gazelab.capture.web.server import PageFiles
from gazelab.core.screen import Screen
from tests.capture.online.hosted import small_experiment, stored_rows

pytestmark = [pytest.mark.browser, pytest.mark.slow]
_JSPSYCH = "({data: {get: () => ({values: () => [{trial_index: 0}, {trial_index: 9}]})}})"
_KEPT = """async () => {
    const found = [];
    for (const { name } of await indexedDB.databases()) {
        const { result } = await import("./gazelab/web/sitting.js");
        const kept = (await result(indexedDB.open(name))).transaction("rows").objectStore("rows");
        found.push((await result(kept.getAll())).length);
    }
    return found;
}"""


def visit(page, url=None):
    page.goto(url) if url else page.reload()
    page.wait_for_function("!!window.trial")
    return page


def test_saving(sit, serve, snap, tmp_path):
    seat, site = sit(Screen(390, 700, 6, 11), frame_size=(64, 48)), small_experiment(tmp_path / "s")
    with OnlineStore(tmp_path / "data", create=True) as store:
        # As behind a proxy, in a sub-folder.
        def at(path, app):
            async def below(scope, *channels):
                await app(scope | {"path": scope.get("path", "").removeprefix(path)}, *channels)

            return f"{serve(below)}{path}/"

        url = at("/lab", create_app(Experiment(site), store))
        through_a_reload_and_a_lost_connection(seat, store, url, snap)
        erasing(seat, store, url)
        store.folder.study_file.write_text('participation_code = "required"')
        with_a_code(seat.page, store, at("", create_app(Experiment(site), store)), snap)
    (plain := Starlette()).mount("/a/b", PageFiles(directory=site, html=True))
    on_another_host(seat.page, f"{serve(plain)}/a/b/")


def through_a_reload_and_a_lost_connection(seat, store, url, snap):
    page = visit(seat.page, f"{url}?PROLIFIC_PID=anna")
    assert page.evaluate("trial(0), [store.hosted, store.participant]") == [True, "anna"]
    assert (page.evaluate(_KEPT), store.folder.numbers()) == ([], [])
    page.evaluate("store.begin()")

    def lose_the_answer(route):
        route.fetch()
        route.abort()

    page.route("**/rows/**", lose_the_answer)
    with page.expect_event("requestfailed"):
        page.evaluate("trial(1)")
    page.unroute_all(behavior="wait")
    page.route("**/rows/**", lambda route: route.abort())
    with page.expect_navigation():
        page.evaluate("trial(2), trial(3), location.reload()")
    page.unroute_all(behavior="wait")
    page.wait_for_function("!!window.trial")
    page.evaluate("store.begin()")
    seat.context.set_offline(True)
    page.evaluate(f"trial(0); void (window.done = store.finish({_JSPSYCH}))")
    page.get_by_text("no connection").wait_for()
    snap(page, "online-offline")
    seat.context.set_offline(False)
    completion = page.evaluate("done")
    assert completion == {"code": store.code_table()["completion_code"][0], "redirect": None}
    rows = stored_rows(store, 1)
    assert [row["trial_index"] for row in rows] == [0, 1, 2, 3, 0, 9]
    assert len({row["page_load"] for row in rows}) == 2
    assert {(row["participant"], row["window_width"]) for row in rows} == {("anna", 390)}
    assert (page.evaluate(_KEPT), page.get_by_role("status").count()) == ([0], 0)
    assert visit(page).evaluate("store.completion") == completion


def erasing(seat, store, url):
    """Anna takes part again, and a stranger too. Her erasure must wait for her next visit."""
    page = seat.page
    page.evaluate("store.begin().then(() => trial(0))")
    stranger = visit(seat.context.new_page(), url)
    name = stranger.evaluate("store.begin().then(() => store.participant)")
    assert visit(stranger).evaluate("store.participant") == name
    assert visit(seat.context.new_page(), url).evaluate("store.participant") != name
    assert store.folder.numbers() == [1, 2, 3]
    page.route("**/gazelab-api/**", lambda route: route.abort())
    page.evaluate("void store.erase()")
    page.get_by_text("no connection").wait_for()
    page.goto("about:blank")
    page.unroute_all(behavior="wait")
    visit(page, url).evaluate("store.begin()")
    assert store.folder.numbers() == [3, 4]
    assert stranger.evaluate("store.erase()") == {"elsewhere": 0}
    assert store.folder.numbers() == [4]


def with_a_code(page, store, url, snap):
    store.codes.add(["S-1"])
    visit(page, f"{url}?code=wrong").evaluate("void (window.begun = store.begin())")
    page.get_by_text("not known").wait_for()
    snap(page, "online-code")
    page.get_by_label("participation code").fill("s-1")
    page.keyboard.press("Enter")
    assert page.evaluate("begun.then(() => trial(0)).then(store.finish)")["code"]
    assert store.code_table().row(-1)[:2] == ("S-1", "finished")


def on_another_host(page, url):
    assert visit(page, f"{url}?participant=ben").evaluate("store.hosted") is False
    page.evaluate("store.begin().then(() => trial(5))")
    with visit(page).expect_download() as download:
        completion = page.evaluate(f"store.begin().then(() => store.finish({_JSPSYCH}))")
    assert completion == {"code": None, "redirect": None}
    assert download.value.suggested_filename == "ben.json"
    assert [row["trial_index"] for row in json.loads(download.value.path().read_text())] == [
        5,
        0,
        9,
    ]
    assert page.evaluate(_KEPT) == [0]
    visit(page).evaluate("void (jatos = {onLoad: f => f(), submitResultData: t => (sent = t)})")
    sent = page.evaluate(f"store.begin().then(() => store.finish({_JSPSYCH})).then(() => sent)")
    assert [row["trial_index"] for row in json.loads(sent)] == [0, 9]
