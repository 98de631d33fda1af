"""Reading the files that users bring: named arrays, tables, and their orientation."""
