"""Maximum-likelihood levels of one sample."""
