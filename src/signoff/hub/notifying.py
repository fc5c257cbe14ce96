"""Tells the person that a run needs them, or has ended."""

import logging
import urllib.request

import msgspec

from signoff.config.user import NotifySettings
from signoff.plans import prompts
from signoff.plans.view import RunView

_TIMEOUT = 15


def send(settings: NotifySettings, run: RunView) -> None:
    """One try for each channel. A failure is logged without the address, which is a secret."""
    title = f"Signoff {run.id} is {run.status}: {prompts.title(run.goal)}"
    body = "\n".join(filter(None, [(run.reason or "")[:1000], run.pull_request or run.branch, *run.next]))
    if settings.webhook:
        fields = {name: getattr(run, name) for name in ("id", "status", "reason_code", "verdict", "branch", "next")}
        content = msgspec.json.encode({**fields, "title": title, "body": body})
        try:
            request = urllib.request.Request(settings.webhook, content, {"Content-Type": "application/json"})
            urllib.request.urlopen(request, timeout=_TIMEOUT).close()
        except Exception as error:
            logging.warning("The webhook failed for run %s: %s", run.id, getattr(error, "code", type(error).__name__))
    if settings.urls:
        import apprise

        if not apprise.Apprise(list(settings.urls)).notify(body, title, body_format=apprise.NotifyFormat.TEXT):
            logging.warning("An Apprise notification failed for run %s", run.id)
