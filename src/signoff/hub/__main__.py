"""The background hub of a home, or any hub after it has restarted itself."""

import os
import sys
from pathlib import Path

from signoff.hub import client, server

if __name__ == "__main__":
    lock = int(sys.argv[1])
    os.set_inheritable(lock, False)
    life = server.Life(Path(os.environ["SIGNOFF_HOME"]), lock, server.FOREGROUND not in sys.argv, lambda *_: None)
    # The log's last line is what a waiting command shows.
    server.run(life, lambda error: server.log(client.REFUSAL * (not isinstance(error, server.Crash)) + str(error)))
