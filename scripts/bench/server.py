"""The benchmark's server. It does as little as it can, so that the client is what is measured.

The first part of a path says how to behave: /100/v1/systemone answers after 100 ms. Settings may follow, as in
/100,rate=25,burst=25/v1/systemone, and each distinct first part has a state of its own:

    rate, burst   allow so many requests a second, and answer the others with 429
    after         the Retry-After of those
    workers       work on so many requests at a time, and queue the others
    tokens        allow so many tokens a second, at four bytes each
    echo          answer the questions that were asked, and not the usual three
    slow          take 25 times as long over every so-manieth request
    ignore        never answer the request with this number, counted from 1

A GET gives that part's counts. With a certificate file as its argument, it also serves HTTPS, on a second port.
"""

import asyncio
import collections
import functools
import json
import ssl
import sys
import time

ANSWERS = {
    "refund": {"type": "noul", "noul": 0.97},
    "team": {
        "type": "choice",
        "choice": "billing",
        "confidence": 0.75,
        "probabilities": {"billing": 0.81, "shipping": 0.14, "sales": 0.05},
    },
    "urgency": {
        "type": "score",
        "score": 1.2,
        "confidence": 0.6,
        "legend": {"0": "can wait", "1": "this week", "2": "today"},
        "probabilities": {"0": 0.1, "1": 0.6, "2": 0.3},
    },
}
BODY = json.dumps({"model": "m", "answers": ANSWERS, "usage": {"input_tokens": 400, "output_tokens": 70}}).encode()


def http(status, body, headers=b""):
    head = b"HTTP/1.1 %d Status\r\ncontent-type: application/json\r\ncontent-length: %d\r\n" % (status, len(body))
    return head + headers + b"\r\n" + body


REPLY = http(200, BODY)


@functools.cache
def reply_to(questions):
    by_type = {answer["type"]: answer for answer in ANSWERS.values()}
    answers = {
        name: by_type[question["type"]] for name, question in json.JSONDecoder().raw_decode(questions)[0].items()
    }
    usage = {"input_tokens": 400, "output_tokens": 70}
    return http(200, json.dumps({"model": "m", "answers": answers, "usage": usage}).encode())


def echo(body):
    return reply_to(body.partition(b'"questions":')[2].strip().decode())


@functools.cache
class Behaviour:
    def __init__(self, name):
        delay, *settings = name.decode().split(",")
        self.delay = int(delay) / 1000
        self.settings = {key: float(value) for key, value in (setting.split("=") for setting in settings)}
        self.counts = {"billed": 0, "throttled": 0}
        self.tokens, self.filled_at = self.settings.get("burst"), time.monotonic()
        self.allowance, self.allowed_at = self.settings.get("tokens"), time.monotonic()
        self.free_at = collections.deque([0.0] * int(self.settings.get("workers", 0)))

    def respond(self, body):
        """Return the delay and the reply."""
        settings, now, delay = self.settings, time.monotonic(), self.delay
        if "rate" in settings:
            self.tokens = min(settings["burst"], self.tokens + (now - self.filled_at) * settings["rate"])
            self.filled_at = now
            if self.tokens < 1:
                self.counts["throttled"] += 1
                return 0, http(429, b"{}", b"retry-after: %d\r\n" % settings["after"] if "after" in settings else b"")
            self.tokens -= 1
        if "tokens" in settings:
            self.allowance = min(settings["tokens"], self.allowance + (now - self.allowed_at) * settings["tokens"])
            self.allowed_at = now
            if self.allowance < len(body) / 4:
                self.counts["throttled"] += 1
                return 0, http(429, b"{}")
            self.allowance -= len(body) / 4
        self.counts["billed"] += 1
        if "slow" in settings and self.counts["billed"] % settings["slow"] == 1:
            delay *= 25
        if self.counts["billed"] == settings.get("ignore"):
            delay = 3600
        if self.free_at:
            self.free_at.append(max(self.free_at.popleft(), now) + delay)
            delay = self.free_at[-1] - now
        return delay, echo(body) if "echo" in settings else REPLY


class Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.received = transport, b""

    def data_received(self, data):
        self.received += data
        head, complete, body = self.received.partition(b"\r\n\r\n")
        if complete and head.startswith(b"GET"):
            self.transport.write(http(200, json.dumps(Behaviour(head.split(b"/", 2)[1]).counts).encode()))
        elif complete and len(body) >= int(head.lower().partition(b"content-length:")[2].split()[0]):
            self.received = b""
            delay, reply = Behaviour(head.split(b"/", 2)[1]).respond(body)
            if delay:
                asyncio.get_running_loop().call_later(delay, self.reply, reply)
            else:
                self.transport.write(reply)

    def reply(self, reply):
        if not self.transport.is_closing():
            self.transport.write(reply)


async def main():
    contexts = [None]
    if sys.argv[1:]:
        contexts.append(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
        contexts[1].load_cert_chain(sys.argv[1])
    loop = asyncio.get_running_loop()
    servers = [await loop.create_server(Connection, "127.0.0.1", 0, backlog=4096, ssl=tls) for tls in contexts]
    print(*(server.sockets[0].getsockname()[1] for server in servers), flush=True)
    await asyncio.sleep(7200)  # ends by itself if its parent is killed


if __name__ == "__main__":
    asyncio.run(main())
