"""The benchmark's server. It does as little as it can, so that the client is what is measured.

A path such as /100/v1/systemone answers after 100 ms.
"""

import asyncio
import json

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
REPLY = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%s" % (len(BODY), BODY)


class Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.received = transport, b""

    def data_received(self, data):
        self.received += data
        head, complete, body = self.received.partition(b"\r\n\r\n")
        if complete and len(body) >= int(head.lower().partition(b"content-length:")[2].split()[0]):
            self.received = b""
            if delay := int(head.split(b"/", 2)[1]):
                asyncio.get_running_loop().call_later(delay / 1000, self.transport.write, REPLY)
            else:
                self.transport.write(REPLY)


async def main():
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", 0, backlog=4096)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.sleep(3600)  # ends by itself if its parent is killed


if __name__ == "__main__":
    asyncio.run(main())
