"""From heatmaps to trusted poses: candidates, selectors, clusters and the outlier test."""
