"""The files in a model's folder."""

CARD = "model.json"
HEAD = "head.safetensors"
ENCODER = "encoder.safetensors"
TRAINING_SET = "training_set.parquet"
LOSS = "loss.csv"
