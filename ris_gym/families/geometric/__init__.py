"""Real sites: spherical waves, several tones, a clock bias, scatterers and three dimensions."""
