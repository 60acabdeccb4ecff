"""The trait's distribution: its log density at some nodes, with derivatives. It knows nothing of items."""
