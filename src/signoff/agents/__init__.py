"""Finding, starting and talking to coding agents over ACP. It needs no hub."""
