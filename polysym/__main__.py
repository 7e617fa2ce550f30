"""The `polysym` process."""

import gc

from polysym.cli import main, startup


def run() -> None:
    startup.take_process()
    try:
        main(prog_name="polysym")
    finally:
        gc.freeze()  # spares the collection at exit


if __name__ == "__main__":
    run()
