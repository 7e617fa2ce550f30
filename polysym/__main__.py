"""The `polysym` process."""

from polysym.cli import main


def run() -> None:
    main(prog_name="polysym")


if __name__ == "__main__":
    run()
