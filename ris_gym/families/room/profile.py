"""The 32 binary patterns with which the default codebook of a room of 100 tiles starts."""

import numpy as np

_PATTERNS = """
    7f46351098169433b9eb74e86 9992963a48fc605a4ce4262a3 f51bb4ee9d30355a44e79ef84
    244f6e0f1b69ddc2d6c625053 913e33843886decafa9368d9d 52b1d84862058ff4e663eb2e3
    82cbfc0a39f8a09843e60bf78 f06e4204dbdb1d2c6fc4af12e f455c49d43595272d1919643b
    7595d7fb3e95d8c84b7eb161c 27534d3caaa57eb22c163bee8 910fed45765bde766830d585f
    041cbcbead747cde70fe53850 28dc346226465029e4f69fdd7 6f541a201abbec84599333066
    1c14185ad393d4180cdf308c2 a295e4a23a0b08beb393fde7c ce63c1fa4a6e96047b3343bf0
    0f3b2a405c2f127f442844dad 078b4211246bf0de3d9a80547 a5218d87701efd7e6024bed5b
    b7e5c9d483d1c68cafab4264b 604e524d1e7ac11ce945ee448 2b58cab2f382ee7878fc9076f
    4f6b441f3c74fc7e48fec7645 a019cedc0980af160781606ba 99e579df59ca0adcc62dc3a2b
    16fcf2759812813003dc10368 82fa88dc1ad148b28bc9f44d0 1abb0e76d2564ba6c90687f0d
    9b1280e95f215e023f358c9a3 483a14a9492e63ec780f111cf
"""
"""One hexadecimal number a pattern. Tile 0 is the highest bit, and a set bit is the phase π."""


def room_profile() -> np.ndarray:
    """The coefficients, ±1, (32, 100)."""
    bits = [list(f"{int(pattern, 16):0100b}") for pattern in _PATTERNS.split()]
    return np.where(np.array(bits) == "1", -1.0, 1.0)
