"""Each module checks one part of the product, and gives its section of the README beside it."""
