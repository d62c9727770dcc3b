"""Keras and TensorFlow, imported in a way that works with NumPy 2.6. Take them from here.

As TensorFlow 2.22 loads, it sets attributes on `np.issubdtype`, which NumPy 2.6 no longer allows. For that moment it is
shown a wrapper.
"""

from unittest import mock

import numpy as np

_issubdtype = np.issubdtype

with mock.patch.object(np, "issubdtype", lambda arg1, arg2: _issubdtype(arg1, arg2)):
    import keras
    import tensorflow as tf
    import tf2onnx
    from keras import layers, ops

__all__ = ["keras", "layers", "ops", "tf", "tf2onnx"]
