"""The `polysym` process."""

import gc

from polysym.cli import main


def run() -> None:
    # Full collections only walk the imported libraries, which costs a tenth of a short run.
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 10**6)
    try:
        main(prog_name="polysym")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
