"""Networks as a user would write them."""


def filters(shape):
    import keras

    fixed = keras.initializers.GlorotUniform(seed=1)
    return keras.Sequential(
        [
            keras.Input(shape),
            keras.layers.Conv2D(12, 3, activation="relu", kernel_initializer=fixed),
            keras.layers.BatchNormalization(),
            keras.layers.Dropout(0.1),
        ]
    )


def distance(y, logits):
    return abs(y - logits)


def faint(y, logits):
    return 1e-7 * logits


def negative(picture, rng):
    return 255 - picture


def not_a_model(shape):
    return shape
