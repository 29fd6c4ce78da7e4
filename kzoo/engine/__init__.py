"""What runs a model: the compiled engine and its ONNX graphs, or Keras."""
