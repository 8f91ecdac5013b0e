"""Runs recorded calls again, on our kernels or on another BLAS, and judges them."""
