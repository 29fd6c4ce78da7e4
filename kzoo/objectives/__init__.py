"""What a model is trained on and judged by: targets, losses, metrics, overlap scores and surface distances."""
