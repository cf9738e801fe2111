"""Scores JSON over HTTP, and takes up a new archive as soon as it is whole and signed.

MODEL=model.fatm gunicorn --bind 127.0.0.1:8000 --threads 4 service:app
"""

import logging
import os
import threading
import time
from http import HTTPStatus
from wsgiref.types import StartResponse, WSGIEnvironment

import fatmodel
from scoring import ARCHIVE, answer, load

MAX_BODY_BYTES = 16 << 20
POLL_SECONDS = float(os.environ.get("POLL_SECONDS", "1"))


class Service:
    def __init__(self) -> None:
        self.edition = self.edition_on_disk()
        self.model = load()
        threading.Thread(target=self.watch, daemon=True).start()

    @staticmethod
    def edition_on_disk() -> tuple[int, ...]:
        status = os.stat(ARCHIVE)
        return status.st_ino, status.st_size, status.st_ctime_ns

    def watch(self) -> None:
        """A refused archive is tried again, since its signature may still be on its way."""
        complaint = None
        while True:
            time.sleep(POLL_SECONDS)
            try:
                if (edition := self.edition_on_disk()) != self.edition:
                    # A request that is under way holds the old model, which closes after it.
                    self.model, self.edition, complaint = load(), edition, None
            except (OSError, fatmodel.Error) as error:
                if complaint != (complaint := str(error)):
                    logging.warning("keeping the running model: %s", error)

    def __call__(self, request: WSGIEnvironment, start: StartResponse) -> list[bytes]:
        route = request["REQUEST_METHOD"], request["PATH_INFO"]
        if route == ("GET", "/health"):
            status, text = 200, "{}"
        elif route != ("POST", "/predict"):
            status, text = 404, '{"error": "POST to /predict"}'
        elif len(body := request["wsgi.input"].read(MAX_BODY_BYTES + 1)) > MAX_BODY_BYTES:
            status, text = 413, '{"error": "the body is larger than 16 MiB"}'
        else:
            status, text = answer(self.model, body)
        start(f"{status} {HTTPStatus(status).phrase}", [("Content-Type", "application/json")])
        return [text.encode()]


app = Service()
