"""Games that nobody chose: each trait of the server, the traffic and the call is drawn by itself."""

import math
from dataclasses import dataclass

from games import DROPPED, SHORT, SWALLOWED, Bucket, Game, Refusing, Server, Sliding, arrivals, at_once


@dataclass
class Drawn(Server):
    limit: Server = None
    is_unlucky: object = None  # says whether a request is refused although there is room
    outage: tuple = (0, 0, None)  # its start, its end and its form

    is_ignored: object = None  # says whether a request stalls
    loaded_at: float = 0  # until then, the model is loading, and requests wait for it
    slowdown: tuple = (0, 1)  # from when every answer takes longer, and how many times

    def fault(self, now):
        start, end, form = self.outage
        if start <= now < end:
            return form
        return SWALLOWED if self.is_ignored() else None

    def seconds_for(self, size, now):
        start, times = self.slowdown
        return max(self.loaded_at - now, 0) + super().seconds_for(size, now) * (times if now >= start else 1)

    def wait(self, size, now):
        self.limit.busy = self.busy
        return 1 if self.is_unlucky() else self.limit.wait(size, now)


def drawn_game(luck, may_stall=True):
    """Without `may_stall`, the server replies to every request in the end."""

    def between(low, high):
        return math.exp(luck.uniform(math.log(low), math.log(high)))

    def rarely(value, otherwise):
        return value if luck.random() < 0.3 else otherwise

    rate, usual, spread = between(5, 30), between(0.05, 2), rarely(0.5, 0)
    limits = [
        Server(),
        Bucket(rate=rate, burst=luck.choice([2, rate, 3 * rate])),
        Sliding(most=round(rate), seconds=1),
        Sliding(most=round(10 * rate), seconds=10),
        Refusing(when=lambda server, *_: server.busy >= rate * usual),
    ]
    noise, start = rarely(luck.uniform(0.02, 0.45), 0), luck.uniform(3, 10)
    form = luck.choice([0, DROPPED, SWALLOWED, 500, 502, 503, 504, 529])
    tail, ignored = rarely(luck.uniform(0.5, 1.3), 0), rarely(between(0.002, 0.1), 0)
    if not may_stall:
        form, ignored = DROPPED if form == SWALLOWED else form, 0
    server = Drawn(
        latency=lambda _: usual * luck.uniform(1 - spread, 1 + spread) * luck.lognormvariate(0, tail),
        status=rarely(503, 429),
        says_wait=luck.random() < 0.5,
        round_trip=rarely(between(0.1, 1), 0.02),
        limit=luck.choice(limits),
        is_unlucky=lambda: luck.random() < noise,
        outage=(start, start + rarely(between(1, 15), 0), form),
        is_ignored=lambda: luck.random() < ignored,
        loaded_at=rarely(between(2, 20), 0),
        slowdown=(luck.uniform(2, 20), rarely(between(2, 10) / usual, 1)),
    )
    traffic, load = luck.choice(["all at once", "steady", "steady", "a run"]), between(0.5, 3)
    if traffic == "a run":
        # A row may be unlucky twice with a long tail or with stalls.
        return Game(server, rows=[SHORT] * round(15 * load * rate), timeout=30, least=0.95 if tail or ignored else 1)
    needed = 2 * (1.5 * usual + server.round_trip)
    game = Game(server, timeout=needed + between(3, 40), shape=luck.choice(["one request", "a union", "windows"]))
    calls_a_second = load * rate / game.requests
    if traffic == "all at once":
        game.calls = at_once(10 * calls_a_second)
    else:
        game.calls = arrivals(luck, calls_a_second, 30)
        game.leaves_after = rarely(needed + between(1, 3), None)
    return game
