"""A GPU's memory, through NVIDIA's driver."""

import ctypes
import weakref
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

from blastrace.operands import Array
from blastrace.routines.errors import NoDeviceError, ResourceError, SettingError

_OUT_OF_MEMORY = 2
_COMPUTE_CAPABILITY_MAJOR = 75


class Cuda:
    """`wanted` is an index or a part of a name."""

    def __init__(self, wanted: str | None) -> None:
        try:
            self._driver = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise NoDeviceError(f"--backend cublas needs an NVIDIA GPU and its driver: {error}") from None
        count = c_int()
        if (status := self._driver.cuInit(0) or self._driver.cuDeviceGetCount(byref(count))) or not count.value:
            raise NoDeviceError(f"--backend cublas needs an NVIDIA GPU, and the driver finds none (status {status})")
        names = [self._name_of(index) for index in range(count.value)]
        matches = [i for i, name in enumerate(names) if not wanted or _is_wanted(wanted, i, name)]
        if not matches:
            raise SettingError(f"no CUDA device matches {wanted!r}; there are: {', '.join(names)}")
        self.name, context = names[matches[0]], c_void_p()
        if status := self._driver.cuDevicePrimaryCtxRetain(byref(context), matches[0]):
            raise NoDeviceError(f"{self.name} cannot be used: the driver's status is {status}")
        self._call("cuCtxSetCurrent", context)
        self._call("cuDeviceGetAttribute", byref(major := c_int()), _COMPUTE_CAPABILITY_MAJOR, matches[0])
        self.generation = major.value

    def allocate(self, size: int, owner: object) -> int:
        """The memory lasts as long as its owner."""
        address = c_uint64()
        self._call("cuMemAlloc_v2", byref(address), c_size_t(size))
        weakref.finalize(owner, self._driver.cuMemFree_v2, address)
        return address.value

    def write(self, address: int, data: Array) -> None:
        self._call("cuMemcpyHtoD_v2", c_uint64(address), c_void_p(data.ctypes.data), c_size_t(data.nbytes))

    def read(self, address: int, data: Array) -> None:
        self._call("cuMemcpyDtoH_v2", c_void_p(data.ctypes.data), c_uint64(address), c_size_t(data.nbytes))

    def wait(self) -> None:
        self._call("cuCtxSynchronize")

    def _name_of(self, index: int) -> str:
        name = ctypes.create_string_buffer(256)
        self._call("cuDeviceGetName", name, len(name) - 1, index)
        return name.value.decode(errors="replace")

    def _call(self, symbol: str, *arguments: object) -> None:
        status = self._driver[symbol](*arguments)
        if status == _OUT_OF_MEMORY:
            raise ResourceError(f"it does not fit in the memory of {self.name}")
        if status:  # after a kernel's fault every later call would fail too, so the process ends as in a crash
            raise SystemExit(f"blastrace: {symbol} returned CUDA error {status}")


def _is_wanted(wanted: str, index: int, name: str) -> bool:
    return int(wanted) == index if wanted.isdecimal() and len(wanted) < 3 else wanted.lower() in name.lower()
