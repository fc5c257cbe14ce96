"""Keeps the search index fresh until its standard input closes. It prints how many conversations are left to read."""

import os
import select
import sys

from signoff.config.home import home
from signoff.conversations.search import Index
from signoff.hub.conversations import Conversations

if __name__ == "__main__":
    os.nice(10)
    index, told = Index(home()), (0, 0)
    with index.kept_fresh(Conversations(home()).all):
        while not select.select([sys.stdin], [], [], 0.25)[0]:
            if told != (told := (index.updates, index.behind)):
                print(index.behind, flush=True)
