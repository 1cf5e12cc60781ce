"""Dummy subscription logins for the real Claude Code and Codex, and a loopback stand-in for their services."""

import base64
import json
import ssl
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qsl

import psutil
from llm_mock import Handler, Mock

LIFETIME = 8 * 3600
ACCOUNT = "00000000-0000-4000-8000-000000000001"
SCOPES = ["user:inference", "user:profile"]
LOGIN_FILES = {"claude": ".claude/.credentials.json", "codex": ".codex/auth.json"}
TOKEN_PATHS = {"/v1/oauth/token": "claude", "/oauth/token": "codex"}
# Claude Code takes no other address for its login. Codex does, but then works even if its workspace look-up fails.
HOSTS = ["platform.claude.com", "api.anthropic.com", "chatgpt.com", "api.openai.com"]
UNAVAILABLE = {"type": "error", "error": {"type": "api_error", "message": "the mock answers 503"}}
EXPIRED = {
    "claude": {"type": "authentication_error", "message": "OAuth access token has expired."},
    "codex": {"code": "token_expired", "message": "Provided authentication token is expired."},
}


class Provider(Mock):
    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = ProviderHandler
        self.is_down = False
        self.failing_renewals = 0  # requests, of which a turn makes several
        self.failing_turns = 0  # turns in which every renewal fails
        self.renewals = []  # (agent, status)
        self.logins = {}  # agent: its file
        self.tokens = {}  # agent: the latest that it was given
        self.expired = {}  # access token: its agent
        self.failed_processes = set()
        self.lock = threading.Lock()
        self.tls, self.authority = certify(HOSTS)
        workspace = {"id": ACCOUNT, "plan_type": "plus", "structure": "personal"}
        routing = {"workspace_backend_origin": "NO_CONSTRAINT", "account_routing_override": "NO_CONSTRAINT"}
        self.pages["/backend-api/wham/accounts/check"] = {
            "accounts": [workspace | routing],
            "account_ordering": [ACCOUNT],
            "default_account_id": ACCOUNT,
        }

    def expire(self, agent):
        """As if hours had passed: the service refuses the token, and the CLI can tell that it is old."""
        tokens, past = self.tokens[agent], int(time.time()) - 60
        assert self.is_saved(agent), "it did not save its last renewal"  # which writing the file would hide
        self.expired[tokens["access_token"]] = agent
        if agent == "codex":  # it reads the time from the token itself
            tokens["access_token"] = jwt(past)
            self.expired[tokens["access_token"]] = agent
        self.save(agent, past)

    def is_saved(self, agent):
        return self.tokens[agent]["refresh_token"] in self.logins[agent].read_text()

    def issue(self, agent):
        serial, expiry = time.time_ns(), int(time.time()) + LIFETIME
        tokens = {"access_token": f"dummy-access-{serial}", "refresh_token": f"dummy-refresh-{serial}"}
        if agent == "codex":
            tokens |= {"access_token": jwt(expiry), "id_token": jwt(expiry)}
        self.tokens[agent] = tokens
        return tokens

    def save(self, agent, expiry):
        tokens = self.tokens[agent]
        if agent == "claude":
            pair = {"accessToken": tokens["access_token"], "refreshToken": tokens["refresh_token"]}
            login = {"claudeAiOauth": pair | {"expiresAt": expiry * 1000, "scopes": SCOPES, "subscriptionType": "max"}}
        else:
            issued = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(expiry - LIFETIME))
            login = {"auth_mode": "chatgpt", "tokens": tokens | {"account_id": ACCOUNT}, "last_refresh": issued}
        draft = self.logins[agent].with_suffix(".draft")  # a running CLI must not read half a file
        draft.touch(0o600)
        draft.write_text(json.dumps(login))
        draft.replace(self.logins[agent])

    def renew(self, agent, refresh_token, port):
        with self.lock:
            if self.is_down or self.fails(port):
                status, body = 503, UNAVAILABLE
            elif refresh_token != self.tokens[agent]["refresh_token"]:  # each works once, so an unsaved renewal shows
                status, body = 400, {"error": "invalid_grant"}
            else:
                status, body = 200, self.issue(agent) | {"expires_in": LIFETIME, "scope": " ".join(SCOPES)}
            self.renewals.append((agent, status))
        return status, body

    def fails(self, port):
        if self.failing_turns or self.failed_processes:
            process = process_at(port, self.server_port)  # a renewal names no turn, but each turn is one process
            if self.failing_turns and process not in self.failed_processes:
                self.failing_turns -= 1
                self.failed_processes.add(process)
            if process in self.failed_processes:
                return True
        if self.failing_renewals:
            self.failing_renewals -= 1
            return True
        return False


class ProviderHandler(Handler):
    def do_CONNECT(self):
        """The tunnel ends here: nothing is forwarded."""
        if self.path.removesuffix(":443") not in HOSTS:
            return self.answer(403, "{}")
        self.send_response(200)
        self.end_headers()
        with suppress(OSError), self.server.tls.wrap_socket(self.connection, server_side=True) as tunnel:
            ProviderHandler(tunnel, self.client_address, self.server)
        return None

    def do_GET(self):
        if refusal := self.refusal():
            self.reply(*refusal)
        elif self.headers.get("upgrade"):  # on this status Codex turns from WebSocket to HTTP at once
            self.reply(426, {})
        else:
            super().do_GET()

    def do_POST(self):
        if agent := TOKEN_PATHS.get(self.path):
            text = self.read_body().decode()
            form = json.loads(text) if text.startswith("{") else dict(parse_qsl(text))
            self.reply(*self.server.renew(agent, form["refresh_token"], self.client_address[1]))
        elif refusal := self.refusal():
            self.read_body()  # or the client sees a reset in place of the answer
            self.reply(*refusal)
        else:
            self.path = self.path.replace("/backend-api/codex/responses", "/v1/responses")
            super().do_POST()

    def refusal(self):
        if self.server.is_down:
            return 503, UNAVAILABLE
        if agent := self.server.expired.get(self.headers.get("authorization", "").removeprefix("Bearer ")):
            return 401, {"type": "error", "error": EXPIRED[agent]}
        return None

    def read_body(self):
        return self.rfile.read(int(self.headers.get("content-length", 0)))

    def reply(self, status, body):
        self.protocol_version = "HTTP/1.1"  # Codex's WebSocket client reads no older answer
        self.answer(status, json.dumps(body), {"connection": "close"})


def log_in(space, agent, provider):
    path = provider.logins[agent] = space.home / LOGIN_FILES[agent]
    path.parent.mkdir(exist_ok=True)
    provider.issue(agent)
    provider.save(agent, int(time.time()) + LIFETIME)
    authority = space.home / "mock-authority.pem"
    authority.write_text(provider.authority)
    space.env |= {"HTTPS_PROXY": provider.url, "HTTP_PROXY": provider.url, "NO_PROXY": "127.0.0.1"}
    if agent == "claude":
        space.env |= {
            "ANTHROPIC_BASE_URL": provider.url,
            "NODE_EXTRA_CA_CERTS": str(authority),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
    else:
        space.env |= {
            "CODEX_REFRESH_TOKEN_URL_OVERRIDE": f"{provider.url}/oauth/token",
            "CODEX_CA_CERTIFICATE": str(authority),
        }
        (path.parent / "config.toml").write_text("features.enable_request_compression = false\n")  # Mock reads JSON


def jwt(expiry):
    account = {"chatgpt_plan_type": "plus", "chatgpt_account_id": ACCOUNT, "chatgpt_user_id": "user-dummy"}
    claims = {"exp": expiry, "jti": str(time.time_ns()), "email": "dummy@example.com"}
    parts = [{"alg": "none"}, claims | {"https://api.openai.com/auth": account}, "unsigned"]
    return ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts)


def certify(hosts):
    """A server's context with a throwaway certificate, and that certificate for clients to trust."""
    with tempfile.TemporaryDirectory() as folder:
        key, certificate = Path(folder, "key.pem"), Path(folder, "certificate.pem")
        names = "subjectAltName=" + ",".join(f"DNS:{host}" for host in hosts)
        command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=mock", "-addext", names]
        command += ["-addext", "basicConstraints=critical,CA:FALSE"]  # Codex refuses an authority as a server
        subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        return context, certificate.read_text()


def process_at(port, server_port):
    """The descendant of this process that is connected from that port."""
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if any(c.raddr and (c.laddr.port, c.raddr.port) == (port, server_port) for c in process.net_connections()):
                return process
    return None
