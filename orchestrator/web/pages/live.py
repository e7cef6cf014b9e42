"""Answers the polls that keep open pages current, at a bounded cost."""

import time
from collections.abc import Callable
from hashlib import blake2b

from starlette.responses import Response

from orchestrator.web.routing import Call

SHARE_OF_A_CORE = 0.05
_OVERHEAD = 0.002  # Seconds of CPU that a request takes outside its handler.
_LONGEST_WAIT = 60  # Or a client that never waits would stall every tab for hours.


class Pacer:
    """Tells each tab when to poll next, so that all tabs together keep to their share of CPU."""

    def __init__(self) -> None:
        self._booked_until = 0.0

    def book(self, cost: float, now: float) -> float:
        """The seconds to wait after a poll that took `cost` seconds of CPU."""
        booked = max(self._booked_until, now) + cost / SHARE_OF_A_CORE
        self._booked_until = min(booked, now + _LONGEST_WAIT)
        return self._booked_until - now

    def paced(self, show: Callable[[Call], Response]) -> Callable[[Call], Response]:
        def answer(call: Call) -> Response:
            began = time.thread_time()
            response = show(call)
            tag = f'"{blake2b(response.body, digest_size=12).hexdigest()}"'
            if (known := call.request.headers.get("if-none-match")) is not None:
                if tag in known:  # A proxy that compresses puts W/ in front.
                    response = Response(status_code=304)
                wait = self.book(time.thread_time() - began + _OVERHEAD, time.monotonic())
                response.headers["x-poll-after"] = f"{wait:.2f}"
            response.headers["etag"] = tag
            return response

        return answer
