"""Publishing a refused batch after all: what the ledger keeps of it, and whether that is still safe."""
