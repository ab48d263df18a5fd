"""Arrays of ids and numbers: their types, their checks, and the compiling of loops over them."""
