"""The background hub of a home."""

import asyncio
import os
import sys
from pathlib import Path

from signoff.config import user
from signoff.errors import SignoffError
from signoff.hub import server


async def main(home: Path, lock: int) -> None:
    try:
        idle = user.load().hub.idle
    except SignoffError:  # A slip in config.toml must not keep running work from its hub.
        idle = user.HubSettings().idle
    try:
        await server.serve(home, lock, "127.0.0.1", 0, idle)
    except SignoffError as error:
        print(error, flush=True)  # The last line of the log is what a waiting command shows.
    os._exit(0)  # All is stored; DBOS would take seconds to join its threads.


if __name__ == "__main__":
    asyncio.run(main(Path(os.environ["SIGNOFF_HOME"]), int(sys.argv[1])))
