"""A repository shaped like Hermes's prompt builder, and the `prompt` command run on it."""

BUILDER = "agent/prompt_builder.py"
MEMORY = (
    "You have a memory that lasts from one conversation to the next. Use the memory tool with "
    "care.\nKeep its entries short, since all of them are read at the start of every turn."
)
SOURCE = """import os

LIMIT = 3
DEFAULT_AGENT_IDENTITY = "You are a plain, direct assistant that helps with all manner of work."
MEMORY_GUIDANCE = (
    "You have a memory that lasts from one conversation to the next. Use the memory tool with "
    # Shared with the profile.
    "care.\\nKeep its entries short, since all of them are read at the start of every turn."
)
SKILLS_GUIDANCE = 'Record what you learn as a skill.'  # é
HOST_GUIDANCE = f"You run on {os.name}."
SHELL_GUIDANCE = os.getcwd()
GREETING = "Greet {name} once, and then get on with the work that was asked for."
PLATFORM_HINTS = {
    "telegram": "You are on Telegram, which shows Markdown. To send a file, include MEDIA:/path.",
    "sms": "You are texting. Use no markdown.",
}
"""
NEWER = '''
def build_memory_guidance(notes=True):
    """Worded by the stores that are on."""
    if notes == "none":
        return ""
    frame = "You keep notes between conversations. " if notes else "You keep only a profile. "
    return frame + "Write each entry as a fact, in one line."
'''


def evolve_prompt(project, *flags, status=0, repo=None):
    out = None if "--list" in flags else project.new_path("out")
    flags = ("--repo", repo or project.repo, *flags)
    module = "evolution.prompts.evolve_prompt_section"
    return project.evolve(*flags, module=module, status=status, out=out)
