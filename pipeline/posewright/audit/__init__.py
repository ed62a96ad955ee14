"""Questions to a project: lineage, the gallery, what to label next. Nothing here trains."""
