"""What `blastrace run` adds to a transformer's training step on a GPU, beside cuBLAS's own log. It needs PyTorch.

Each way has a process of its own. They take turns, so that all meet the same clocks and neighbours.
"""

import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack

ROUNDS = 15
# The width, the layers and the tokens.
MODELS = {"wide, bound by the GPU": (1024, 6, 16384), "narrow, bound by Python": (128, 12, 512)}
PROGRAM = """
import statistics, sys, time
import torch

width, depth, tokens = map(int, sys.argv[1:])
layers = [torch.nn.TransformerEncoderLayer(width, 8, 4 * width, 0, batch_first=True) for _ in range(depth)]
model = torch.nn.Sequential(*layers).to("cuda", torch.bfloat16)
optimizer = torch.optim.SGD(model.parameters(), 1e-3)
batch = torch.randn(tokens // 512, 512, width, device="cuda", dtype=torch.bfloat16)

def step():
    start = time.perf_counter()
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    optimizer.step()
    torch.cuda.synchronize()
    return time.perf_counter() - start

step()
for _ in sys.stdin:
    print(statistics.mean([step() for _ in range(12)][2:]), flush=True)
"""


def ways(folder: str) -> dict[str, list[str]]:
    def run(layer: str) -> list[str]:
        return [
            "env",
            f"BLASTRACE_LOG_PATH={folder}/{layer}",
            sys.executable,
            "-m",
            "blastrace",
            "run",
            "--layer",
            layer,
        ]

    own_log = ["CUBLAS_LOGINFO_DBG=1", f"CUBLAS_LOGDEST_DBG={folder}/a", "CUBLASLT_LOG_LEVEL=2"]
    return {
        "alone": [],
        "alone again": [],
        "trace": run("trace"),
        "events, with device times": run("events"),
        "cuBLAS's own log": ["env", *own_log, f"CUBLASLT_LOG_FILE={folder}/b"],
    }


def turn(process: subprocess.Popen[str]) -> float:
    print(file=process.stdin, flush=True)
    return float(process.stdout.readline())


def main() -> None:
    for title, sizes in MODELS.items():
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
            program = [sys.executable, "-c", PROGRAM, *map(str, sizes)]
            processes = {
                way: stack.enter_context(subprocess.Popen([*prefix, *program], **pipes))
                for way, prefix in ways(folder).items()
            }
            _, *rounds = ({way: turn(process) for way, process in processes.items()} for _ in range(1 + ROUNDS))
        seconds = {way: statistics.median(each[way] for each in rounds) for way in processes}
        print(title)
        for way, median in seconds.items():
            print(f"  {way:26} {median * 1e3:6.2f} ms {median / seconds['alone'] - 1:+6.1%}", flush=True)


if __name__ == "__main__":
    main()
