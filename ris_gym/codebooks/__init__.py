"""Codebooks: the finite sets of settings that surfaces and the BS choose from."""

from ris_gym.codebooks.builtin import CODEBOOKS
from ris_gym.codebooks.codebook import Codebook
from ris_gym.codebooks.loading import CodebookLike, load_codebook

__all__ = ["CODEBOOKS", "Codebook", "CodebookLike", "load_codebook"]
