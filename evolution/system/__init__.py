"""What lies outside this process: programs, the sandbox, folders, git and GitHub."""
