"""Whether features of the items explain their difficulties or their DIF."""
