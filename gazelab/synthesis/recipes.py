"""Two ways to train and sample the same diffusion network: the paper's text taken literally, and one that works."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from . import diffusion, losses
from .signals import RATE, Reference, denormalise, masked_mean, normalise, velocity, whole_filter
from .traits import noise_spectrum

LossTerms = dict[str, Callable[[], Tensor]]  # computed only where the weight is not zero


@dataclass(frozen=True)
class LossInputs:
    steps: Tensor  # the real signal, with straight lines across blinks
    reference: Reference
    network: Callable[[Tensor, Tensor, Tensor], Tensor]  # (input, reference input, diffusion step), conditions bound
    signal_levels: Tensor  # ᾱ at each diffusion step
    compute_identity_loss: Callable[[Tensor], Tensor]  # of generated velocity in deg/s


class LiteralRecipe:
    """The network predicts the noise in sine-normalised Savitzky-Golay velocity, at uniformly drawn steps."""

    starts_from_reference = False
    identity_norm = 1.0
    state_scale = 0.25
    loss_weights: ClassVar = {"noise": 1.0, "identity": 0.1, "spectral": 0.05, "drift": 0.01, "smoothness": 0.05}

    def encode(self, steps: Tensor) -> Tensor:
        """The signal that is diffused, from position steps. `denormalise` gives its velocity."""
        return normalise(velocity(steps))

    def scale_reference(self, reference: Tensor) -> Tensor:
        """The network's input for an encoded reference."""
        return reference

    def predict_noise(
        self, network: Callable[[Tensor], Tensor], noisy: Tensor, reference: Tensor, signal_level: Tensor | float
    ) -> Tensor:
        return network(noisy)

    def compute_losses(self, inputs: LossInputs) -> LossTerms:
        real_velocity = velocity(inputs.steps)
        real = normalise(real_velocity)
        is_valid = whole_filter(inputs.reference.clean)
        step = torch.randint(len(diffusion.SIGNAL), (len(real),), device=real.device)
        estimate, noise_error = self._estimate_original(inputs, real, step)
        estimate = torch.where(is_valid[:, None], estimate, real)
        generated_velocity = denormalise(estimate)
        return {
            "noise": lambda: masked_mean(noise_error.square(), is_valid),
            "identity": lambda: inputs.compute_identity_loss(generated_velocity),
            "spectral": lambda: losses.spectral(estimate, real),
            "drift": lambda: losses.drift(generated_velocity, real_velocity, is_valid),
            "smoothness": lambda: losses.smoothness(estimate, real, real_velocity.norm(dim=1), is_valid),
        }

    def _estimate_original(self, inputs: LossInputs, signal: Tensor, step: Tensor) -> tuple[Tensor, Tensor]:
        """Noise `signal` to `step` and denoise it once. Returns the estimate and the error of the predicted noise."""
        reference = self.encode(inputs.reference.slope)
        level = inputs.signal_levels[step][:, None, None]
        noise = torch.randn_like(signal)
        noisy = diffusion.diffuse(signal, noise, level)
        guide = self.scale_reference(reference)
        predicted = self.predict_noise(lambda values: inputs.network(values, guide, step), noisy, reference, level)
        return diffusion.undiffuse(noisy, predicted, level), predicted - noise


class PreconditionedRecipe(LiteralRecipe):
    """Makes fixation noise, which carries identity but lies under the schedule's noise, visible to the losses.

    The network's input and output are scaled about the reference (Karras et al., 2022). The last step is trained on
    the model's own estimate, so that it has to generate fixation noise and cannot copy it.
    """

    starts_from_reference = True
    # FiLM is slow to use a condition that is much shorter than the task's embedding.
    identity_norm = 128**0.5
    state_scale = 8.0
    loss_weights: ClassVar = {
        "noise": 1.0,
        "identity": 5.0,
        "spectral": 1.0,
        "drift": 0.1,
        "smoothness": 0.0,
        "reconstruction": 10.0,
        "speeds": 0.5,
    }
    deviation = 0.03  # of the encoded signal about its reference

    def encode(self, steps: Tensor) -> Tensor:
        """Unfiltered velocity: the Savitzky-Golay filter has zeros at 205, 350 and 500 Hz that nothing can restore."""
        return normalise(steps * RATE)

    def scale_reference(self, reference: Tensor) -> Tensor:
        return torch.asinh(reference / 0.02)

    def predict_noise(
        self, network: Callable[[Tensor], Tensor], noisy: Tensor, reference: Tensor, signal_level: Tensor | float
    ) -> Tensor:
        noise_scale = (1 / signal_level - 1) ** 0.5
        total_scale = self._compute_total_scale(signal_level)
        scaled = (noisy / signal_level**0.5 - reference) / total_scale
        return (noise_scale * scaled - self.deviation * network(scaled)) / total_scale

    def _compute_total_scale(self, signal_level: Tensor | float) -> Tensor | float:
        """The deviation of a noisy signal about its reference, once divided by √ᾱ."""
        return (1 / signal_level - 1 + self.deviation**2) ** 0.5

    def compute_losses(self, inputs: LossInputs) -> LossTerms:
        reference = inputs.reference
        real = self.encode(inputs.steps)
        uniform = torch.rand(len(real), device=real.device)
        step = (len(diffusion.SIGNAL) * uniform.square()).long()  # low steps are drawn more often
        estimate, noise_error = self._estimate_original(inputs, real, step)
        output_error = (
            noise_error * self._compute_total_scale(inputs.signal_levels[step][:, None, None]) / self.deviation
        )
        with torch.no_grad():  # a second pass makes the estimate like the last step's input in sampling
            estimate, _ = self._estimate_original(inputs, estimate, torch.randint_like(step, 1, 6))
        generated, _ = self._estimate_original(inputs, estimate, torch.zeros_like(step))
        unanchored = denormalise(generated) / RATE
        anchored = reference.anchor(unanchored)
        is_valid = whole_filter(reference.clean)
        return {
            "noise": lambda: masked_mean(output_error.square(), reference.seen),
            "identity": lambda: inputs.compute_identity_loss(velocity(anchored)),
            "spectral": lambda: smooth_l1_loss(
                noise_spectrum(anchored, is_valid), noise_spectrum(inputs.steps, is_valid), beta=0.1
            ),
            "drift": lambda: torch.asinh(reference.miss(unanchored) / 0.1).abs().mean(),
            "smoothness": lambda: losses.smoothness(generated, real, velocity(inputs.steps).norm(dim=1), is_valid),
            "reconstruction": lambda: masked_mean((generated - real).abs(), reference.seen),
            "speeds": lambda: losses.speeds(anchored, inputs.steps, reference.clean),
        }
