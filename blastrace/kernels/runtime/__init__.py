"""Finds devices, and builds and enqueues plans on them."""
