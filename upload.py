"""Publish a built folder: python upload.py DIR OWNER/NAME. The same as `pairsmith upload`."""

import sys

from pairsmith.cli import main

if __name__ == "__main__":
    sys.exit(main(["upload", *sys.argv[1:]]))
