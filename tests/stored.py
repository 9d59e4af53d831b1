"""The calls behind the files in data/, which earlier releases wrote. Users have such files, so never edit them."""

import datetime as dt
import json

import httpx
from support import JPEG, ONE, PNG, URL, YES, reply

import systemone as so

TEXT = "Zoë paid 99999999999999.99 on 3 March 2026 for a lamp and a rug."
DECISIONS = {
    "spam": so.Noul(criteria={"true": "Junk"}),
    "team": so.Choice("Who?", {"b": "é", "a": None}),
    "level": so.Score({"rate": "it"}, ["low", "high"]),
}
EXTRACTIONS = {
    "who": so.Text("Who?"),
    "paid": so.Number("Sum?", unit="USD", decimals=2),
    "day": so.Date("When?", null_threshold=0.3),
    "hour": so.Time(),
    "wait": so.Duration(unit="days", integer=True),
    "items": so.List("What?"),
    "age": so.Estimate("Age?", min=0, max=99, step=1, quantiles=True),
    "sales": so.Forecast(min=0, max=9, horizon=2, interval="day"),
}
EVERYTHING = DECISIONS | EXTRACTIONS
VALUES = {
    "spam": True,
    "team": "a",
    "level": 1,
    "who": "Zoë",
    "paid": 12,
    "day": dt.date(2026, 3, 3),
    "hour": None,
    "wait": 2,
    "items": ["lamp", "rug"],
    "age": 30,
    "sales": [1, 2],
}
CLOUDFLARE = "https://api.cloudflare.com/client/v4/accounts/acct/ai/run/@cf/cloudflare/{model}"
PICTURES = {"note": TEXT, "photos": [so.Image(PNG), so.Image(JPEG)]}

# The client's settings, and the arguments of `ask`.
CALLS = {
    "a server by its URL": ({"url": URL, "model": "m"}, {"state": TEXT, "questions": EVERYTHING}),
    "a date and extra fields": (
        {"url": URL, "model": "m"},
        {"state": {"text": TEXT}, "questions": EVERYTHING, "reference_date": "2026-01-02", "extra_body": {"seed": 1}},
    ),
    "inline assets": ({"provider": "vercel"}, {"state": PICTURES, "questions": DECISIONS}),
    "bkper": ({"provider": "bkper"}, {"state": TEXT, "questions": EVERYTHING}),
    "typesafe multipart": ({"provider": "typesafe"}, {"state": PICTURES, "questions": DECISIONS}),
    "openrouter": ({"provider": "openrouter"}, {"state": PICTURES, "questions": DECISIONS}),
    "cloudflare": ({"provider": "cloudflare", "url": CLOUDFLARE}, {"state": PICTURES, "questions": EVERYTHING}),
    "ollama": ({"provider": "ollama", "model": "m"}, {"state": PICTURES, "questions": DECISIONS}),
    "sglang": ({"provider": "sglang", "base_url": URL, "model": "m"}, {"state": TEXT, "questions": DECISIONS}),
}


def clients_of_0_2_0(cache, **options):
    """Each of these asked DECISIONS about its own name, for the cache that release 0.2.0 wrote."""
    keyed = so.Client(url=URL, model="m", api_key="own-key", cache=cache, **options)
    down = so.Client(url=URL, model="down", retries=0, transport=httpx.MockTransport(lambda _: httpx.Response(503)))
    return {
        "own key": keyed,
        "tenant's key": keyed.with_options(api_key="tenant-key"),
        "header": keyed.with_options(headers={"X-Team": "a"}),
        "namespace": keyed.with_options(cache=so.Cache(cache, namespace="shared")),
        "backup": down.with_fallback(keyed),
        "tenant's backup": down.with_fallback(keyed).with_options(api_key="tenant-key"),
    }


def priced_echo(request):
    usage = {"input_tokens": 10, "output_tokens": 1, "cost": 0.001}
    return httpx.Response(200, json=reply(dict.fromkeys(json.loads(request.content)["questions"], YES), usage=usage))


def calls_of_0_3_0(store, respond, budget):
    """Return the replies to the calls behind the stores that release 0.3.0 wrote."""
    client = so.Client(url=URL, model="m", cache=store, budget=budget, transport=httpx.MockTransport(respond))
    copies = [client.with_options(tenant="acme"), client.with_options(headers={"Authorization": "Bearer header-key"})]
    responses = [one.ask(TEXT, ONE) for one in (client, *copies)]
    responses += [outcome.response for outcome in client.map(list("abcd"), ONE, pack=so.Pack(4, check=0))]
    return [response.replies[0] for response in responses]
