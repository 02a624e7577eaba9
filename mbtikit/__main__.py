import sys

from mbtikit.cli import run

if __name__ == "__main__":
    sys.exit(run())
