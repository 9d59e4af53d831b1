"""A real Redis server that fails over, drops connections, fills up or forgets."""

import contextlib
import random
import socket
import threading

import pytest
import trustme
from loopback import Redis, eventually, free_port, is_listening
from support import ONE

import systemone as so
from systemone.testing import FakeServer

TOKENS = 2  # that a FakeServer bills for each request


class Relay:
    """Stands between a client and Redis, as a DNS name, a NAT or a load balancer does."""

    def __init__(self, server):
        self.port = server.port  # that new connections go to
        self.loses_reply = lambda: False
        self._forgotten = set()
        self._sockets = [socket.create_server(("127.0.0.1", 0))]
        self.url = f"redis://:{server.password}@127.0.0.1:{self._sockets[0].getsockname()[1]}/0"
        threading.Thread(target=self._accept, daemon=True).start()

    def forget_connections(self):
        self._forgotten.update(self._sockets)

    def close(self):
        for one in self._sockets:
            with contextlib.suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)
            one.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, far = self._sockets[0].accept()[0], socket.create_connection(("127.0.0.1", self.port))
                self._sockets += [near, far]
                scripts_sent = []
                threading.Thread(target=self._forward, args=(near, far, scripts_sent), daemon=True).start()
                threading.Thread(target=self._return, args=(far, near, scripts_sent), daemon=True).start()

    def _forward(self, near, far, scripts_sent):
        with contextlib.suppress(OSError):
            while (data := near.recv(65536)) and near not in self._forgotten:
                scripts_sent += [True] * (b"EVAL" in data)
                far.sendall(data)

    def _return(self, far, near, scripts_sent):
        with contextlib.suppress(OSError):
            # The first on each connection gets through, so that no command meets a fault at every try.
            while (data := far.recv(65536)) and not (len(scripts_sent) > 1 and self.loses_reply()):
                near.sendall(data)
            near.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def relay(redis_server):
    redis_server.emptied()
    with contextlib.closing(Relay(redis_server)) as relay:
        yield relay


def rows_answered(client, states):
    return sum(outcome.error is None for outcome in client.map(list(map(str, states)), ONE, concurrency=4))


def test_lost_replies_count_nothing_twice(fake_client, relay):
    luck, losses = random.Random(0), []
    relay.loses_reply = lambda: luck.random() < 0.2 and not losses.append(1)
    server, budget = FakeServer({"q": True}), so.Budget(tokens=10**6, store=relay.url)
    assert rows_answered(fake_client(server, budget=budget, cache=relay.url), range(60)) == 60
    assert len(losses) > 5
    assert eventually(lambda: budget.spent_tokens == 60 * TOKENS)


def test_a_connection_that_was_dropped_in_silence_is_made_again(relay):
    budget = so.Budget(store=relay.url)
    client = FakeServer({"q": True}).client(budget=budget, cache=relay.url)
    rows_answered(client, range(5))
    relay.forget_connections()
    assert rows_answered(client, range(10)) == 10
    assert budget.spent_tokens == 10 * TOKENS


def test_a_failover_is_followed(fake_client, redis_server, caplog):
    options = ["--masterauth", redis_server.password, "--repl-diskless-sync-delay", 0, "--repl-diskless-load", "swapdb"]
    with contextlib.ExitStack() as stack:
        old, new = (stack.enter_context(contextlib.closing(Redis(redis_server.program, *options))) for _ in range(2))
        relay = stack.enter_context(contextlib.closing(Relay(old)))
        budget = so.Budget(store=relay.url)
        client = fake_client(FakeServer({"q": True}), budget=budget, cache=relay.url)
        rows_answered(client, range(5))
        new.ask("REPLICAOF", "127.0.0.1", old.port)
        assert eventually(lambda: new.ask("INFO").get("master_link_status") == "up")
        new.ask("REPLICAOF", "NO", "ONE")
        old.ask("REPLICAOF", "127.0.0.1", new.port)
        relay.port = new.port
        assert rows_answered(client, range(10)) == 10
        assert (budget.spent_tokens, caplog.messages) == (10 * TOKENS, [])


@pytest.mark.parametrize("query", ["decode_responses=True", "protocol=2", "protocol=3", "encoding=utf-16"])
def test_a_urls_options_do_not_change_what_is_read(redis_server, query):
    url = f"{redis_server.emptied()}?{query}"
    client = FakeServer({"q": True}).client(cache=url, budget=so.Budget(store=url))
    assert [client.ask("s", ONE).replies[0].cached for _ in range(2)] == [False, True]


def test_a_full_server_keeps_to_its_memory_and_to_its_budgets(redis_server, caplog):
    with contextlib.closing(Redis(redis_server.program, "--maxmemory", 1)) as full:
        budget = so.Budget(store=full.url)
        assert FakeServer({"q": True}).client(cache=full.url, budget=budget).ask("s", ONE)["q"].value
        assert (full.ask("KEYS", "*:reply:*"), budget.spent_tokens) == ([], TOKENS)
    assert "Answers are not cached" in caplog.text


@pytest.mark.parametrize("name", ["127.0.0.1", "another.example"])
def test_the_name_on_a_certificate_is_checked(redis_server, tmp_path, name):
    issuer, port = trustme.CA(), free_port()
    issuer.cert_pem.write_to_path(tmp_path / "ca.pem")
    issuer.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    files = ["--tls-cert-file", tmp_path / "server.pem", "--tls-key-file", tmp_path / "server.pem"]
    with contextlib.closing(Redis(redis_server.program, "--tls-port", port, "--tls-auth-clients", "no", *files)):
        assert eventually(lambda: is_listening(port))
        budget = so.Budget(store=f"rediss://:{redis_server.password}@127.0.0.1:{port}?ssl_ca_certs={tmp_path}/ca.pem")
        if name == "127.0.0.1":
            assert budget.spent_tokens == 0
        else:
            with pytest.raises(so.BudgetError, match="mismatch"):
                _ = budget.spent_tokens


def test_a_count_that_goes_back_is_warned_of_once(fake_client, relay, redis_server, caplog):
    client = fake_client(FakeServer({"q": True}), budget=so.Budget(tokens=10**6, store=relay.url, name="acme"))
    rows_answered(client, range(30))
    assert caplog.messages == []
    redis_server.emptied()
    rows_answered(client, range(30))
    assert ["'acme'" in message and "gone back" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize("holds", ["cache", "budget"])
def test_a_run_sits_out_a_restart(fake_client, redis_server, holds):
    servers = [Redis(redis_server.program)]
    url, port = servers[0].url, servers[0].port
    restart = threading.Timer(0.5, lambda: servers.append(Redis(redis_server.program, port=port)))

    def states():
        for number in range(100):
            if number == 50:
                servers[0].close()
                restart.start()
            yield str(number)

    store = so.Cache(url) if holds == "cache" else so.Budget(tokens=10**9, store=url, name="all")
    try:
        outcomes = list(fake_client(FakeServer({"q": True}), **{holds: store}).map(states(), ONE))
    finally:
        restart.join()
        servers[-1].close()
    assert [outcome.error for outcome in outcomes] == [None] * 100


def test_the_check_of_a_certificate_may_be_named_as_ssl_names_it():
    so.Cache("rediss://127.0.0.1:9/0?ssl_cert_reqs=CERT_NONE")
    with pytest.raises(so.ConfigError, match="cannot be read"):
        so.Cache("rediss://127.0.0.1:9/0?ssl_cert_reqs=sometimes")
