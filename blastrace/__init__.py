"""An OpenCL BLAS whose every call can be logged, replayed and diffed."""
