"""Speed and memory, measured on loopback. docs/performance.md has the commands and their results."""
