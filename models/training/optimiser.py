"""AdamW on float32 copies of the connector's weights, over any number of passes and processes."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from accelerate import Accelerator
from transformers import get_cosine_schedule_with_warmup

from numhal.errors import NumhalError
from numhal.training_settings import LARGEST_GRADIENT_NORM, WARM_UP_SHARE, Settings


class Optimiser:
    """The model computes in its own dtype, as it will when evaluated. Sums and updates are in float32."""

    def __init__(
        self, live: Mapping[str, torch.Tensor], settings: Settings, steps: int, accelerator: Accelerator
    ) -> None:
        self._live, self._accelerator = live, accelerator
        self.weights = {name: weight.detach().to(torch.float32, copy=True) for name, weight in live.items()}
        # One buffer holds all gradients, the loss and the number of tokens, so that processes add them up in one call.
        sizes = [weight.numel() for weight in live.values()]
        self._sums = torch.zeros(sum(sizes) + 2, device=accelerator.device)
        for weight, gradient in zip(self.weights.values(), self._sums[:-2].split(sizes), strict=True):
            weight.grad = gradient.view_as(weight)
        groups = [
            {
                "params": [each for each in self.weights.values() if each.ndim > 1],
                "weight_decay": settings.weight_decay,
            },
            {"params": [each for each in self.weights.values() if each.ndim <= 1], "weight_decay": 0.0},
        ]
        self._adam = torch.optim.AdamW(groups, settings.learning_rate, fused=True)
        self._schedule = get_cosine_schedule_with_warmup(self._adam, math.ceil(steps * WARM_UP_SHARE), steps)
        # In float16 small gradients vanish unless the loss is scaled up.
        narrow = any(weight.dtype == torch.float16 for weight in live.values())
        self._scaler = torch.amp.GradScaler(accelerator.device.type, init_scale=256, enabled=narrow)
        self._scaler.scale(self._sums[-1])

    @property
    def loss_scale(self) -> float:
        return self._scaler.get_scale()

    def add(self, loss: torch.Tensor, tokens: int) -> None:
        """Take over the gradients of one pass."""
        for name, weight in self._live.items():
            if weight.grad is not None:
                self.weights[name].grad += weight.grad
                weight.grad = None
        self._sums[-2] += loss
        self._sums[-1] += tokens

    def step(self) -> float:
        """Update the weights by the mean over all answer tokens since the last step, and give their mean loss."""
        self._sums.copy_(self._accelerator.reduce(self._sums, "sum"))
        self._sums[:-1] /= self._sums[-1]
        self._scaler.unscale_(self._adam)
        norm = torch.nn.utils.clip_grad_norm_(self.weights.values(), LARGEST_GRADIENT_NORM)
        loss = float(self._sums[-2])
        # The scaler skips a step that overflows, and scales less.
        if not math.isfinite(loss) or not (norm.isfinite() or self.loss_scale > 1):
            raise NumhalError(
                f"the loss or its gradient is not finite at step {self._schedule.last_epoch + 1}: "
                "try a lower --learning-rate or a wider --dtype, in a new folder"
            )
        self._scaler.step(self._adam)
        self._scaler.update()
        self._schedule.step()
        self._sums.zero_()
        self._publish()
        return loss

    def state(self) -> dict[str, Any]:
        return {"weights": self.weights, **{name: part.state_dict() for name, part in self._parts().items()}}

    def restore(self, state: Mapping[str, Any]) -> None:
        for name, weight in self.weights.items():
            weight.copy_(state["weights"][name])
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        self._publish()

    def _parts(self) -> dict[str, Any]:
        return {"adam": self._adam, "schedule": self._schedule, "scaler": self._scaler}

    @torch.no_grad()
    def _publish(self) -> None:
        for name, weight in self._live.items():
            weight.copy_(self.weights[name])
