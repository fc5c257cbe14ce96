"""Every limit on the size, depth and rate of input. docs/limits.md says, in the same order, what happens past each."""

KiB, MiB, GiB = 1 << 10, 1 << 20, 1 << 30

# What people and models write
GOAL = 100 * KiB  # Linux lets one argument of a command have 128 KiB.
PLAN = 4 * MiB
STEPS = 2000
ANSWER = 200_000
ANSWER_OBJECTS = 200
REVIEW_PARTS = 50
PULL_REQUEST = 60_000  # GitHub refuses a body of more than 65,536 characters.

# Files
SETTINGS = 1 * MiB
MANIFEST = 4 * MiB
BRACE_CHOICES = 1000
INSTRUCTIONS = 64_000
SECRETS_FILE = 256 * KiB
SECRETS_FILES = 200
LOG_LINE = 64 * MiB
LOG_EXPANSION = 1000

# Checks and agents
OUTPUT_START = 64 * MiB
OUTPUT_END = 1 * MiB
TEST_RESULTS = 256 * MiB
PROTOCOL_LINE = 64 * MiB
TURN_OUTPUT = 1 * GiB
TOOL_OUTPUT = 64_000
TOOL_CALL = 4 * MiB
TOOL_CALLS = 5000
OPEN_REQUESTS = 100
MESSAGE = 50_000
MAILBOX = 100
TASKS = 500
HOOK_EVENT = 64 * MiB

# The hub
APP_BODY = 4 * MiB
HUB_BODY = 32 * MiB
LINK_FRAME = 256 * MiB
SPOOL = 256 * MiB
BUNDLE = 4 * GiB
WRONG_TOKENS = 100


def size(count: int) -> str:
    """As in "4 MiB"."""
    unit, name = next((unit for unit in ((GiB, "GiB"), (MiB, "MiB"), (KiB, "KiB")) if count >= unit[0]), (1, "bytes"))
    return f"{count // unit} {name}"
