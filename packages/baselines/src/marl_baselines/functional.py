"""The equations that several algorithms share. Tensors go in, and a tensor comes out."""

import torch
from torch import Tensor

ILLEGAL = -1e9  # a logit that never wins, and leaves no NaN where every action has it


def one_hot(action: Tensor, n_actions: int) -> Tensor:
    """Map indices [...] to floats [..., A]."""
    return (action[..., None] == torch.arange(n_actions)).to(torch.get_default_dtype())


def gather(values: Tensor, action: Tensor) -> Tensor:
    """Return the values [..., A] of the actions [...]."""
    # The gradient of `Tensor.gather` is a scatter, which the compiler cannot fuse.
    return torch.where(action[..., None] == torch.arange(values.shape[-1]), values, 0.0).sum(-1)


def mask_illegal(logits: Tensor, action_mask: Tensor) -> Tensor:
    return torch.where(action_mask, logits, ILLEGAL)


def masked_argmax(values: Tensor, action_mask: Tensor) -> Tensor:
    return mask_illegal(values, action_mask).argmax(-1)


def gumbel_like(logits: Tensor) -> Tensor:
    return -(-torch.rand_like(logits).log()).log()


def sample(logits: Tensor) -> Tensor:
    """Draw from the softmax of `logits` [..., A], by the Gumbel-max trick."""
    return (logits + gumbel_like(logits)).argmax(-1)


def entropy(log_probs: Tensor) -> Tensor:
    return -(log_probs.exp() * log_probs).sum(-1)


def logit_size(logits: Tensor) -> Tensor:
    """Return the mean square of the legal logits. A penalty on it keeps a policy unsaturated."""
    return torch.where(logits > ILLEGAL, logits, 0.0).square().mean(-1)


def linear_schedule(
    start: Tensor | float, end: Tensor | float, step: Tensor, last_step: Tensor | int | None
) -> Tensor:
    """Move from `start` at step 0 to `end` at `last_step`, and stay there."""
    assert last_step is not None, "a config's schedules are in steps before training"
    return start + (end - start) * (step / last_step).clamp(max=1.0)


def td_target(
    reward: Tensor, next_value: Tensor, terminated: Tensor, discount: Tensor | float
) -> Tensor:
    """Return r + discount * V', or r alone after termination. A truncation still bootstraps."""
    return reward + discount * torch.where(terminated, 0.0, next_value.detach())


def lambda_returns(
    reward: Tensor,  # [N, T, E], like the next three
    next_value: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    gamma: Tensor | float,
    td_lambda: Tensor | float,
) -> Tensor:
    """Return TD(lambda) targets (Sutton 1988). Less the values, they are the GAE advantages."""
    carry = gamma * td_lambda * ~(terminated | truncated)
    one_step = td_target(reward, next_value, terminated, gamma) - carry * next_value.detach()
    future, returns = next_value[:, -1].detach(), []
    for t in reversed(range(reward.shape[1])):
        future = torch.addcmul(one_step[:, t], carry[:, t], future)
        returns.append(future)
    return torch.stack(returns[::-1], dim=1)


def ppo_clip(ratio: Tensor, advantage: Tensor, clip: Tensor | float) -> Tensor:
    """Return the clipped surrogate objective (Schulman et al. 2017, equation 7)."""
    clipped = ratio.clamp(min=1 - clip).clamp(max=1 + clip)
    return torch.minimum(ratio * advantage, clipped * advantage)


def mean_of_others(x: Tensor, counted: Tensor) -> Tensor:
    """Average [N, ..., F] over the other agents that are `counted` [N, ...], or give 0."""
    weight = counted[..., None].to(x.dtype)
    x = x * weight
    return (x.sum(0) - x) * (weight.sum(0) - weight).clamp(min=1).reciprocal()
