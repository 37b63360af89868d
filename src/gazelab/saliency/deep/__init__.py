"""The default model: a small read-out on DINOv2. Importing its modules needs PyTorch."""
