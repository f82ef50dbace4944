import argparse
import sys

from stoker import serve


def dimension(text: str) -> tuple[str, int | tuple[int, ...]]:
    name, _, extents = text.rpartition("=")
    bounds = tuple(map(int, extents.split(",")))
    return name, bounds[0] if len(bounds) == 1 else bounds


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m stoker.serve", description=serve.__doc__, argument_default=argparse.SUPPRESS
    )
    parser.add_argument("path", help="an ONNX file or an engine")
    parser.add_argument("--name", help="the model's name in URLs (default: the file's)")
    parser.add_argument("--host", help="the address to listen on (default: 127.0.0.1)")
    parser.add_argument("--port", type=int, help="default: 8000")
    parser.add_argument("--replicas", type=int, help="default: one for each GPU")
    parser.add_argument("--batching", action="store_true", help="join requests along the first axis")
    parser.add_argument("--batch-wait", type=float, metavar="SECONDS", help="for a batch to fill (default: 0)")
    parser.add_argument("--max-queued", type=int, metavar="REQUESTS", help="default: 256")
    parser.add_argument("--timeout", type=float, metavar="SECONDS", help="default: 30")
    parser.add_argument("--max-request-bytes", type=int, metavar="BYTES", help="default: 64 MiB")
    parser.add_argument("--device", choices=["cpu"])
    parser.add_argument("--fp16", action="store_true")
    parser.add_argument("--bf16", action="store_true")
    parser.add_argument("--dim", type=dimension, action="append", metavar="NAME=MIN,OPT,MAX", help="for each dimension")
    options = vars(parser.parse_args())
    if "dim" in options:
        options["dims"] = dict(options.pop("dim"))
    try:
        serve.run(**options)
    except (OSError, RuntimeError, ValueError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
