"""Joins its standard streams to a Unix socket. An agent starts it as its MCP server; the real one is outside."""

import os
import socket
import sys
import threading


def main() -> None:
    link = socket.socket(socket.AF_UNIX)
    link.connect(sys.argv[1])
    link.sendall(os.environb[b"SIGNOFF_TOOLS_KEY"] + b"\n")

    def send() -> None:
        while data := os.read(0, 65536):
            link.sendall(data)
        link.shutdown(socket.SHUT_WR)

    threading.Thread(target=send, daemon=True).start()
    while data := link.recv(65536):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
