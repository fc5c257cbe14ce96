"""A provider's sign-in service on loopback. As with the real ones, a refresh token works once."""

import base64
import datetime
import hashlib
import json
import re
import ssl
import subprocess
import threading
import time

from support.real_agents import Codex

LIFETIME = 36_000


def jwt(**claims):
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims, "signature"))
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


class SignInServer:
    """Signs the user of an offline machine in to the agent `name`, with a token that has `left` seconds."""

    def __init__(self, machine, name, left=-60):
        self._machine, self._name, self._lock = machine, name, threading.Lock()
        self.generation = self.reuses = 0
        self._issue(left)
        self._expiry, self._valid = int(time.time() + left), {self.access} if left > 0 else set()
        machine.server.routes["/oauth/token"] = self._refresh
        machine.server.admits = lambda headers: headers.get("Authorization", "").removeprefix("Bearer ") in self._valid
        self.file, content = getattr(self, f"_{name}")(f"{machine.server.url}/{name}")
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.file.touch(0o600)
        self.file.write_text(json.dumps(content))

    def revoke_access(self):
        """The next request needs a refresh."""
        self._valid.clear()

    def _issue(self, lifetime):
        self.generation += 1
        holder = {"chatgpt_account_id": "account", "chatgpt_user_id": "user", "chatgpt_plan_type": "pro"}
        account = {"https://api.openai.com/auth": holder}
        self.access = jwt(sub="user", exp=int(time.time() + lifetime), jti=self.generation, **account)
        self.refresh = f"refresh-{self.generation}"

    def _refresh(self, headers, body):
        with self._lock:
            if re.search(rb"refresh-\d+", body)[0].decode() != self.refresh:
                self.reuses += 1
                return 401, {"error": "invalid_grant", "code": "refresh_token_reused"}
            self._issue(LIFETIME)
            self._valid.add(self.access)
            tokens = {"access_token": self.access, "id_token": self.access, "refresh_token": self.refresh}
            return 200, tokens | {"expires_in": LIFETIME, "token_type": "Bearer", "scope": "user:inference"}

    def _codex(self, url):
        folder = self._machine.home / ".codex"
        provider = f'name = "Scripted"\nbase_url = "{url}/v1"\nwire_api = "responses"\nrequires_openai_auth = true\n'
        settings = f'model_provider = "scripted"\nmodel = "gpt-5.5"\nchatgpt_base_url = "{url}"\n{Codex.QUIET}'
        (folder / "config.toml").write_text(f"{settings}[model_providers.scripted]\n{provider}")
        self._machine.env["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"{url}/oauth/token"
        tokens = {"id_token": self.access, "access_token": self.access, "refresh_token": self.refresh}
        now = datetime.datetime.now(datetime.UTC).isoformat()
        content = {"auth_mode": "chatgpt", "tokens": tokens | {"account_id": "account"}, "last_refresh": now}
        return folder / "auth.json", content

    def _kimi(self, url):
        machine, folder = self._machine, self._machine.home / ".kimi-code"
        machine.env = {name: value for name, value in machine.env.items() if not name.startswith("KIMI_MODEL_")}
        machine.env |= {"KIMI_CODE_OAUTH_HOST": url, "KIMI_CODE_BASE_URL": f"{url}/v1"}
        scope = json.dumps({"oauthHost": url, "baseUrl": f"{url}/v1"}, separators=(",", ":"))
        key = f"kimi-code-env-{hashlib.sha256(scope.encode()).hexdigest()[:16]}"
        folder.mkdir(exist_ok=True)
        (folder / "config.toml").write_text(
            f'default_model = "scripted"\n[providers."managed:kimi-code"]\ntype = "kimi"\nbase_url = "{url}/v1"\n'
            f'api_key = ""\noauth = {{ storage = "file", key = "oauth/{key}", oauth_host = "{url}" }}\n'
            '[models.scripted]\nprovider = "managed:kimi-code"\nmodel = "scripted"\nmax_context_size = 200000\n'
        )
        tokens = {"access_token": self.access, "refresh_token": self.refresh, "expires_at": self._expiry}
        return folder / f"credentials/{key}.json", tokens | {"expires_in": LIFETIME, "token_type": "Bearer"}

    def _claude(self, url):
        """Its sign-in address is fixed, so this server plays the proxy for it, with a certificate that it trusts."""
        machine = self._machine
        key, certificate = machine.home / "proxy.key", machine.home / "proxy.pem"
        subject = ["-subj", "/CN=Test", "-addext", "subjectAltName=DNS:platform.claude.com"]
        files = ["-keyout", key, "-out", certificate]
        curve = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        subprocess.run(["openssl", "req", "-x509", "-nodes", *curve, *subject, *files], check=True, capture_output=True)
        machine.server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        machine.server.tls.load_cert_chain(certificate, key)
        del machine.env["ANTHROPIC_API_KEY"]
        machine.env |= {"HTTPS_PROXY": machine.server.url, "NO_PROXY": "127.0.0.1"}
        machine.env["NODE_EXTRA_CA_CERTS"] = str(certificate)
        tokens = {"accessToken": self.access, "refreshToken": self.refresh, "expiresAt": self._expiry * 1000}
        content = {"claudeAiOauth": tokens | {"scopes": ["user:inference"], "subscriptionType": "pro"}}
        return machine.home / ".claude/.credentials.json", content
