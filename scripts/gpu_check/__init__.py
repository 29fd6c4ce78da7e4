"""The parts of `check_gpu.py` that run in processes of their own."""
