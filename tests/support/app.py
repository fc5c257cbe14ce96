"""The web app of a machine, through plain HTTP."""

import contextlib
import http.client
import json
from urllib.parse import urlsplit


class App:
    def __init__(self, machine, cwd=None, env=None):
        self.url = machine.json("ui", cwd=cwd, env=env)["url"]
        self.base, self.token = self.url.split("/?token=")

    def request(self, path, body=None, **headers):
        """Returns the response, with its `text`. A header given as None is left out."""
        headers = {k: v for k, v in ({"Authorization": f"Bearer {self.token}"} | headers).items() if v is not None}
        with contextlib.closing(http.client.HTTPConnection(urlsplit(self.base).netloc, timeout=120)) as connection:
            connection.request("GET" if body is None else "POST", path, body and json.dumps(body), headers)
            response = connection.getresponse()
            response.text = response.read().decode()
        return response

    def api(self, path, **body):
        return json.loads(self.request(f"/api{path}", body or None).text)
