"""Serve a GGUF file until standard input closes, so that the server never outlives its run."""

import os
import sys

_CONTEXT_TOKENS = 16_384
_MOST_THREADS = 8


def main(weights: str) -> None:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = weights
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [os.environ["EVOLVE_SERVER_KEY"]]
    params.n_ctx = _CONTEXT_TOKENS
    # One slot keeps the skill's tokens cached between rollouts, which beats batching on a CPU.
    params.n_parallel = 1
    params.verbosity = 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = int(os.environ.get("EVOLUTION_LOCAL_THREADS") or min(cores or 1, _MOST_THREADS))
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    server = xllamacpp.Server(params)
    print(server.listening_address, flush=True)
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
