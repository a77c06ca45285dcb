"""The losses as functions and as modules, and the rest of `nn.functional`, against PyTorch's."""

import numpy as np
import pytest
import torch

import frit
from frit import nn
from frit.nn import functional
from support import assert_close, assert_same, gpus, read
from support.twin_layers import check, check_function, doubles

pytestmark = pytest.mark.filterwarnings("ignore:reduction. 'mean' divides")

A, B, C = (doubles(4, 5, seed=seed) for seed in range(3))
SHARES = np.exp(B) / np.exp(B).sum(1, keepdims=True)
LABELS, WEIGHT = np.array([4, 0, 2, 0]), np.exp(doubles(5, seed=4))
FRAMES = doubles(9, 3, 4)
SPELLED, LENGTHS = np.array([[1, 1, 2], [3, 2, -1], [9, 9, 9]]), np.array([3, 2, 0])

CASES = [
    ("L1Loss", "l1_loss", (A, B), {}),
    ("MSELoss", "mse_loss", (A, B), {}),
    ("SmoothL1Loss", "smooth_l1_loss", (A, B), {"beta": 0.7}),
    ("SmoothL1Loss", "smooth_l1_loss", (A, B), {"beta": 0.0}),
    ("HuberLoss", "huber_loss", (A, B), {"delta": 1.5}),
    ("NLLLoss", "nll_loss", (A, LABELS), {}),
    ("NLLLoss", "nll_loss", (A, LABELS), {"weight": WEIGHT, "ignore_index": 2}),
    ("NLLLoss", "nll_loss", (doubles(2, 5, 2), LABELS.reshape(2, 2)), {"weight": WEIGHT}),
    ("CrossEntropyLoss", "cross_entropy", (A, LABELS), {"weight": WEIGHT, "label_smoothing": 0.1}),
    ("BCELoss", "binary_cross_entropy", (SHARES, SHARES[::-1].copy()), {"weight": WEIGHT}),
    ("BCEWithLogitsLoss", "binary_cross_entropy_with_logits", (A, SHARES), {"pos_weight": WEIGHT}),
    ("KLDivLoss", "kl_div", (A, SHARES), {}),
    ("KLDivLoss", "kl_div", (A, B), {"log_target": True}),
    (
        "CosineEmbeddingLoss",
        "cosine_embedding_loss",
        (A, B, np.array([1, -1, -1, 1])),
        {"margin": -0.3},
    ),
    ("CosineEmbeddingLoss", "cosine_embedding_loss", (A[0], B[0], np.array(1)), {}),
    ("TripletMarginLoss", "triplet_margin_loss", (A, B, C), {}),
    (
        "TripletMarginLoss",
        "triplet_margin_loss",
        (A, B, C[:1]),
        {"margin": 2.0, "p": 3, "swap": True},
    ),
]


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize(("module", "function", "arrays", "options"), CASES)
def test_a_loss_agrees(module, function, arrays, options, reduction):
    check_function(function, *arrays, **options, reduction=reduction)
    theirs = {k: torch.tensor(v) if isinstance(v, np.ndarray) else v for k, v in options.items()}
    ours = getattr(nn, module)(**options, reduction=reduction)
    theirs = getattr(torch.nn, module)(**theirs, reduction=reduction)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    check(ours, theirs, *arrays)


def on_logits(library, loss, **options):
    """PyTorch's gradient by the log-probabilities is right only after `log_softmax`."""
    return lambda x, *rest: loss(library.log_softmax(x, dim=-1), *rest, **options)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize(
    ("arrays", "options"),
    [
        ((FRAMES, SPELLED, np.array([9, 4, 6]), LENGTHS), {}),
        ((FRAMES, np.array([1, 1, 2, 0, 2]), np.array([9, 2, 9]), LENGTHS), {"blank": 3}),
        ((FRAMES, SPELLED, np.array([3, 4, 6]), LENGTHS), {"zero_infinity": True}),
        ((FRAMES[:, 0], SPELLED[0], np.array(8), np.array(3)), {}),
    ],
)
def test_ctc_agrees(arrays, options, reduction):
    options = {**options, "reduction": reduction}
    theirs = on_logits(torch.nn.functional, torch.nn.functional.ctc_loss, **options)
    check(on_logits(functional, nn.ctc_loss, **options), theirs, *arrays)
    check(on_logits(functional, nn.CTCLoss(**options)), theirs, *arrays)


def test_ctc_has_its_own_derivative_and_ignores_frames_past_the_end():
    def loss(x):
        return nn.ctc_loss(x, SPELLED, (9, 4, 6), LENGTHS)

    change, spoiled = doubles(9, 3, 4, seed=1), FRAMES.copy()
    spoiled[4:, 1] = np.nan
    slope = (loss(FRAMES + 1e-6 * change) - loss(FRAMES - 1e-6 * change)) / 2e-6
    assert_close(frit.sum(frit.grad(loss)(spoiled) * change), slope, 1e-7)
    for device in gpus():
        single = frit.asarray(FRAMES, frit.float32)
        assert_same(frit.grad(loss)(single.to_device(device)), read(frit.grad(loss)(single)))


def test_targets_outside_the_domain_give_nan_or_infinity():
    assert nn.ctc_loss(FRAMES[:2, 0], [1, 1], 2, 2).item() == np.inf
    assert np.isnan(nn.ctc_loss(FRAMES[:, 0], [1, 0], 9, 2).item())
    assert np.isnan(nn.cosine_embedding_loss(A, B, [1, 0, 1, 1]).item())
    assert np.isnan(nn.kl_div(A, -SHARES).item())


def test_a_share_of_zero_adds_nothing_to_a_divergence():
    check_function("kl_div", A, SHARES, reduction="batchmean")
    value, gradient = frit.value_and_grad(nn.kl_div)(
        frit.asarray([-np.inf, 0]), frit.asarray([0.0, 1])
    )
    assert (value.item(), gradient.tolist()) == (0, [0, -0.5])
    assert nn.nll_loss([[-np.inf, -2.0]], [1]).item() == 2


def test_half_precision_is_summed_in_float32():
    x = frit.full((5000,), 20.0, frit.float16)
    for loss in nn.L1Loss(), nn.HuberLoss(delta=40), nn.SmoothL1Loss(beta=0):
        found = loss(x, frit.zeros_like(x))
        assert (found.dtype, found.item() in (20, 200)) == (frit.float16, True)


IMAGES = doubles(2, 2, 4, 5)


@pytest.mark.parametrize(
    ("name", "arrays", "options"),
    [
        *((name, (A,), {}) for name in ("relu", "silu", "gelu", "mish", "logsigmoid", "tanh")),
        ("gelu", (A,), {"approximate": "tanh"}),
        ("leaky_relu", (A,), {"negative_slope": 0.3}),
        ("elu", (A,), {"alpha": 0.3}),
        ("softplus", (A,), {"beta": 3, "threshold": 2}),
        ("softmax", (A,), {"dim": 0}),
        ("normalize", (A,), {}),
        ("normalize", (A,), {"p": 1, "dim": 0, "eps": 3.0}),
        ("cosine_similarity", (A, B[:1]), {}),
        ("pairwise_distance", (A, B), {"p": 1, "keepdim": True}),
        ("l1_loss", (A, B), {"weight": SHARES}),
        ("huber_loss", (A, B), {"weight": SHARES}),
        ("pad", (IMAGES,), {"pad": (1, 2)}),
        ("pad", (IMAGES,), {"pad": (-1, 2, 0, -2, 1, 0), "value": 3.0}),
        *(
            ("pad", (IMAGES,), {"pad": (1, 2, 3, 0), "mode": m})
            for m in ("reflect", "replicate", "circular")
        ),
        ("conv2d", (IMAGES, doubles(3, 2, 3, 3), doubles(3)), {"padding": "same"}),
        ("conv1d", (IMAGES[0], doubles(4, 2, 2)), {"stride": 2, "groups": 2}),
        ("conv_transpose2d", (IMAGES, doubles(2, 3, 2, 2)), {"stride": 2}),
        ("avg_pool2d", (IMAGES,), {"kernel_size": 3, "stride": 2, "ceil_mode": True}),
        ("adaptive_max_pool2d", (IMAGES,), {"output_size": 3}),
        ("instance_norm", (IMAGES,), {"eps": 0.1}),
        ("dropout", (A,), {"training": False}),
        ("embedding", (LABELS, A.T), {"scale_grad_by_freq": True}),
        ("linear", (A, B), {}),
    ],
)
def test_a_function_agrees(name, arrays, options):
    check_function(name, *arrays, **options)


def test_inplace_changes_the_input():
    x = frit.asarray([-1.0, 2.0])
    functional.relu(x, inplace=True)
    assert x.tolist() == [0, 2]


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda: nn.L1Loss()(A, B[0]), "differ"),
        (lambda: nn.L1Loss(reduction="batchmean"), "reduction must be one of"),
        (lambda: nn.huber_loss(A, B, delta=0), "delta"),
        (lambda: nn.smooth_l1_loss(A, B, beta=-1), "beta"),
        (lambda: nn.nll_loss(A, LABELS[:2]), r"nll_loss.*labels of shape \(4,\)"),
        (lambda: nn.nll_loss(A, LABELS + 1), "index 5"),
        (lambda: nn.cosine_embedding_loss(A, B, LABELS[:2]), "target must have shape"),
        (lambda: nn.triplet_margin_loss(A, B, C[0]), r"\(4, 5\) and \(5,\)"),
        (lambda: nn.triplet_margin_loss(A, B, C, 0), "margin"),
        (lambda: nn.ctc_loss(FRAMES, SPELLED, [10, 1, 1], LENGTHS), "input_lengths.*one is 10"),
        (lambda: nn.ctc_loss(FRAMES, SPELLED, [9, 9, 9], [4, 1, 1]), "target_lengths"),
        (lambda: nn.ctc_loss(FRAMES, SPELLED, [9, 9, 9], [3, 1, 1]).item(), "index 9"),
        (lambda: nn.ctc_loss(FRAMES, SPELLED[0], [9, 9, 9], LENGTHS), "add up to 5"),
        (lambda: nn.ctc_loss(FRAMES, SPELLED, [9, 9, 9], LENGTHS, 4), "blank 4"),
    ],
)
def test_a_mistake_is_named(call, text):
    with pytest.raises(frit.Error, match=text):
        call()


def test_the_functional_ones_take_pytorchs_keywords():
    x, labels = doubles(3, 4), [0, 3, 1]
    expected = nn.cross_entropy(x, labels)
    assert_same(functional.cross_entropy(x, target=labels), read(expected))
    assert_same(functional.cross_entropy(target=labels, input=x), read(expected))
