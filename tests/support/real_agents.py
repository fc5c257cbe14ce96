"""The real agent programs: how each is pointed at the model server, and how its model calls its tools."""

import json


class Program:
    """`point` returns the variables for the user's shell, and may write settings into their home."""

    program: str

    def shell(self, command):
        return {"tool": "bash", "arguments": {"command": command, "description": "Run a command"}}

    def writing(self, files):
        # Most refuse to overwrite a file that they have not read.
        return [step for path, text in files.items() for step in (self.read(path), self.write(path, text))]


def _save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


class Codex(Program):
    program = "codex-acp"
    QUIET = (
        "check_for_update_on_startup = false\n[analytics]\nenabled = false\n[feedback]\nenabled = false\n"
        "[features]\nplugins = false\napps = false\nenable_request_compression = false\n"
    )

    def point(self, home, url):
        provider = f'name = "Scripted"\nbase_url = "{url}/v1"\nwire_api = "responses"\nenv_key = "SCRIPTED_TOKEN"\n'
        settings = f'model_provider = "scripted"\nmodel = "gpt-5.5"\n{self.QUIET}[model_providers.scripted]\n{provider}'
        _save(home / ".codex/config.toml", settings)
        return {"SCRIPTED_TOKEN": "dummy", "NO_BROWSER": "1"}

    def shell(self, command):
        return {"tool": "exec_command", "arguments": {"cmd": command, "login": False, "yield_time_ms": 30000}}

    def writing(self, files):
        added = (f"*** Add File: {p}\n" + "".join(f"+{line}\n" for line in t.splitlines()) for p, t in files.items())
        return [{"tool": "apply_patch", "arguments": f"*** Begin Patch\n{''.join(added)}*** End Patch\n"}]


class Claude(Program):
    program = "claude-agent-acp"

    def point(self, home, url):
        quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER")
        return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy", **dict.fromkeys(quiet, "1")}

    def shell(self, command):
        return {"tool": "Bash", "arguments": {"command": command}}

    def read(self, path):
        return {"tool": "Read", "arguments": {"file_path": path}}

    def write(self, path, text):
        return {"tool": "Write", "arguments": {"file_path": path, "content": text}}


class Kimi(Program):
    program = "kimi"

    def point(self, home, url):
        return {
            "KIMI_MODEL_NAME": "scripted",
            "KIMI_MODEL_PROVIDER_TYPE": "openai",
            "KIMI_MODEL_BASE_URL": f"{url}/v1",
            "KIMI_MODEL_API_KEY": "dummy",
            "KIMI_DISABLE_TELEMETRY": "1",
            "KIMI_CODE_NO_AUTO_UPDATE": "1",
            "KIMI_CODE_MODEL_CATALOG_REFRESH_ON_START": "0",
        }

    def shell(self, command):
        return {"tool": "Bash", "arguments": {"command": command}}

    def read(self, path):
        return {"tool": "Read", "arguments": {"path": path}}

    def write(self, path, text):
        return {"tool": "Write", "arguments": {"path": path, "content": text}}


class Dsh(Program):
    program = "dsh"

    def point(self, home, url):
        return {"DEEPSEEK_BASE_URL": url, "DEEPSEEK_API_KEY": "dummy", "DSH_TELEMETRY_DISABLED": "1"}

    def read(self, path):
        return {"tool": "read", "arguments": {"file_path": path}}

    def write(self, path, text):
        return {"tool": "write", "arguments": {"file_path": path, "content": text}}


class OpenCode(Program):
    program = "opencode"

    def point(self, home, url):
        options = {"baseURL": f"{url}/v1", "apiKey": "dummy"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"small": {}, "large": {}}}
        settings = {"model": "scripted/small", "provider": {"scripted": provider}}
        quiet = (f"OPENCODE_DISABLE_{name}" for name in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS"))
        return {"OPENCODE_CONFIG_CONTENT": json.dumps(settings), **dict.fromkeys(quiet, "1")}

    def read(self, path):
        return {"tool": "read", "arguments": {"filePath": path}}

    def write(self, path, text):
        return {"tool": "write", "arguments": {"filePath": path, "content": text}}


class Gemini(Program):
    program = "gemini"

    def point(self, home, url):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
            "model": {"name": "gemini-2.5-pro"},
        }
        _save(home / ".gemini/settings.json", json.dumps(settings))
        return {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url}

    def shell(self, command):
        return {"tool": "run_shell_command", "arguments": {"command": command}}

    def writing(self, files):
        return [{"tool": "write_file", "arguments": {"file_path": p, "content": t}} for p, t in files.items()]


PROGRAMS = {
    "codex": Codex(),
    "claude": Claude(),
    "kimi": Kimi(),
    "dsh": Dsh(),
    "opencode": OpenCode(),
    "gemini": Gemini(),
}
