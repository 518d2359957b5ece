"""The `evolve` program."""

import atexit
import gc


def main() -> None:
    # Imports make many objects and little garbage. Sweeping them, at the start and again at
    # the exit, takes a quarter of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    from evolution.cli.main import main as evolve

    evolve()


if __name__ == "__main__":
    main()
