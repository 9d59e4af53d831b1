"""A web application whose client makes a call before the server forks."""

import os

import systemone as so

QUESTIONS = {"q": so.Noul("Is it so?")}
store = os.environ["STORE"]
budget = so.Budget(tokens=10**9, store=store, name="all")
client = so.Client(url=os.environ["MODEL_URL"], model="m", retries=0, timeout=10, cache=so.Cache(store), budget=budget)
client.ask(f"before the fork of {os.getpid()}", QUESTIONS)


def application(environ, start_response):
    echoed = client.ask(environ["QUERY_STRING"], QUESTIONS).model
    start_response("200 OK", [("Content-Type", "text/plain")])
    return [f"{os.getpid()} {echoed}".encode()]
