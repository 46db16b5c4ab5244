"""Linear, Cox and tree models: arrays in, arrays out."""
