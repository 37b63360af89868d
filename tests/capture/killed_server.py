"""Many participants upload at once, and the server is killed half way and started again."""

import http.client
import json
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psutil

from gazelab.capture.crowd import Store
from gazelab.capture.crowd.dot import read_dot
from tests.capture.uploads import bearer, marked, new_token, packed, start_server

AT_ONCE, MAX_WAIT_S = 2, 15  # requests a participant, and the wait before another try: the page's
PATIENCE_S = 900


class Crowd:
    """A dot that was acknowledged is never sent again, so a loss cannot be papered over."""

    def __init__(self, port, jpeg, n_frames):
        self._port, self._jpeg, self._n_frames = port, jpeg, n_frames
        self._deadline = time.monotonic() + PATIENCE_S
        self.acknowledged, self.failures = [], Counter()

    def frames(self, token, index):
        return [marked(self._jpeg, f"{token}/{index}/{n}") for n in range(self._n_frames)]

    def ask(self, token, method, path, body=None):
        body = json.dumps(body) if isinstance(body, dict) else body
        wait = 0.5
        while time.monotonic() < self._deadline:
            with closing(
                http.client.HTTPConnection("127.0.0.1", self._port, timeout=300)
            ) as server:
                try:
                    server.request(method, f"/api/{path}", body, bearer(token))
                    response = server.getresponse()
                    content = response.read()
                except (OSError, http.client.HTTPException) as error:
                    refused = isinstance(error, ConnectionRefusedError)
                    self.failures["down" if refused else "cut off"] += 1
                else:
                    if response.status == 200:
                        return json.loads(content)
                    if response.status != 503:
                        raise RuntimeError(f"{path}: {response.status} {content}")
                    self.failures["busy"] += 1
            time.sleep(wait * random.uniform(0.5, 1.5))
            wait = min(2 * wait, MAX_WAIT_S)
        raise TimeoutError(path)

    def upload(self, token, indices):
        for index in indices:
            self.ask(token, "PUT", f"me/dots/{index}", packed(self.frames(token, index)))
            self.acknowledged.append((token, index))


class Server:
    def __init__(self, data, database):
        self._data, self._options = data, ("--database", database) if database else ()
        self.port, self.peak_bytes, self._stopped = 0, 0, threading.Event()
        self.start()
        threading.Thread(target=self._watch, daemon=True).start()

    def start(self):
        self._process, url = start_server(self._data, "--port", self.port, *self._options)
        self.port = int(url.rpartition(":")[2])

    def kill(self):
        self._process.kill()
        self._process.communicate()

    def close(self):
        self._stopped.set()
        self.kill()

    def _watch(self):
        while not self._stopped.wait(0.02):
            with suppress(psutil.Error):
                resident = psutil.Process(self._process.pid).memory_info().rss
                self.peak_bytes = max(self.peak_bytes, resident)


def run(data, jpeg, n_participants, n_dots, n_frames, database=None):
    (data / "study.toml").write_text(f"[task]\nrandom_dots = {n_dots - 13}\n")
    tokens = [new_token() for _ in range(n_participants)]
    with closing(Server(data, database)) as server:
        crowd = Crowd(server.port, jpeg, n_frames)
        consent = {"old_enough": True, "terms": crowd.ask("", "GET", "study")["terms"]}
        for token in tokens:
            crowd.ask(token, "PUT", "me", consent)
        started = time.monotonic()
        with ThreadPoolExecutor(n_participants * AT_ONCE) as pool:
            uploads = [
                pool.submit(crowd.upload, token, range(lane, n_dots, AT_ONCE))
                for token in tokens
                for lane in range(AT_ONCE)
            ]
            half = n_participants * n_dots / 2
            while len(crowd.acknowledged) < half and not all(each.done() for each in uploads):
                time.sleep(0.002)
            server.kill()
            before_kill, killed = len(crowd.acknowledged), time.monotonic()
            server.start()
            down_s = time.monotonic() - killed
            for upload in uploads:
                upload.result()
        seconds = time.monotonic() - started - down_s
        for token in tokens:
            crowd.ask(token, "PUT", "me/finish", {"dots": n_dots})
    return {
        "frames acknowledged": len(crowd.acknowledged) * n_frames,
        "of them before the kill": before_kill * n_frames,
        "requests cut off": crowd.failures["cut off"],
        "requests told to wait": crowd.failures["busy"],
        **audit(data, crowd, tokens, n_dots),
        "peak memory (MB)": round(server.peak_bytes / 1e6),
        "uploaded (MB)": round(len(crowd.acknowledged) * n_frames * len(jpeg) / 1e6),
        "seconds, without the restart": round(seconds, 1),
    }


def audit(data, crowd, tokens, n_dots):
    """Compare every byte in the folder, after a second kill, with what was sent."""
    lost = surplus = 0
    with Store(data) as store:
        for token in tokens:
            number = store.with_token(token).number
            sent = Counter(jpeg for index in range(n_dots) for jpeg in crowd.frames(token, index))
            listed = {store.folder.dot_file(number, index) for index in store.dot_numbers(number)}
            files = set(store.folder.of(number).glob("*.dot"))
            kept = {file: Counter(read_dot(file)[1]) for file in files}
            lost += (sent - sum((kept[file] for file in files & listed), Counter())).total()
            surplus += (sum(kept.values(), Counter()) - sent).total()
    return {"frames lost": lost, "frames doubled": surplus}
