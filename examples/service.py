"""A FastAPI service that shares one AsyncClient: SYSTEMONE_PROVIDER=... uvicorn service:app --app-dir examples"""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel

import systemone as so

Team = Literal["billing", "shipping", "technical support"]


class Triage(so.Questions):
    refund = so.Noul("Is the customer asking for a refund?")
    team = so.Choice("Which team should handle this?", Team)


class Message(BaseModel):
    text: str


class Routing(BaseModel):
    refund: bool
    team: Team
    confidence: float


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with so.AsyncClient(timeout=10) as app.state.client:
        yield


app = FastAPI(lifespan=lifespan)


@app.post("/triage")
async def triage(message: Message, request: Request) -> Routing:
    client: so.AsyncClient = request.app.state.client
    answers = (await client.ask(message.text, Triage)).answers
    return Routing(refund=answers.refund.value, team=answers.team.value, confidence=answers.team.confidence)


@app.exception_handler(so.SystemOneError)
async def explain(request: Request, error: so.SystemOneError) -> JSONResponse:
    # The error's message is about our provider and account, so callers get only its kind.
    body = {"error": type(error).__name__}
    match error:
        case so.InputTooLargeError() | so.TruncatedError():
            return JSONResponse(body, 413)
        case so.RateLimitError():
            return JSONResponse(body, 503, {"Retry-After": str(math.ceil(error.retry_after or 1))})
        case so.APITimeoutError():
            return JSONResponse(body, 504)
    return JSONResponse(body, 502)
