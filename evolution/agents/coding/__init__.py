"""Codex, OpenCode and Claude Code, each through its own command line."""
