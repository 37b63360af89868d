"""What the researcher's page may ask. The secret comes in a header, so it is in no address."""

import base64
import hmac
import shutil
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request

from gazelab.capture.crowd import limits
from gazelab.capture.crowd.dot import read_dot
from gazelab.capture.crowd.faces import FacePool, square_boxes
from gazelab.capture.crowd.participant_api import bearer
from gazelab.capture.crowd.roster import summaries
from gazelab.capture.crowd.schema import dots, participants
from gazelab.capture.crowd.store import Store
from gazelab.capture.crowd.study import Study
from gazelab.capture.web.face_check import decode_frame

_PAGE = 50
_DOT_BIN_CM, _POSE_BIN_DEG = 0.5, 2.0
_Number = Annotated[int, Path(ge=0, le=limits.MAX_PARTICIPANTS)]


def dashboard_api(store: Store, study: Study, faces: FacePool) -> APIRouter:
    secret = store.folder.secret().encode()

    async def check_secret(request: Request) -> None:
        if not hmac.compare_digest(bearer(request).encode(), secret):
            raise HTTPException(401, "That is not the study's secret.")

    router = APIRouter(prefix="/api/dashboard", dependencies=[Depends(check_secret)])

    @router.get("")
    def overview(page: Annotated[int, Query(ge=0, le=limits.MAX_PARTICIPANTS)] = 0) -> Any:
        count, total = sa.func.count, sa.func.sum
        people = sa.select(count(), count(participants.c.finished_at)).select_from(participants)
        joined, finished = store.database.rows(people)[0]
        sizes = sa.select(count(), total(dots.c.n_frames), total(dots.c.n_bytes))
        n_dots, n_frames, n_bytes = store.database.rows(sizes)[0]
        newest = sa.select(participants.c.number).order_by(participants.c.number.desc())
        shown = [
            row.number for row in store.database.rows(newest.offset(page * _PAGE).limit(_PAGE))
        ]
        free = shutil.disk_usage(store.folder.participants).free
        return {
            "title": study.title,
            "joined": joined,
            "finished": finished,
            "dots": n_dots,
            "frames": n_frames or 0,
            "bytes": n_bytes or 0,
            "room_bytes": max(free - limits.MIN_FREE_BYTES, 0),
            "pages": max(-(-joined // _PAGE), 1),
            "participants": list(summaries(store, shown))[::-1],
            **_spreads(store, sa.true()),
        }

    @router.get("/participants/{number}")
    def participant(number: _Number) -> Any:
        if (summary := next(summaries(store, [number]), None)) is None:
            raise HTTPException(404, "There is no such participant.")
        own = dots.c.participant == number
        return summary | {"dot_numbers": store.dot_numbers(number), **_spreads(store, own)}

    @router.get("/participants/{number}/dots/{index}")
    def frame(number: _Number, index: _Number, frame: int | None = None) -> Any:
        """One of a dot's frames, by default the middle one."""
        if index not in store.dot_numbers(number):
            raise HTTPException(404, "There is no such dot.")
        dot, jpegs = read_dot(store.folder.dot_file(number, index))
        frame = len(jpegs) // 2 if frame is None else frame % len(jpegs)
        return {
            "jpeg": base64.b64encode(jpegs[frame]).decode(),
            "frame": frame,
            "frames": len(jpegs),
            "boxes": square_boxes(faces.look(decode_frame(jpegs[frame]))) or [],
            "dot_cm": dot.held_screen.px_to_camera_cm((dot.x, dot.y)).tolist(),
        }

    return router


def _spreads(store: Store, chosen: sa.ColumnElement[bool]) -> dict[str, Any]:
    def histogram(x: sa.Column[Any], y: sa.Column[Any], step: float) -> dict[str, Any]:
        cells = sa.select(sa.func.round(x / step).label("x"), sa.func.round(y / step).label("y"))
        binned = cells.where(chosen, x.is_not(None)).subquery()
        counts = store.database.rows(sa.select(binned, sa.func.count()).group_by(*binned.c))
        return {"step": step, "cells": [(i * step, j * step, n) for i, j, n in counts]}

    return {
        "dot_spread": histogram(dots.c.x_cm, dots.c.y_cm, _DOT_BIN_CM),
        "pose_spread": histogram(dots.c.yaw_deg, dots.c.pitch_deg, _POSE_BIN_DEG),
    }
