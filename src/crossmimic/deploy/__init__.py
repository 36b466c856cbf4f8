"""Put a policy on a robot: behind a websocket, or as one ONNX file. Neither needs a simulator."""
