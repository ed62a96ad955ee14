"""Linear layers in 8 bits, which an x86 processor multiplies twice as fast as its floats."""

import torch
from torch import Tensor, nn

_ZERO = 128  # oneDNN has a fast kernel only for unsigned inputs


def is_faster_in_int8(precision: str) -> bool:
    return bool(torch.cpu.get_capabilities().get("avx2" if precision == "fp32" else "avx512_vnni"))


class Int8Linear(nn.Module):
    """Each token has a scale of its own, so it needs no calibration and ignores its batch."""

    def __init__(self, layer: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__()
        weight = layer.weight.detach().float()
        # fp32 needs only AVX2, which sums two products in 16 bits. Full weights would overflow.
        largest = 63 if dtype == torch.float32 else 127
        self.scale = (weight.abs().amax(dim=1) / largest).clamp(min=1e-12)
        codes = (weight / self.scale[:, None]).round().char()
        self.packed = torch.ops.onednn.qlinear_prepack(codes, None)
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        self.shift = (self.zeros if layer.bias is None else layer.bias.detach()).to(dtype)

    def forward(self, x: Tensor) -> Tensor:
        # 126, since bf16 may round the largest quotient up.
        scale = (x.abs().amax(dim=-1, keepdim=True) / 126).clamp_(min=1e-12)
        codes = (x / scale).round_().char().view(torch.uint8).bitwise_xor_(_ZERO)
        weights = (self.packed, self.scale, self.zeros, None)
        product = torch.ops.onednn.qlinear_pointwise(
            codes, 1.0, _ZERO, *weights, 1.0, 0, self.shift.dtype, "none", [], ""
        )
        return torch.addcmul(self.shift, product, scale)


def quantise(network: nn.Module, dtype: torch.dtype) -> None:
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.Linear):
            network.set_submodule(name, Int8Linear(layer, dtype))
