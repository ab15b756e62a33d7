"""Latent memory: the compressor, its readout and the trust gate."""
