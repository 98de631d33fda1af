"""The far field of Zhang and Yu (arXiv:2503.19046). Its numbers are frozen."""
