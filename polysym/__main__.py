"""The `polysym` process."""

import gc

from polysym.cli import main


def run() -> None:
    # Walking the libraries' objects, as they load and again at exit, is a sixth of a short run.
    gc.set_threshold(100_000)
    try:
        main(prog_name="polysym")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
