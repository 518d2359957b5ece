"""Write the model, server and key that Hermes is configured with to the file named first."""

import json
import sys
from importlib import import_module
from pathlib import Path
from typing import Any


def refuse_network(event: str, arguments: Any) -> None:
    # Renewing a login from a copy of its token would end the user's own login.
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise OSError("its login has expired. Use Hermes once, or run: hermes auth status nous")


def configured() -> dict[str, Any]:
    import_module("hermes_cli.env_loader").load_hermes_dotenv(project_env=sys.argv[2])
    model = import_module("hermes_cli.config").load_config().get("model")
    name = model.get("default") or model.get("model") if isinstance(model, dict) else model
    if not name:
        return {}
    found = import_module("hermes_cli.runtime_provider").resolve_runtime_provider()
    fields = {key: found.get(key) for key in ("provider", "api_mode", "base_url", "api_key")}
    return {"model": str(name)} | {k: v if isinstance(v, str) else "" for k, v in fields.items()}


if __name__ == "__main__":
    sys.addaudithook(refuse_network)
    try:
        Path(sys.argv[1]).write_text(json.dumps(configured()), encoding="utf-8")
    except Exception as error:  # noqa: BLE001 - Hermes's own message is for the user
        sys.exit(f"{type(error).__name__}: {error}")
