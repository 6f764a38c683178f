"""Each module here is a subcommand, found by its file's name. It has `main(arguments)`."""

import argparse
import pkgutil
import sys

from tests.bench.servers import SERVERS, parse_servers


def names():
    return [module.name for module in pkgutil.iter_modules(__path__)]


def parser_for(name, description, servers):
    parser = argparse.ArgumentParser(
        prog=f"python -m tests.bench {name}",
        description=description,
        epilog=f"Subcommands: {', '.join(names())}. With no arguments at all, everything.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "--servers",
        type=parse_servers,
        default=servers,
        help=f"any of {','.join(SERVERS)}; NAME:DIALECT speaks another protocol to it "
        "(default: %(default)s)",
    )
    return parser


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def progress(line):
    print(line, file=sys.stderr, flush=True)
