"""Every limit on the size, depth and rate of input. docs/limits.md says, in the same order, what happens past each."""

KiB, MiB, GiB = 1 << 10, 1 << 20, 1 << 30

SECRETS_FILE = 256 * KiB
SECRETS_FILES = 200
