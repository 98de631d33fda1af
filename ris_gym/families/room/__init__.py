"""The near-field room of Aguiar, Paulino and Pessoa (arXiv:2405.01928). Its numbers are frozen."""
