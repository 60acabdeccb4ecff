"""Finding a maximum: Newton's method, the information matrix and the priors. It knows nothing of answers."""
