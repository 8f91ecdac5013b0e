"""Runs small calls that reach every portable kernel of one device class, and prints the kernels and their files."""

import dataclasses
import sys

import pyopencl as cl
from support import make_call

from blastrace.backends.case import Case, run_case
from blastrace.backends.opencl import OpenCL
from blastrace.kernels.gemm import tuning
from blastrace.kernels.gemm.choice import shipped
from blastrace.kernels.mappings.registry import plans_for
from blastrace.kernels.runtime.device import Device
from blastrace.kernels.runtime.engine import DeviceScalar, Engine
from blastrace.routines import ROUTINES
from blastrace.routines.defaults import placed

# Oclgrind interprets, so most sizes are small. The others are the least that need a second slice or block.
SMALL = {"m": 13, "n": 11, "k": 5, "kl": 2, "ku": 3, "alpha": 2, "beta": -1, "batch_count": 2}
LARGE = [
    ("sdot", {"n": 33000}),
    ("isamax", {"n": 33000}),
    ("sgemv", {"transa": "N", "m": 5, "n": 520}),
    ("sgemv", {"transa": "T", "m": 2100, "n": 3}),
    ("strsv", {"n": 140}),
    ("chemv", {"n": 70}),
    ("sgemm", {"m": 70, "n": 67, "k": 19}),
    ("strsm", {"side": "L", "m": 270, "n": 2}),
]
OTHER_TYPES = ["haxpy", "hdot", "dsdot", "hgemm", "zgemv", "dgemm", "srotg"]


def calls():
    for routine in ROUTINES.values():
        if routine.batching == "strided_batched" and not routine.type_params:
            names = {precision.types[0]: precision.name for precision in routine.precisions}
            yield make_call(names.get("f32_c") or names["f32_r"], seed=len(routine.name), **SMALL)
    yield from (make_call(name, **SMALL | sizes) for name, sizes in LARGE)
    yield from (make_call(name, **SMALL) for name in OTHER_TYPES)
    yield make_call("srot", n=9, incx=0, incy=0)


def note(kind, facts):
    print(facts.get("kernel", ""), *facts.get("source", "").split("+"))


def run(call):
    outcome = run_case(OpenCL(engine, note), Case(call))
    assert outcome.status == "passed", f"{call.name} {call.args}: {outcome.reason}"


(device,) = cl.get_platforms()[0].get_devices()
assert "Oclgrind" in device.name
queue = cl.CommandQueue(cl.Context([device]))
facts = {"is_gpu": sys.argv[1] == "gpu", "vector_bytes": 32, "compute_units": 2}
engine = Engine(queue, dataclasses.replace(Device.of(device), **facts))
for call in calls():
    run(call)

if not engine.device.is_gpu:
    run(make_call("sgemm", **SMALL | {"m": 24, "n": 12, "k": 7400}))  # long enough for workers to share k
    for name in ("ssbmv", "stbmv"):  # and for them to share a band, in one launch and in two
        run(make_call(name, n=16400, k=1, lda=2, alpha=2))

# A GPU picks its aligned tilings only for products too large to interpret, so they are forced as tuning would.
for name, slices in [("sgemm", 2), ("chemm", 1)] if engine.device.is_gpu else ():
    call = make_call(name, **SMALL | {"m": 67, "k": 40})
    with tuning.trying({}) as questions:
        plans_for(engine.device, placed(call))
    (question,) = questions
    *_, (fastest, _) = shipped(question.plan, call.precision.compute)
    with tuning.trying({question.problem: fastest._replace(slices=slices)._asdict()}):
        run(call)

scaling = placed(make_call("cscal", n=3, incx=1)).changed(alpha=DeviceScalar(0, 1, "f32_c"))
memory = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=bytes(24))
engine.run(engine.prepare(scaling), [memory], {}, [], note)
queue.finish()
