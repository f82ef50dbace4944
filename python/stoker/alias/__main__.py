import argparse
import sys

from stoker import alias


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m stoker.alias", description=alias.__doc__)
    verbs = parser.add_subparsers(dest="verb", required=True)
    verbs.add_parser("install", help="for this Python environment, unless it has a real TensorRT")
    verbs.add_parser("remove", help="undo install")
    run = verbs.add_parser("run", help="for one command, even beside a real TensorRT")
    run.add_argument("program")
    run.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    try:
        if options.verb == "run":
            return alias.run([options.program, *options.arguments])
        action, done = (alias.install, "Wrote") if options.verb == "install" else (alias.remove, "Removed")
        for path in action():
            print(done, path)
    except alias.ConflictError as conflict:
        sys.exit(f"Nothing was changed: {conflict}. For one command, use: python -m stoker.alias run COMMAND")
    except OSError as error:
        sys.exit(str(error))
    return 0


if __name__ == "__main__":
    sys.exit(main())
