"""A client that shares no code with anet's own, and writes down what it is told."""

import http.client
import json
import socket
import time

from tests.torture import records

ENDED = ("completed", "failed", "rejected", "canceled", "expired")
_KEPT = ("id", "state", "reason", "attempt", "version", "ended_at", "retry_of", "result")
_WAIT_SECONDS = 30
# Clients that gave up early and asked again would bury a hub that is short of CPU.
_TIMEOUT_SECONDS = 150


class Refused(Exception):
    def __init__(self, status, body):
        super().__init__(f"{status} {body}")
        self.status, self.code = status, body.get("error")


class Server:
    def __init__(self, address, token):
        """`address` is a port on loopback, or the path of a daemon's socket."""
        self._address = address
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def open(self, method, path, body=None):
        local = isinstance(self._address, str)
        with socket.socket(socket.AF_UNIX if local else socket.AF_INET) as sock:
            sock.settimeout(_TIMEOUT_SECONDS)
            sock.connect(self._address if local else ("127.0.0.1", self._address))
            connection = http.client.HTTPConnection("127.0.0.1")
            connection.sock = sock
            connection.request(method, path, body and json.dumps(body).encode(), self._headers)
            return connection.getresponse()  # Its file keeps the socket open.

    def ask(self, method, path, body=None):
        with self.open(method, path, body) as response:
            content = response.read()
        if response.status >= 400:
            raise Refused(response.status, json.loads(content) if content[:1] == b"{" else {})
        return json.loads(content) if content else None


class Witness:
    """Deals with one job, and asks again until there is an answer."""

    def __init__(self, hub, told, label):
        self._hub, self._told, self._label = hub, told, label

    def note(self, what, **facts):
        records.write(self._told, what=what, label=self._label, **facts)

    def insist(self, method, path, body=None, server=None):
        pause = 0.25
        while True:
            try:
                return (server or self._hub).ask(method, path, body)
            except Refused as refusal:
                self.note("refused", path=path, status=refusal.status, code=refusal.code)
                if refusal.status < 500:
                    raise
            except (OSError, http.client.HTTPException):
                pass
            time.sleep(pause)
            pause = min(2 * pause, 1)

    def send(self, task, path="/v1/tasks", server=None):
        return self._saw(self.insist("POST", path, task, server))

    def wait(self, task):
        path = f"/v1/tasks/{task['id']}/result?seconds={_WAIT_SECONDS}"
        return self._saw(self.insist("GET", path))

    def steer(self, task, move, body=None):
        """The task as it was, if it is too late for that."""
        self.note(move, id=task["id"])  # Beforehand, since it may take effect with no answer.
        try:
            return self._saw(self.insist("POST", f"/v1/tasks/{task['id']}/{move}", body))
        except Refused:
            return task

    def _saw(self, task):
        self.note("task", **{name: task[name] for name in _KEPT if name in task})
        return task


def new_task(to, label, act, paid=False, **options):
    job = {"label": label, "act": act}
    text = json.dumps({"skill": "work", "args": job} if paid else job)
    return {"to": to, "text": text, "calls_skill": paid, "message_id": label, **options}


def needs_the_operator(task):
    return task["reason"] == "needs_operator_approval"
