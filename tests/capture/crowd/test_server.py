"""What the server lets in, and whom it answers."""

import asyncio
import io
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from fastapi import HTTPException, Request
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from gazelab.capture import crowd
from gazelab.capture.crowd import limits
from gazelab.capture.crowd.dot import parse_upload
from gazelab.capture.crowd.limits import Refusal
from gazelab.capture.crowd.participant_api import Budget, Throttle, read_body
from gazelab.core.errors import InputError
from gazelab.simulate import Moment, Participant, draw
from tests.capture.uploads import PHONE, as_jpeg, bearer, new_token, packed

pytestmark = pytest.mark.slow

GREY = np.full((64, 64, 3), 128, np.uint8)
TINY = as_jpeg(GREY)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_nothing_is_taken_before_consent_and_a_look_is_never_stored(lab):
    before, stranger = contents(lab.folder), bearer(new_token())
    for method, path in (("POST", "look"), ("PUT", "dots/0")):
        for headers in ({}, stranger, lab.researcher):
            sent = lab.client.request(method, f"/api/me/{path}", headers=headers, content=lab.face)
            assert sent.status_code == 401
    for consent, status in (
        ({"old_enough": False, "terms": lab.study.terms}, 422),
        ({"old_enough": True, "terms": "of another text"}, 409),
        ({"old_enough": True, "terms": lab.study.terms, "born": "1990-01-01"}, 422),
    ):
        assert lab.client.put("/api/me", headers=stranger, json=consent).status_code == status
    assert contents(lab.folder) == before

    person = lab.join()
    before = contents(lab.folder)
    assert len(person.ask("POST", "/look", content=lab.face).json()["boxes"]) == 3
    assert person.ask("POST", "/look", content=TINY).json()["face"] is False
    assert person.ask("POST", "/look", content=b"text").status_code == 422
    assert contents(lab.folder) == before


def test_only_the_secret_reads_frames_or_the_dashboard(lab):
    person = lab.join()
    person.send(0)
    secret = lab.store.folder.secret()
    for path in ("", "/participants/1", "/participants/1/dots/0"):
        assert lab.dashboard(path).status_code == 200
        for headers in ({}, bearer(person.token), bearer(secret[:-1])):
            asked = lab.client.get(f"/api/dashboard{path}?secret={secret}", headers=headers)
            assert asked.status_code == 401
    for path in ("/secret", "/participants/00001/0000.dot", "/pages/%2e%2e/study.toml"):
        assert lab.client.get(path).status_code == 404
    assert person.ask("GET", "/dots/0").status_code == 405
    for foreign in ({"Origin": "https://other.example"}, {"Host": "other.example"}):
        assert lab.client.get("/api/dashboard", headers=lab.researcher | foreign).status_code == 403


def test_the_completion_code_is_given_only_for_a_finished_upload(lab):
    lab.configure('completion_code = "C0FFEE"\ncompletion_url = "https://example.org/?cc=C0FFEE"')
    person = lab.join()
    early = [lab.client.get("/api/study"), person.ask("GET", "")]
    early.append(person.ask("PUT", "/finish", json={"dots": 0}))
    assert not [answer for answer in early if "C0FFEE" in answer.text]
    assert person.complete().completion["code"] == "C0FFEE"


def test_a_study_that_requires_a_code_takes_nothing_without_one(lab):
    lab.configure('participation_code = "Required"')
    person = lab.join()
    assert person.send(0).status_code == 403
    assert person.ask("POST", "/look", content=lab.face).status_code == 403
    with crowd.Store(lab.folder) as command_line:
        command_line.codes.add(["made while the server runs"])
    person.ask("PUT", "/code", json={"code": "made while the server runs"})
    assert person.send(0).status_code == 200


def test_what_is_not_a_dot_of_whole_images_is_refused(lab):
    person, png, turned = lab.join(), io.BytesIO(), PIL.Image.Exif()
    PIL.Image.fromarray(GREY).save(png, "PNG")
    turned[0x0112] = 6
    bodies = {
        "not a whole JPEG": [
            packed([b"<script>alert(1)</script>"]),
            packed([png.getvalue()]),
            packed([lab.face[:-2000], lab.face, lab.face]),
        ],
        "pixels a side": [packed([as_jpeg(np.zeros((64, 2049), np.uint8))])],
        "EXIF": [packed([as_jpeg(GREY, exif=turned)])],
        "differ in size": [packed([TINY, lab.face])],
        "describes": [packed([TINY]) + b"more", packed([TINY])[:-1]],
        "off the screen": [packed([TINY], x=376), packed([TINY], y=400, quarter_turns=1)],
        "finite": [packed([TINY], x=float("nan"))],
        "width_cm": [packed([TINY], screen=PHONE | {"width_cm": 0})],
        "name: Extra": [packed([TINY], name="../../secret")],
        "at least 1": [packed([])],
        "at most 150": [packed([TINY] * 151)],
        "description": [lab.face],
        "JSON": [b"", (10**5).to_bytes(4) + b"[" * 10**5],
    }
    for cause, examples in bodies.items():
        for body in examples:
            refused = person.ask("PUT", "/dots/0", content=body)
            assert (refused.status_code, cause in refused.text) == (422, True), refused.text
    for name in ("..%2F..%2Fsecret", "0.jpg", "-1", "52", "9" * 30):
        assert person.ask("PUT", f"/dots/{name}", content=packed([TINY])).is_client_error
    assert [file.name for file in lab.folder.glob("participants/*/*")] == ["participant.json"]


@given(st.data())
def test_a_damaged_body_is_refused_or_read_whole(data):
    body = bytearray(packed([TINY, TINY]))
    for _ in range(data.draw(st.integers(1, 4))):
        body[data.draw(st.integers(0, len(body) - 1))] = data.draw(st.integers(0, 255))
    try:
        _, jpegs = parse_upload(bytes(body))
    except (Refusal, ValidationError):
        return
    assert body.endswith(b"".join(jpegs))
    assert all(np.asarray(PIL.Image.open(io.BytesIO(jpeg))).size for jpeg in jpegs)


def test_sizes_have_limits(lab, monkeypatch):
    person = lab.join()
    assert person.ask("PUT", "/dots/0", content=bytes(limits.MAX_DOT_BYTES + 1)).status_code == 413
    undeclared = iter([b" " * limits.MAX_JSON_BYTES, b"{}"])
    assert person.ask("PUT", "/survey", content=undeclared).status_code == 413
    assert person.ask("PUT", "/survey", json={"answers": {"Age": "9" * 2001}}).status_code == 422
    assert person.ask("PUT", "/survey", json={"answers": {"Unasked": ""}}).status_code == 422

    monkeypatch.setattr(limits, "MAX_UPLOAD_BYTES_IN_FLIGHT", 3 * len(lab.face))
    lab.configure("")
    monkeypatch.setattr(limits, "MAX_PARTICIPANT_BYTES", 5 * len(lab.face))
    assert person.send(0, [lab.face] * 4).status_code == 503
    assert [person.send(index).status_code for index in range(3)] == [200, 200, 409]


def test_one_persons_wrong_codes_lock_out_nobody_at_their_address(lab):
    lab.store.codes.add(["right"])
    guesser, neighbour = lab.join(), lab.join()
    tries = [guesser.ask("PUT", "/code", json={"code": str(n)}).status_code for n in range(20)]
    assert tries[:10] == [422] * 10
    assert 429 in tries
    assert neighbour.ask("PUT", "/code", json={"code": "right"}).status_code == 200


def test_the_dashboard_shows_progress_quality_and_spread(lab, database):
    recording, uploading = lab.join(), lab.join()
    recording.ask("PUT", "/progress", json={"done": 5, "planned": 39})
    for index, yaw in enumerate((-20, 20, 20)):
        moment = Moment((0, -5), (0, 0, 35), (yaw, 0, 0))
        uploading.send(index, [as_jpeg(draw(Participant(), moment, (240, 320)))], reaction_ms=300)
    uploading.send(3, [TINY], reaction_ms=700, misses=[{"reason": "unsure", "reaction_ms": 1}])
    overview = lab.dashboard().json()
    second, first = overview["participants"]
    assert (first["status"], first["dots_done"], first["dots_planned"]) == ("recording", 5, 39)
    quality = [second[name] for name in ("status", "face_share", "errors", "reaction_ms")]
    assert quality == ["uploading", 0.75, 1, 400]
    assert second["yaw_sd_deg"] > 3 * second["pitch_sd_deg"]
    assert overview["dot_spread"]["cells"] == [[-0.5, -4, 4]]
    assert sorted((yaw > 0, n) for yaw, _, n in overview["pose_spread"]["cells"]) == [
        (False, 1),
        (True, 2),
    ]
    assert lab.dashboard("/participants/1").json()["dot_spread"]["cells"] == []


def test_a_participant_keeps_the_terms_they_agreed_to(lab):
    lab.configure('consent = "The first text."')
    lab.join()
    lab.configure('consent = "The second text."')
    kept = json.loads((lab.folder / "participants" / "00001" / "participant.json").read_text())
    assert (kept["consent"], kept["old_enough"]) == ("The first text.", True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"host": "0.0.0.0"}, "unencrypted"),
        ({"key": "key.pem"}, "needs its `certificate`"),
        ({"certificate": __file__}, "Cannot use the certificate"),
        ({"names": ["https://"]}, "Give a host name"),
    ],
)
def test_an_unsafe_or_broken_start_is_refused(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        crowd.serve(tmp_path / "study", port=0, on_start=pytest.fail, **options)
    assert not (tmp_path / "study").exists()


def test_the_pages_never_turn_text_into_markup():
    pages = list(Path(crowd.__file__).with_name("pages").rglob("*.*"))
    risky = re.compile(r"innerHTML|outerHTML|insertAdjacentHTML|document\.write|https?://\w")
    assert len(pages) > 10
    assert [page.name for page in pages if risky.search(page.read_text("utf-8"))] == []


def test_a_client_that_waits_as_told_is_let_in_again():
    now = 0.0
    throttle = Throttle(6, 60, lambda: now)
    for _ in range(6):
        throttle.check("one")
    with pytest.raises(HTTPException) as refusal:
        throttle.check("one")
    throttle.check("another")
    now += int(refusal.value.headers["Retry-After"])
    assert now == 10
    throttle.check("one")
    with pytest.raises(HTTPException):
        throttle.check("one")


def test_a_body_that_stalls_gives_its_room_back(monkeypatch):
    monkeypatch.setattr(limits, "BODY_GRACE_S", 0.05)
    budget, scope = Budget(15), {"type": "http", "headers": [(b"content-length", b"10")]}

    async def read(stalls):
        messages = asyncio.Queue()
        messages.put_nowait({"type": "http.request", "body": bytes(10), "more_body": stalls})
        with budget.room_for(request := Request(scope, messages.get), 100):
            with pytest.raises(HTTPException, match="busy"), budget.room_for(request, 100):
                pass
            return await read_body(request, 100)

    with ThreadPoolExecutor(1) as thread:  # clear of any event loop that Playwright runs
        assert thread.submit(asyncio.run, read(stalls=True)).exception().status_code == 408
        assert thread.submit(asyncio.run, read(stalls=False)).result() == bytes(10)
