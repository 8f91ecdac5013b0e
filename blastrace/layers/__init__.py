"""The logging layers: which are on, where they write, and the wrapper that shows them each call."""
