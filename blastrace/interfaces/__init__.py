"""How other libraries are called: a module for each convention. The recorder, backends and readers share them."""
