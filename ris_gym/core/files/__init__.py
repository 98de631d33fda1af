"""Reading the files that users bring: named arrays, tables, TOML, and their orientation."""
