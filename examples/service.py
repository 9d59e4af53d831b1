"""A FastAPI service with one shared client, a rate, a fallback, and a key for each tenant.

    OPENAI_API_KEY=... TYPESAFE_API_KEY=... uvicorn service:app --app-dir examples

Each caller sends their own TypeSafe key, and pays for their own calls. The fallback is on the service's account, so it
has a budget. A real service would check who its callers are first.
"""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Literal

from fastapi import Depends, FastAPI, Header, Request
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
    answered_by: str | None


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    main = so.AsyncClient("typesafe", rate=20, timeout=10)
    backup = so.AsyncClient("openai", budget=so.Budget(tokens=5_000_000))
    async with main.with_fallback(backup, after=4) as app.state.client:
        yield


app = FastAPI(lifespan=lifespan)


async def tenants_client(request: Request, x_typesafe_key: Annotated[str, Header(min_length=1)]) -> so.AsyncClient:
    shared: so.AsyncClient = request.app.state.client
    return shared.with_options(api_key=x_typesafe_key)


@app.post("/triage")
async def triage(message: Message, client: Annotated[so.AsyncClient, Depends(tenants_client)]) -> Routing:
    response = await client.ask(message.text, Triage)
    answers = response.answers
    return Routing(
        refund=answers.refund.value, team=answers.team.value, answered_by=response.reply_for("team").provider
    )


@app.exception_handler(so.SystemOneError)
async def explain(request: Request, error: so.SystemOneError) -> JSONResponse:
    # The error's message is about our provider and account, so callers get only its kind.
    body = {"error": type(error).__name__}
    match error:
        case so.InputTooLargeError() | so.TruncatedError():
            return JSONResponse(body, 413)
        case so.AuthenticationError(provider="typesafe"):
            return JSONResponse(body, 401)
        case so.RateLimitError() | so.BudgetError():
            return JSONResponse(body, 503, {"Retry-After": str(math.ceil(error.retry_after or 1))})
        case so.APITimeoutError():
            return JSONResponse(body, 504)
    return JSONResponse(body, 502)
