"""Transformer blocks."""

import torch
from torch import Tensor, nn


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, head_width: int) -> None:
        super().__init__()
        self._heads, inner = heads, heads * head_width
        self.query = nn.Linear(width, inner, bias=False)
        self.key_value = nn.Linear(width, 2 * inner, bias=False)
        self.exit = nn.Linear(inner, width)

    def forward(self, tokens: Tensor, context: Tensor) -> Tensor:
        parts = self.query(tokens), *self.key_value(context).chunk(2, -1)
        query, key, value = (
            each.unflatten(-1, (self._heads, -1)).transpose(1, 2) for each in parts
        )
        mixed = _attend(query, key, value)
        attended: Tensor = self.exit(mixed.transpose(1, 2).flatten(2))
        return attended


class Block(nn.Module):
    """Attention among the tokens, then to a context if it `listens`, then a perceptron."""

    def __init__(
        self, width: int, heads: int, head_width: int, dropout: float, *, listens: bool
    ) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2 + listens))
        self.own = Attention(width, heads, head_width)
        self.other = Attention(width, heads, head_width) if listens else None
        self.change = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.dropout = nn.Dropout(dropout)

    def forward(self, tokens: Tensor, context: Tensor | None = None) -> Tensor:
        normal = self.norms[0](tokens)
        tokens = tokens + self.dropout(self.own(normal, normal))
        if self.other is not None:
            tokens = tokens + self.dropout(self.other(self.norms[1](tokens), context))
        changed: Tensor = tokens + self.dropout(self.change(self.norms[-1](tokens)))
        return changed


def _attend(*parts: Tensor) -> Tensor:
    if not parts[0].is_cpu or parts[0].dtype == torch.float32:
        return nn.functional.scaled_dot_product_attention(*parts)  # type: ignore[arg-type]
    # On a CPU, the gradient of small heads takes up to twenty times as long in bfloat16.
    with torch.autocast("cpu", enabled=False):
        return _attend(*(each.float() for each in parts))


def learned_tokens(count: int, width: int) -> nn.Parameter:
    return nn.Parameter(0.3 * torch.randn(count, width))
