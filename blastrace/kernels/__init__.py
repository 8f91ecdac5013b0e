"""Runs calls on an OpenCL device. A call becomes a plan of launches, which an engine builds and enqueues."""
