"""What every warehouse is built on: a backend, its sessions, and their loader and writer."""
