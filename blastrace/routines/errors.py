"""Every error that blastrace raises on purpose."""


class Error(Exception):
    """The base of all blastrace errors."""


class ArgumentError(Error, ValueError):
    """A call was refused. No operand has changed."""

    def __init__(self, routine: str, argument: str, value: object, rule: str) -> None:
        super().__init__(routine, argument, value, rule)
        self.routine, self.argument, self.value, self.rule = routine, argument, value, rule

    def __str__(self) -> str:
        return f"{self.routine}: {self.argument} = {self.value!r}, but {self.rule}"


class UnsupportedError(Error):
    """A valid call that this device or backend cannot run."""


class SettingError(Error, ValueError):
    """An environment variable or option has a bad value."""


class LogError(Error):
    """A log, capture or golden file cannot be read or written."""


class NumericsError(Error, ArithmeticError):
    """An operand holds a NaN, an infinity or a subnormal, and BLASTRACE_CHECK_NUMERICS asks to raise."""


class DeviceError(Error):
    """OpenCL reported a failure."""


class NoDeviceError(DeviceError):
    """No OpenCL device is usable."""


class ResourceError(DeviceError, MemoryError):
    """A call needs more memory or resources than there are. The handle stays usable."""
