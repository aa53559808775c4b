"""Converts common Keras 3 idioms for `benchmarks.same_results`: `python keras_models.py FOLDER`.

Each is converted with an open and a fixed batch, as float and as int8. Needs TensorFlow.
"""

import contextlib
import io
import itertools
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

IMAGE, SEQUENCE, VECTOR = (8, 8, 4), (12, 4), (16,)
ACTIVATIONS = (
    *("relu", "relu6", "leaky_relu", "elu", "selu", "tanh", "sigmoid", "hard_sigmoid"),
    *("silu", "hard_silu", "softmax", "log_softmax", "softplus", "softsign"),
)


def _gated(x):
    gate = layers.Dense(x.shape[-1], activation="sigmoid")(layers.GlobalAveragePooling2D()(x))
    return x * layers.Reshape((1, 1, -1))(gate)


IDIOMS = {
    **{name: (VECTOR, layers.Activation(name)) for name in ACTIVATIONS},
    "relu6_after_pool": (IMAGE, lambda x: layers.ReLU(6)(layers.Concatenate()([x, x * 3]))),
    "prelu": (IMAGE, layers.PReLU("ones", shared_axes=[1, 2])),
    "dilated_1d_causal": (SEQUENCE, layers.Conv1D(4, 3, dilation_rate=2, padding="causal")),
    "dilated_1d_same": (SEQUENCE, layers.Conv1D(4, 3, dilation_rate=4, padding="same")),
    "dilated_2d": (IMAGE, layers.Conv2D(4, 3, dilation_rate=2, padding="same")),
    "dilated_depthwise": (IMAGE, layers.DepthwiseConv2D(3, dilation_rate=2)),
    "separable_1d": (SEQUENCE, layers.SeparableConv1D(4, 3, strides=2)),
    "transposed_2d": (IMAGE, layers.Conv2DTranspose(3, 4, 2, "same", activation="relu")),
    "transposed_1d": (SEQUENCE, layers.Conv1DTranspose(3, 3, 2)),
    "flatten": (IMAGE, lambda x: layers.Dense(3)(layers.Flatten()(x))),
    "dense_sequence": (SEQUENCE, layers.Dense(3)),
    "reshape": (IMAGE, layers.Reshape((-1, 8))),
    "permute": (SEQUENCE, layers.Permute((2, 1))),
    "crop_and_pad": (IMAGE, lambda x: layers.ZeroPadding2D(1)(layers.Cropping2D(2)(x))),
    "resizing": (IMAGE, layers.Resizing(11, 5)),
    "upsampling": (IMAGE, layers.UpSampling2D(interpolation="bilinear")),
    "pool_1d": (SEQUENCE, lambda x: layers.GlobalMaxPooling1D()(layers.AveragePooling1D(2)(x))),
    "squeeze_excite": (IMAGE, _gated),
    "residual": (IMAGE, lambda x: x + layers.Conv2D(4, 3, padding="same", activation="relu")(x)),
    "maximum": (SEQUENCE, lambda x: ops.maximum(x, ops.mean(x, axis=1, keepdims=True) * 3)),
    "layer_norm": (SEQUENCE, layers.LayerNormalization()),
    "unit_norm": (VECTOR, layers.UnitNormalization()),
    "attention": (SEQUENCE, lambda x: layers.MultiHeadAttention(2, 4)(x, x)),
    "dot": (SEQUENCE, lambda x: layers.Dot(2)([x, layers.Dense(4)(x)])),
    "last_step": (SEQUENCE, lambda x: x[:, -1, :]),
    "split": (VECTOR, lambda x: layers.Multiply()(ops.split(x, 2, axis=-1))),
    "gru_unrolled": ((3, 4), layers.GRU(4, unroll=True)),
    "lstm_unrolled": ((3, 4), layers.LSTM(4, unroll=True)),
}


def convert(shape, build, batch_size, is_int8):
    source = keras.Input(shape, batch_size=batch_size)
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(source, build(source)))
    if is_int8:
        dice = np.random.default_rng(0)
        samples = [[dice.normal(0, 3, (1, *shape)).astype("float32")] for _ in range(8)]
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: samples
        converter.inference_input_type = converter.inference_output_type = tf.int8
    return converter.convert()


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    keras.utils.set_random_seed(0)
    for name, batch_size, is_int8 in itertools.product(IDIOMS, (None, 1), (False, True)):
        if name in ACTIVATIONS and batch_size:
            continue
        path = folder / f"{name}-{batch_size or 'open'}-{'int8' if is_int8 else 'float'}.tflite"
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                path.write_bytes(convert(*IDIOMS[name], batch_size, is_int8))
        except Exception as error:  # the converter has no error class of its own in its public API
            print(f"{path.name} does not convert: {error!s:.100}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
