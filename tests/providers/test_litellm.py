"""Extraction through a real LiteLLM proxy, in front of a mock of Clairic.

LiteLLM needs an environment of its own, so name its program: `PROXY_PROGRAM=.../bin/litellm scripts/test -m tools`.
"""

import contextlib
import json
import os
import subprocess
import time

import PIL.Image
import pytest
from loopback import Server, free_port, is_listening

import systemone as so

PROGRAM = os.environ.get("PROXY_PROGRAM")
pytestmark = [pytest.mark.tools, pytest.mark.skipif(not PROGRAM, reason="set PROXY_PROGRAM to a litellm program")]

KEY = "sk-a-key-for-this-test-alone-0123456789"
FINISHED = {"valid": True, "complete": True, "p_null": 0.01, "confidence": 0.9}
ANSWERS = {
    "text": {"value": "Ann", "span": [0, 3], **FINISHED},
    "number": {"value": 12.5, **FINISHED},
    "date": {"value": "2026-03-01", "guess": "2026-03-01", "p_null": 0.01, "confidence": 0.9},
}


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    bodies = []

    async def clairic(exchange):
        bodies.append(exchange.body)
        answers = {name: {"type": one["type"], **ANSWERS[one["type"]]} for name, one in exchange.body["fields"].items()}
        usage = {"input_tokens": 100, "output_tokens": 0}
        result = {"model": "clairic", "answers": answers, "truncated": False, "usage": usage}
        exchange.respond(body=json.dumps({"result": result, "success": True}).encode(), content_type="application/json")

    with contextlib.closing(Server()) as vendor:
        vendor.handler = clairic
        model = {"model": "cloudflare/clairic", "api_key": "key", "api_base": f"http://127.0.0.1:{vendor.port}"}
        config = tmp_path_factory.mktemp("litellm") / "config.yaml"
        config.write_text(json.dumps({"model_list": [{"model_name": "reader", "litellm_params": model}]}))
        port = free_port()
        offline = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MASTER_KEY": KEY}
        command = [PROGRAM, "--config", config, "--host", "127.0.0.1", "--port", str(port), "--telemetry", "False"]
        with subprocess.Popen(command, env=os.environ | offline) as process:
            try:
                while not is_listening(port):
                    assert process.poll() is None
                    time.sleep(0.2)
                yield f"http://127.0.0.1:{port}", bodies
            finally:
                process.terminate()


def test_fields_an_image_and_a_date_reach_clairic(make_client, proxy):
    url, bodies = proxy
    client = make_client("litellm", base_url=url, api_key=KEY, model="reader")
    questions = {"who paid?": so.Text(), "total": so.Number(), "day": so.Date()}
    scan = so.Image(PIL.Image.new("RGB", (64, 64)))
    response = client.ask(f"Ann paid 12.50 on 1 March: {scan}", questions, assets=[scan], reference_date="2026-03-05")
    assert [str(found) for found in response.values.values()] == ["Ann", "12.5", "2026-03-01"]
    assert bodies[-1]["images"] == [f"data:image/png;base64,{scan.base64()}"]
    assert bodies[-1]["reference_date"] == "2026-03-05"
