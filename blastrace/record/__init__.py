"""Records an unmodified program: a library that is loaded into it, and the server that writes its logs."""
