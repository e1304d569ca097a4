"""Stand-ins on loopback for the services that alerts go to."""

import base64
import json
import ssl
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.postgres import free_port


@dataclass
class Reply:
    status: int = 200
    body: str = "ok"
    headers: dict = field(default_factory=dict)
    seconds_a_byte: float = 0


@dataclass
class Request:
    path: str
    headers: dict
    json: dict
    size: int
    at: float


class Receiver:
    """Answers each POST with the next of `replies`, and then with `usual`."""

    def __init__(self):
        self.requests, self.replies, self.usual = [], [], Reply()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                is_form = "form" in self.headers["Content-Type"]
                fields = dict(parse_qsl(body.decode())) if is_form else json.loads(body)
                request = Request(self.path, dict(self.headers), fields, len(body), time.monotonic())
                receiver.requests.append(request)
                reply = receiver.replies.pop(0) if receiver.replies else receiver.usual
                self.send_response(reply.status)
                for name, value in (reply.headers | {"Content-Length": len(reply.body)}).items():
                    self.send_header(name, str(value))
                self.end_headers()
                for char in reply.body:
                    self.wfile.write(char.encode())
                    time.sleep(reply.seconds_a_byte)

            def log_message(self, *arguments):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 64

        self._server = Server(("127.0.0.1", 0), Handler)
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    @property
    def texts(self):
        return [request.json["text"] for request in self.requests]

    @property
    def paths(self):
        return [request.path for request in self.requests]


class Mailbox:
    def __init__(self, login=None):
        self.login = login
        self.port = free_port()
        self.authority = trustme.CA()
        self.mails, self.recipients, self.sessions = [], [], []

    async def auth_XOAUTH2(self, server, arguments):
        """Takes the login's password as its token."""
        given = base64.b64decode(arguments[1]).decode()
        accepted = given == "user={}\x01auth=Bearer {}\x01\x01".format(*self.login)
        if not accepted:
            await server.challenge_auth('{"status": "401"}')
        return AuthResult(success=accepted, handled=False)

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(message_from_bytes(envelope.content, policy=policy.default))
        self.recipients.append(envelope.rcpt_tos)
        self.sessions.append({"tls": session.ssl is not None, "logged_in": bool(session.authenticated)})
        return "250 OK"


@contextmanager
def mail_server(login=None, implicit_tls=False):
    """With a login, a server that insists on TLS and then on that user and password."""
    mailbox, arguments = Mailbox(login), {}
    if login:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        mailbox.authority.issue_cert("127.0.0.1").configure_cert(context)

        def authenticate(server, session, envelope, mechanism, given):
            return AuthResult(success=(given.login.decode(), given.password.decode()) == login, handled=False)

        starttls = {"tls_context": context, "require_starttls": True, "auth_required": True}
        arguments = {"ssl_context": context, "auth_require_tls": False} if implicit_tls else starttls
        arguments["authenticator"] = authenticate
    controller = Controller(
        mailbox, hostname="127.0.0.1", port=mailbox.port, server_hostname="localhost", ready_timeout=60, **arguments
    )
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()
