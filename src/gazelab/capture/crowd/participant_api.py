"""What a participant's page may ask, and how often. Its token opens only its own upload."""

import asyncio
import math
import re
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Generic, Literal, TypeVar

import anyio
from fastapi import APIRouter, HTTPException, Request
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from gazelab.camera.calibration.targets import calibration_dots
from gazelab.capture.crowd import limits
from gazelab.capture.crowd.dot import Message, parse_upload
from gazelab.capture.crowd.erasure import claim_sittings, withdraw
from gazelab.capture.crowd.faces import FacePool, head_deg
from gazelab.capture.crowd.limits import Conflict, Refusal, Unknown
from gazelab.capture.crowd.roster import shown_code
from gazelab.capture.crowd.store import Row, Sittings, Store
from gazelab.capture.crowd.study import Enrolment, Study
from gazelab.capture.web.face_check import MAX_FRAME_BYTES, decode_frame, face_check
from gazelab.core.errors import InputError
from gazelab.core.screen import Screen

_MAX_CLIENTS = 100_000

_M = TypeVar("_M", bound=Message)
_T = TypeVar("_T")
_S = TypeVar("_S", bound=Sittings)
_E = TypeVar("_E", bound=Enrolment)
_Count = Annotated[int, Field(ge=0, le=100_000)]
_Name = Annotated[str, Field(max_length=limits.MAX_CODE_LENGTH)]

FACE_THREADS, _UPLOAD_THREADS = 2, 4
_MAX_WAITING_LOOKS = 32
_MAX_DOT_NUMBER = 10_000


class Throttle:
    """Each client may ask `count` times at once, and as often again in each further period."""

    def __init__(
        self, count: int, period_s: float = 60, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._count, self._period_s, self._clock = count, period_s, clock
        self._buckets: OrderedDict[Hashable, tuple[float, float]] = OrderedDict()

    def check(self, client: Hashable) -> None:
        """For the event loop's thread alone."""
        now = self._clock()
        left, then = self._buckets.pop(client, (self._count, now))
        left = min(left + (now - then) * self._count / self._period_s, self._count)
        self._buckets[client] = (left - 1 if left >= 1 else left, now)
        if len(self._buckets) > _MAX_CLIENTS:
            self._buckets.popitem(last=False)
        if left < 1:
            wait = math.ceil((1 - left) * self._period_s / self._count)
            message = f"That was too many tries. Wait {wait} s."
            raise HTTPException(429, message, {"Retry-After": str(wait)})


class Budget:
    """The memory that request bodies may hold together. For the event loop's thread alone."""

    def __init__(self, n_bytes: int) -> None:
        self._left = n_bytes

    @contextmanager
    def room_for(self, request: Request, limit: int) -> Iterator[None]:
        """Room is taken whole and at once. Bodies that each got a part would all be stuck."""
        size = int(request.headers.get("content-length", limit))
        if size > limit:
            raise _too_large(limit)
        if size > self._left:
            # Closing spares both ends the rest of a body that would be thrown away.
            headers = {"Retry-After": "2", "Connection": "close"}
            raise HTTPException(503, "The server is busy.", headers)
        self._left -= size
        try:
            yield
        finally:
            self._left += size


async def read_body(request: Request, limit: int) -> bytes:
    parts, size, clock = [], 0, asyncio.get_running_loop().time
    try:
        async with asyncio.timeout(limits.BODY_GRACE_S) as deadline:
            async for part in request.stream():
                parts.append(part)
                if (size := size + len(part)) > limit:
                    raise _too_large(limit)
                earned = (deadline.when() or 0) + len(part) / limits.MIN_BYTES_A_SECOND
                deadline.reschedule(min(earned, clock() + limits.BODY_GRACE_S))
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "The request did not arrive in time.") from None
    return b"".join(parts)


def _too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"This request may have {limit} bytes.")


class Joining(Message):
    platform_id: _Name | None = None


_J = TypeVar("_J", bound=Joining)


class _Consent(Joining):
    old_enough: Literal[True]
    terms: str


class _Code(Message):
    code: _Name


class _Progress(Message):
    done: _Count
    planned: _Count


class _Finish(Message):
    dots: _Count


class _Survey(Message):
    answers: dict[str, Annotated[str, Field(max_length=limits.MAX_ANSWER_LENGTH)]]


class _Withdrawal(Message):
    tokens: Annotated[list[_Name], Field(max_length=limits.MAX_SITTINGS_A_DEVICE)]


def bearer(request: Request) -> str:
    return request.headers.get("authorization", "").removeprefix("Bearer ")


class SittingApi(Generic[_S, _E]):
    """Bodies are read only after the token is known, and every request can safely be repeated."""

    def __init__(self, store: _S, study: _E, prefix: str) -> None:
        self._store, self._study = store, study
        self._uploading = anyio.CapacityLimiter(_UPLOAD_THREADS)
        self._uploads = Budget(limits.MAX_UPLOAD_BYTES_IN_FLIGHT)
        self._others = Budget(limits.MAX_OTHER_BYTES_IN_FLIGHT)
        self._joins = Throttle(limits.JOINS_AN_HOUR_AN_ADDRESS, 3600)
        self._requests = Throttle(limits.REQUESTS_A_PARTICIPANT)
        self._code_tries = Throttle(limits.CODES_A_PARTICIPANT)
        self._withdrawals = Throttle(limits.WITHDRAWALS_A_PARTICIPANT)
        self.router = router = APIRouter(prefix=prefix)
        router.get("/me")(self.state)
        router.put("/me/withdrawal")(self.claim)
        router.delete("/me")(self.erase)
        router.put("/me/code")(self.give_code)

    async def state(self, request: Request) -> Any:
        return await run_in_threadpool(self._state_of, await self._asker(request))

    async def claim(self, request: Request) -> Any:
        """Before an erasure: which of the device's other sittings are this person's too."""
        asker = await self._asker(request)
        self._withdrawals.check(asker.number)
        tokens = (await self._message(request, _Withdrawal)).tokens
        own, elsewhere = await run_in_threadpool(claim_sittings, self._store, asker.number, tokens)
        return {"tokens": own, "elsewhere": elsewhere}

    async def erase(self, request: Request) -> None:
        asker = await self._asker(request)
        starting_over = asker.finished_at is None
        await run_in_threadpool(withdraw, self._store, asker.number, keep_code=starting_over)

    async def give_code(self, request: Request) -> None:
        asker = await self._asker(request)
        self._code_tries.check(asker.number)
        code = (await self._message(request, _Code)).code
        await run_in_threadpool(self._store.give_code, asker.number, code)

    async def _join(
        self, request: Request, kind: type[_J], enrol: Callable[[str, _J, str, str | None], None]
    ) -> Any:
        """`enrol` gets a newcomer's token, message, browser and platform ID."""
        self._joins.check(request.client and request.client.host)
        token = bearer(request)
        if not re.fullmatch("[0-9a-f]{64}", token):
            raise HTTPException(401, "Give 32 random bytes, in hexadecimal, as the bearer token.")
        consent = await self._message(request, kind)
        if await run_in_threadpool(self._store.with_token, token) is None:
            browser = request.headers.get("user-agent", "")[:300]
            # A link copied with its {{%PROLIFIC_PID%}} would make one person of all who open it,
            # and erasing one would erase them all.
            unfilled = "{" in (consent.platform_id or "{")
            platform_id = None if unfilled else consent.platform_id
            await run_in_threadpool(enrol, token, consent, browser, platform_id)
        return await self.state(request)

    async def _upload(
        self, request: Request, limit: int, store: Callable[[int, bytes], None]
    ) -> None:
        """`store` gets the participant's number and the body, in a thread."""
        # Room comes first, as a request that waits for the database already holds a buffer.
        with self._uploads.room_for(request, limit):
            asker = await self._admitted(request)
            body = await read_body(request, limit)
            await _in_thread(self._uploading, lambda: store(asker.number, body))

    async def _asker(self, request: Request) -> Row:
        if (asker := await run_in_threadpool(self._store.with_token, bearer(request))) is None:
            raise Unknown("The study does not know this participant.")
        self._requests.check(asker.number)
        return asker

    async def _admitted(self, request: Request) -> Row:
        asker = await self._asker(request)
        if self._study.participation_code == "required":
            await run_in_threadpool(self._store.check_code, asker)
        return asker

    async def _message(self, request: Request, kind: type[_M]) -> _M:
        with self._others.room_for(request, limits.MAX_JSON_BYTES):
            return kind.model_validate_json(await read_body(request, limits.MAX_JSON_BYTES))

    def _state_of(self, asker: Row) -> dict[str, Any]:
        state: dict[str, Any] = {"number": asker.number}
        if asker.finished_at is None:
            return state | {"completion": None}
        code = shown_code(self._store.folder.details(asker.number), lambda: self._study)
        return state | {"completion": {"code": code, "url": self._study.completion_url}}


class ParticipantApi(SittingApi[Store, Study]):
    def __init__(self, store: Store, study: Study, faces: FacePool) -> None:
        super().__init__(store, study, "/api")
        self._faces = faces
        # Separate, so that a wave of uploads does not hold up people in the middle of the task.
        self._looking = anyio.CapacityLimiter(FACE_THREADS)
        self._looks = Throttle(limits.LOOKS_A_PARTICIPANT)
        self.router.get("/study")(self.study)
        self.router.put("/me")(self.join)
        self.router.post("/me/look")(self.look)
        self.router.put("/me/progress")(self.note_progress)
        self.router.put("/me/dots/{index}")(self.add_dot)
        self.router.put("/me/finish")(self.finish)
        self.router.put("/me/survey")(self.answer)

    async def study(self) -> Any:
        pattern = calibration_dots(Screen(1, 1))
        return self._study.model_dump(exclude={"completion_code", "completion_url"}) | {
            "terms": self._study.terms,
            "fixed_dots": ((pattern - pattern.min()) / (pattern.max() - pattern.min())).tolist(),
            "max_misses": limits.MAX_MISSES_A_DOT,
            "max_motion_samples": limits.MAX_MOTION_SAMPLES_A_DOT,
            "max_answer_length": limits.MAX_ANSWER_LENGTH,
        }

    async def join(self, request: Request) -> Any:
        def enrol(token: str, consent: _Consent, browser: str, platform_id: str | None) -> None:
            if consent.terms != self._study.terms:
                raise Conflict("The study has changed. Reload the page, and read it again.")
            self._store.join(token, self._study, browser, platform_id)

        return await self._join(request, _Consent, enrol)

    async def look(self, request: Request) -> Any:
        """The face in a frame, which is held in memory only."""
        asker = await self._admitted(request)
        self._looks.check(asker.number)
        with self._others.room_for(request, MAX_FRAME_BYTES):
            jpeg = await read_body(request, MAX_FRAME_BYTES)
            if self._looking.statistics().tasks_waiting > _MAX_WAITING_LOOKS:
                raise HTTPException(503, "The server is busy.", {"Retry-After": "1"})
            return await _in_thread(self._looking, lambda: self._check_face(jpeg))

    async def note_progress(self, request: Request) -> None:
        asker = await self._admitted(request)
        progress = await self._message(request, _Progress)
        await run_in_threadpool(
            self._store.note_progress, asker.number, progress.done, progress.planned
        )

    async def add_dot(self, request: Request, index: int) -> None:
        await self._upload(
            request, limits.MAX_DOT_BYTES, lambda number, body: self._store_dot(number, index, body)
        )

    async def finish(self, request: Request) -> Any:
        asker = await self._admitted(request)
        n_dots = (await self._message(request, _Finish)).dots
        await run_in_threadpool(self._store.finish, asker.number, n_dots, self._study)
        return await self.state(request)

    async def answer(self, request: Request) -> None:
        asker = await self._admitted(request)
        answers = (await self._message(request, _Survey)).answers
        await run_in_threadpool(self._store.save_answers, asker.number, answers)

    def _state_of(self, asker: Row) -> dict[str, Any]:
        return super()._state_of(asker) | {"dots": self._store.dot_numbers(asker.number)}

    def _check_face(self, jpeg: bytes) -> dict[str, Any]:
        try:
            image = decode_frame(jpeg)
        except InputError as error:
            raise Refusal(str(error)) from error
        return face_check(image, self._faces.look(image))

    def _store_dot(self, number: int, index: int, body: bytes) -> None:
        if not 0 <= index < _MAX_DOT_NUMBER:
            raise Conflict("The task has no such dot.")
        dot, jpegs = parse_upload(body)
        seen = self._faces.look(decode_frame(jpegs[len(jpegs) // 2]))
        self._store.add_dot(number, index, dot, jpegs, head_deg(seen))


async def _in_thread(limiter: anyio.CapacityLimiter, work: Callable[[], _T]) -> _T:
    return await anyio.to_thread.run_sync(work, limiter=limiter)
