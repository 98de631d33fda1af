"""Plumbing that knows nothing of radios: errors, arrays, random tapes, records and files."""
