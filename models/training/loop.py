"""The training loop."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice, pairwise
from typing import Any, TypeVar

from accelerate import Accelerator
from tqdm import tqdm

from numhal.models.engine import gpu
from numhal.models.training import batches
from numhal.models.training.optimiser import Optimiser
from numhal.models.training.routes import ProcessedExample
from numhal.models.training.trainable import TrainableModel
from numhal.protocol.training_examples import Example
from numhal.training_settings import Resources, Settings

T = TypeVar("T")
U = TypeVar("U")


def count_steps(examples: int, settings: Settings) -> int:
    return -(-examples // settings.batch_size) * settings.epochs


@gpu.without_cudnn_attention()
def fit(
    trainable: TrainableModel,
    examples: Sequence[Example],
    process: Callable[[batches.Batch], dict[str, list[ProcessedExample]]],
    settings: Settings,
    resources: Resources,
    accelerator: Accelerator,
    resumed: dict[str, Any] | None,
    save: Callable[[dict[str, Any]], None],
) -> dict[str, Any]:
    """Train from the start or from a state that `save` was given, and return the last state."""
    steps = count_steps(len(examples), settings)
    optimiser = Optimiser(trainable.weights, settings, steps, accelerator)
    losses: list[float] = []
    if resumed:
        optimiser.restore(resumed)
        losses = resumed["losses"]

    def own_passes(batch: batches.Batch) -> list[dict[str, list[ProcessedExample]]]:
        shares = batches.shares(batch, accelerator.num_processes * resources.accumulation)
        return [process(share) for share in shares[accelerator.process_index :: accelerator.num_processes] if share]

    def state() -> dict[str, Any]:
        return {**optimiser.state(), "losses": losses}

    epochs = (batches.epoch(examples, settings.batch_size, settings.seed, at) for at in range(settings.epochs))
    left = islice(chain.from_iterable(epochs), len(losses), None)
    # On a CPU a second thread would only take cores from the model.
    prepared = map(own_passes, left) if accelerator.device.type == "cpu" else one_ahead(own_passes, left)
    saved_at = time.monotonic()
    with tqdm(
        total=steps, initial=len(losses), desc="Training", unit="step", disable=not accelerator.is_main_process
    ) as bar:
        for passes in prepared:
            for each in passes:
                optimiser.add(*trainable.backward(each, optimiser.loss_scale, resources.checkpointing))
            losses.append(optimiser.step())
            bar.set_postfix(loss=f"{sum(losses[-20:]) / len(losses[-20:]):.3f}", refresh=False)
            bar.update()
            if accelerator.is_main_process and time.monotonic() - saved_at >= resources.save_every_seconds:
                save(state())
                saved_at = time.monotonic()
    return state()


def one_ahead(work: Callable[[T], U], jobs: Iterable[T]) -> Iterator[U]:
    with ThreadPoolExecutor(1) as worker:
        for current, _ in pairwise(chain((worker.submit(work, job) for job in jobs), [None])):
            if current:
                yield current.result()
