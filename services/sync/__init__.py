"""One truth between a camp's laptop and its centre: what each tells the other of a case, and what it takes."""
