"""How each routine becomes a plan of launches."""
