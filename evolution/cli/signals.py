"""Stop as on Ctrl-C when the command is told to end, or its terminal closes."""

import os
import signal
import stat
import threading
from functools import cache


def stop_on_signals() -> None:
    if threading.current_thread() is not threading.main_thread():
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:  # Under nohup it is ignored.
        signal.signal(signal.SIGHUP, _hang_up)
    _keep_the_main_thread_told()


def _hang_up(*_: object) -> None:
    signal.signal(signal.SIGHUP, lambda *_: None)  # The shell may say so a second time.
    for stream in (1, 2):
        if stat.S_ISCHR(os.fstat(stream).st_mode):  # Any write to it would now fail.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    raise KeyboardInterrupt


@cache
def _keep_the_main_thread_told() -> None:
    """Any thread may be handed a signal, but only the main one acts on it, once it wakes."""
    heard, told = os.pipe()
    os.set_blocking(told, False)
    signal.set_wakeup_fd(told, warn_on_full_buffer=False)
    signal.signal(signal.SIGURG, lambda *_: None)
    main = threading.get_ident()

    def wake() -> None:
        while True:
            if os.read(heard, 1)[0] != signal.SIGURG:
                signal.pthread_kill(main, signal.SIGURG)

    threading.Thread(target=wake, daemon=True).start()
