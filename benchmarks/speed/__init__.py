"""Each module times one part of the product beside its peers, and gives its section of the README beside it."""
