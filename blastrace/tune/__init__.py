"""Makes our kernels ready for a device: searches for their fastest parameters, and fills the kernel caches."""
