"""Everything that touches PyTorch. Only a running stage imports this package."""
