import resource
import sys
from importlib import import_module

from tests.bench import commands
from tests.bench.load import BenchFailure


def main(arguments):
    arguments = arguments or ["everything"]
    name = arguments.pop(0) if arguments and arguments[0] in commands.names() else "compare"
    # A stream takes two sockets in the server, which inherits this limit.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 10240 if hard == resource.RLIM_INFINITY else min(hard, 10240)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    try:
        import_module(f"{commands.__name__}.{name}").main(arguments)
    except BenchFailure as failure:
        sys.exit(f"The benchmark failed: {failure}")


if __name__ == "__main__":
    main(sys.argv[1:])
