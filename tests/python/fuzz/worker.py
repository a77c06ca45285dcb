"""A process that runs programs with settings of its own: a line of JSON in, and one out."""

import contextlib
import faulthandler
import json
import subprocess
import sys

import frit
from fuzz.program import Line, Program, digest, run
from support import environment

MOST_SECONDS = 300


class Worker:
    def __init__(self, settings: str) -> None:
        self._environment = environment(**dict(each.split("=") for each in settings.split()))
        self._process: subprocess.Popen[str] | None = None

    def digests(self, program: Program) -> dict[str, str] | str:
        """Those of the results, or what went wrong."""
        command, pipe = [sys.executable, "-m", __name__], subprocess.PIPE
        process = self._process = self._process or subprocess.Popen(
            command, env=self._environment, stdin=pipe, stdout=pipe, text=True
        )
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(program), file=process.stdin, flush=True)
        if answer := process.stdout.readline():
            return json.loads(answer)
        self.close()
        return f"the process ended with {process.returncode}"

    def close(self) -> None:
        if self._process is not None:
            self._process.communicate()
            self._process = None


def _answer(program: Program) -> dict[str, str] | str:
    try:
        results = run(program, frit.default_device())
        frit.eval(results)
        return {name: digest(x) for name, x in results.items()}
    except frit.Error as error:
        return repr(error)


if __name__ == "__main__":
    faulthandler.enable()
    for request in sys.stdin:
        faulthandler.dump_traceback_later(MOST_SECONDS, exit=True)
        answer = _answer([Line(*each) for each in json.loads(request)])
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(answer), flush=True)
