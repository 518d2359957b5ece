"""Serve a GGUF file until standard input closes, so that the server never outlives its run."""

import os
import sys

_CONTEXT_TOKENS = 16_384
_MOST_THREADS = 8


def _idle_cores() -> int:
    """Threads meet after every step, so one that shares its core holds up all the others."""
    import psutil

    busy = psutil.cpu_percent(interval=0.5, percpu=True)  # The load average lags by minutes.
    ours = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else len(busy)
    return int(min(ours, round(len(busy) - sum(busy) / 100)))


def main(weights: str) -> None:
    # For load that comes later: a thread that waits soon sleeps, and leaves its core to the one
    # that it waits for. OpenMP reads these when it is loaded.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = weights
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [os.environ["EVOLVE_SERVER_KEY"]]
    params.n_ctx = _CONTEXT_TOKENS
    # One slot keeps the skill's tokens cached between rollouts, which beats batching on a CPU.
    params.n_parallel = 1
    # A proof takes turns between two texts that begin alike. Unless a request is nearly the last
    # one again, the server then looks among the prompts that it has kept in memory.
    params.slot_prompt_similarity, params.cache_ram_mib = 0.9, 256
    params.verbosity = 1
    given = os.environ.get("EVOLUTION_LOCAL_THREADS")
    threads = int(given or max(1, min(_MOST_THREADS, _idle_cores())))
    for cpu in (params.cpuparams, params.cpuparams_batch):
        cpu.n_threads, cpu.poll = threads, 0
    server = xllamacpp.Server(params)
    print(server.listening_address, flush=True)
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
