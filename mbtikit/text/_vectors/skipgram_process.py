"""The script that trains fastText. It needs only fastText, and is never imported.

It takes a folder, fastText's settings and import paths as arguments, and on its standard input a
byte count and the posts. It prints "trained" once the folder holds model.bin. When its input
closes, as it does if the parent dies, it deletes the folder and ends.
"""

import contextlib
import json
import os
import shutil
import signal
import sys
import threading
import traceback
from pathlib import Path
from typing import NoReturn


def train(folder: Path, settings: str) -> None:
    try:
        import fasttext

        model = fasttext.train_unsupervised(str(folder / "posts.txt"), **json.loads(settings))
        model.save_model(str(folder / "model.bin"))
        print("trained", flush=True)
    except BaseException:
        with contextlib.suppress(OSError):
            traceback.print_exc()
        leave(folder)


def leave(folder: Path) -> NoReturn:
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)  # an ordinary exit would wait for fastText's threads


def main(folder: Path, settings: str) -> None:
    for name in {"SIGINT", "SIGTERM", "SIGHUP"} & set(dir(signal)):
        signal.signal(getattr(signal, name), lambda *_: leave(folder))
    try:
        (folder / "posts.txt").write_bytes(sys.stdin.buffer.read(int(sys.stdin.buffer.readline())))
        # In a thread, so that this one stays free to notice a signal or the parent's end.
        threading.Thread(target=train, args=(folder, settings)).start()
        sys.stdin.buffer.read()
    except Exception:
        traceback.print_exc()
    finally:
        leave(folder)


if __name__ == "__main__":
    sys.path += sys.argv[3:]
    main(Path(sys.argv[1]), sys.argv[2])
