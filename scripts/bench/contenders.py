"""The same call through each client. Each imports its library only when it is used, so that start-up can be timed."""

import contextlib

STATE = "Hello, my card was charged twice for order A-55120. Please refund the extra charge, as my rent is due."
QUESTIONS = {
    "refund": {"type": "noul", "instructions": "Is the customer asking for a refund?"},
    "team": {
        "type": "choice",
        "instructions": "Which team?",
        "criteria": dict.fromkeys(["billing", "shipping", "sales"]),
    },
    "urgency": {"type": "score", "instructions": "How urgent is it?", "criteria": ["can wait", "this week", "today"]},
}
BODY = {"model": "m", "state": STATE, "questions": QUESTIONS}
IN_FLIGHT = 256


def builders(sdk):
    return {
        name: getattr(sdk, wire["type"].title())(**{key: wire[key] for key in wire if key != "type"})
        for name, wire in QUESTIONS.items()
    }


def ticket():
    import systemone as so

    return type("Ticket", (so.Questions,), builders(so))


@contextlib.contextmanager
def blocking(name, base):
    if name == "systemone":
        import systemone as so

        questions = ticket()
        with so.Client(base_url=base, api_key="benchmark-key", model="m") as client:
            yield lambda: client.ask(STATE, questions)
    elif name == "typesafe-sdk":
        import typesafe_sdk

        questions = builders(typesafe_sdk)
        with typesafe_sdk.TypeSafeClient(base_url=base, api_key="benchmark-key", model="m") as client:
            yield lambda: client.system_one(STATE, questions)
    else:
        import httpx

        with httpx.Client(base_url=base) as client:
            yield lambda: client.post("v1/systemone", json=BODY).json()


@contextlib.asynccontextmanager
async def concurrent(name, base, **options):
    if name.startswith("systemone"):
        import systemone as so

        questions, transport = ticket(), name.partition("+")[2] or None
        async with so.AsyncClient(
            base_url=base, api_key="benchmark-key", model="m", transport=transport, **options
        ) as client:
            yield lambda: client.ask(STATE, questions)
    elif name == "typesafe-sdk":
        import typesafe_sdk

        questions = builders(typesafe_sdk)
        async with typesafe_sdk.AsyncTypeSafeClient(
            base_url=base, api_key="benchmark-key", model="m", **options
        ) as client:
            yield lambda: client.system_one(STATE, questions)
    elif name == "httpx":
        import httpx

        async def post():
            return (await client.post("v1/systemone", json=BODY)).json()

        async with httpx.AsyncClient(
            base_url=base, limits=httpx.Limits(max_connections=IN_FLIGHT), timeout=60
        ) as client:
            yield post
    else:
        import aiohttp

        async def post():
            async with session.post(f"{base}/v1/systemone", json=BODY) as response:
                return await response.json()

        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=IN_FLIGHT)) as session:
            yield post
