"""Puts the faulty library of verify/planted.c before the real commands."""

import json
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from support import cli

SOURCE = Path(__file__).parent / "verify/planted.c"
# In the order of its enums. Each fault is under the name of its cause, with some of the words that explain that.
FAULTS = {
    "passed": "",
    "tf32": "the inputs were rounded to TF32",
    "bfloat16": "the inputs were rounded to bfloat16",
    "missing-terms": "terms are missing from the sum: 1 of",
    "tile": "one tile is wrong",
    "beta": "beta was applied twice",
    "half-sums": "the partial sums were rounded to half precision",
}
DATA = ["normal", "positive", "badly scaled"]


class Cell(NamedTuple):
    fault: str
    data: str
    k: int

    @property
    def arguments(self):
        return list(FAULTS).index(self.fault), DATA.index(self.data), self.k

    def accepts(self, verdict):
        """Only a long sum of data that is not normal may hide a fault, and its call must then be weak."""
        may_be_weak = self.fault == "passed" or (self.k > 1024 and self.data != "normal")
        return verdict == self.fault or (may_be_weak and verdict == "weak")


class Planted:
    """A verdict is the cause of a failure, or "weak", or "passed"."""

    def __init__(self, folder):
        self._folder, self.library, self._program = folder, folder / "libplanted.so", folder / "planted"
        subprocess.run(["cc", "-O3", "-DLIBRARY", "-shared", "-fPIC", SOURCE, "-o", self.library], check=True)
        subprocess.run(["cc", "-O2", SOURCE, self.library, "-lm", "-o", self._program], check=True)

    def text_log(self, faults, lengths):
        line = "blastrace bench -f gemm -r s -m 32 -n 32 -k {0} --ldb {0} --ldc {1} --alpha 1.3 --beta 0.7\n"
        log = self._folder / "planted.log"
        log.write_text("".join(line.format(k, 32 + list(FAULTS).index(fault)) for fault in faults for k in lengths))
        return log

    def capture(self, cells):
        capture = self._folder / "planted.btrace"
        arguments = [each for cell in cells for each in cell.arguments]
        cli("run", "-o", capture, self._program, *arguments).check_returncode()
        return capture

    def check(self, cell):
        report = self._folder / "report"
        done = cli("check", "-o", report, "--max-seconds", 0.1, self._program, *cell.arguments)
        if done.returncode == 0:
            return "weak" if "too wide to mean much" in done.stdout else "passed"
        finding = re.search("is wrong: .*", done.stdout)[0]
        return next((fault for fault, words in FAULTS.items() if words and words in finding), finding)


def replayed(log, backend):
    return json.loads(cli("replay", "--verify", "--json", "--backend", backend, log).stdout)


def verdicts_in(report):
    return [each["cause"] or ("weak" if each["weak"] else each["status"]) for each in report["results"]]
