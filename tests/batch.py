"""Runs many commands in one process, through `stoker batch`. A new process takes a second to start a GPU."""

import subprocess


class Batch:
    def __init__(self, command, environment=None):
        self.command = command
        self.environment = environment
        self.process = None

    def call(self, *words):
        """Returns the status that the command would end with, and what it printed."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        self.process = self.process or subprocess.Popen([self.command, "batch"], env=self.environment, **pipes)
        print(*map(quoted, words), file=self.process.stdin, flush=True)
        printed = ""
        for line in self.process.stdout:
            printed += line
            if line.startswith("&&&& PASSED"):
                return 0, printed
            if line.startswith("&&&& FAILED"):
                if "CUDA_ERROR" in printed:  # a kernel's fault spoils the GPU for the whole process
                    self.close()
                return 1, printed
        return self.close(), printed

    def close(self):
        """Ends the process, and returns its status. The next call starts another."""
        process, self.process = self.process, None
        if process is None:
            return 0
        process.communicate()
        return process.returncode


def quoted(word):
    return '"' + str(word).replace("\\", "\\\\").replace('"', '\\"') + '"'
