"""The encoder, its feature cache, the heatmap head and its training."""
