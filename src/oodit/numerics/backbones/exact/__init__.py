"""DINOv2 in arithmetic that gives the same bits on every processor, and in an ONNX graph.

In an ordinary 8-bit network, a change in a float's last bit tips a rounding, and the next layers
blow that up to the full noise of 8 bits. So here every sum is one of whole numbers, whose order
cannot matter, and every other step is a single operation that IEEE 754 fixes. `formula` defines the
pass, and `kernels` computes the same bits quickly.
"""
