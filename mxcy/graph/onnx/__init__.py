"""What ONNX's operators mean, in terms of ours. Running or loading an imported model needs no `onnx` package."""
