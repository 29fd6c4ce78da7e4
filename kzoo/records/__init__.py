"""What a folder run notes about its inputs and its files, so that later runs and training can tell what was edited."""
