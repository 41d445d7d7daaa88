"""States in time: cycles, transitions and decoders. Arrays in, arrays out."""
