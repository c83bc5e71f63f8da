"""The mitmproxy addon, and the processes that run it."""
