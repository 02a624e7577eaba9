"""The part of the docstring that the neural classifiers share."""

import inspect

_PARAMETERS = """\
max_posts : int or None, default={max_posts!r}
    Read only this many posts of a user: the first ones if order matters to the model, else
    some chosen by their content.
max_length : int, default={max_length!r}
    Most tokens in a window, special ones included. Longer text becomes several windows.
truncate : bool, default={truncate!r}
    Cut longer text to one window instead, as published.
max_epochs : int, default={max_epochs!r}
    Most passes over the training users.
patience : int or None, default={patience!r}
    Stop after this many epochs without a better validation macro-F1.
batch_size : int, default={batch_size!r}
    Users in each step. Gradients are accumulated, so memory does not depend on it.
sampled_posts : int or None, default={sampled_posts!r}
    Windows of each user drawn for a training step; None means all, up to 128. Validation and
    prediction read every window.
learning_rate : float, default={learning_rate!r}
    The optimiser's highest rate.
schedule : {{"linear", "constant"}}, default={schedule!r}
    "linear" warms up over a tenth of the steps, then falls to zero.
dropout : float, default={dropout!r}
    Dropout on the trained layers' outputs.
head_init : {{"probe", "random"}}, default={head_init!r}
    "probe" starts the heads from ridge regressions on the untrained network. That model is
    epoch 0. If no later epoch beats it beyond noise, it is fitted on all users and kept.
class_weight : {{"auto", "balanced"}}, dict, list or None, default={class_weight!r}
    As in scikit-learn, for each trait, with letters or classes as keys. "auto" is "balanced",
    and also learns the cut-offs and the probabilities' scale on held-out users.
validation_fraction : float or None, default={validation_fraction!r}
    Share of the users held out to choose the epoch. With under 15 of them, the last is kept.
warm_start : bool, default={warm_start!r}
    Have `fit` train the fitted weights for up to `max_epochs` more, on any users.
mask : {{"types", "jargon"}}, list of str or None, default={mask!r}
    What to remove first; see `TypeMasker`.
types : sequence of str, default={types!r}
    For integer labels, the type that each integer stands for.
checkpoint_dir : str, path-like or None, default={checkpoint_dir!r}
    A folder in which to save the state after each epoch. After an interruption, the same fit on
    the same data goes on from there, to the same result. A finished fit removes its file.
device : str, default={device!r}
    "cpu", "mps", "cuda" or "cuda:N". "auto" takes CUDA, else MPS, else the CPU.
precision : {{"auto", "float32", "bfloat16"}}, default={precision!r}
    "auto" is bfloat16 on a CPU or CUDA GPU that has instructions for it, else float32.
random_state : int, RandomState or None, default={random_state!r}
    Seed of the split, the sampling, dropout and the new weights.
verbose : int, default={verbose!r}
    Show progress bars for steps that take over two seconds."""

_ATTRIBUTES = """\
classes_, target_, calibration_
    As in `MBTIClassifier`.
history_ : list of dict
    For each epoch: `epoch`, `train_loss` and, with validation users, `validation_loss`,
    `validation_f1` and each trait's, as in `validation_f1_EI`.
best_epoch_ : int
    The epoch that was kept.
weights_ : dict of ndarray
    Every weight.
user_hashes_ : ndarray
    Hashes of the training users' posts, so that a warm start validates on none of them."""

_BACKBONE_ATTRIBUTES = """\
frozen_layers_ : int
    The number of frozen layers.
backbone_ : dict
    The encoder's family, sizes and tokeniser."""


def with_shared_docs[Class: type](cls: Class) -> Class:
    """Fill in the marked lines of the docstring, with this class's defaults."""
    defaults = {name: p.default for name, p in inspect.signature(cls).parameters.items()}
    cls.__doc__ = (
        inspect.cleandoc(cls.__doc__ or "")
        .replace("<shared parameters>", _PARAMETERS.format(**defaults))
        .replace("<shared attributes>", _ATTRIBUTES)
        .replace("<backbone attributes>", _BACKBONE_ATTRIBUTES)
    )
    return cls
