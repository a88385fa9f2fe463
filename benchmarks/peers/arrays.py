"""The operations that are written differently in NumPy and in JAX, each in its faster form.

Arrays by action have the shape (actions, devices, replicas); other arrays, (devices, replicas).
"""

from typing import Any

import numpy as np
lazy import jax
lazy import jax.numpy as jnp

type Array = Any  # of NumPy or of JAX
type Backend = NumpyBackend | JaxBackend


class NumpyBackend:
    """Updates arrays in place, through flat indices."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.xp = np
        self._rng = np.random.default_rng(0)
        self._offsets = np.arange(shape[0] * shape[1]).reshape(shape)

    def draw_uniform(self, shape: tuple[int, ...]) -> Array:
        return self._rng.random(shape)

    def draw_beta(self, alpha: Array, beta: Array) -> Array:
        return self._rng.beta(alpha, beta)

    def gather(self, values: Array, action: Array) -> Array:
        return values.ravel()[action * action.size + self._offsets]

    def scatter_add(self, values: Array, action: Array, increment: Array) -> Array:
        values.ravel()[action * action.size + self._offsets] += increment
        return values

    def apply_if(self, condition: Array, function: Any, state: Any) -> Any:
        return function(state) if condition else state


class JaxBackend:
    """Uses masks, which XLA fuses, in place of scatters."""

    def __init__(self, key: Array) -> None:
        self.xp = jnp
        self._key = key

    def draw_uniform(self, shape: tuple[int, ...]) -> Array:
        return jax.random.uniform(self._split_key(), shape)

    def draw_beta(self, alpha: Array, beta: Array) -> Array:
        """Use Marsaglia and Tsang's method on whole arrays. `jax.random.beta` is slower."""
        scales = jnp.stack([alpha, beta]) - 1 / 3

        def propose_gammas(carry: tuple[Array, Array]) -> tuple[Array, Array]:
            key, gammas = carry
            key, gaussian_key, uniform_key = jax.random.split(key, 3)
            gaussians = jax.random.normal(gaussian_key, scales.shape)
            cubes = (1 + gaussians / jnp.sqrt(9 * scales)) ** 3
            log_acceptance = gaussians**2 / 2 + scales * (1 - cubes + jnp.log(cubes))
            is_accepted = jnp.log(jax.random.uniform(uniform_key, scales.shape)) < log_acceptance
            return key, jnp.where(is_accepted & (gammas == 0), scales * cubes, gammas)

        carry = self._split_key(), jnp.zeros_like(scales)
        _, gammas = jax.lax.while_loop(lambda carry: (carry[1] == 0).any(), propose_gammas, carry)
        return gammas[0] / gammas.sum(axis=0)

    def gather(self, values: Array, action: Array) -> Array:
        return jnp.take_along_axis(values, action[None], axis=0, mode="promise_in_bounds")[0]

    def scatter_add(self, values: Array, action: Array, increment: Array) -> Array:
        return values + jnp.where(jnp.arange(len(values))[:, None, None] == action, increment, 0)

    def apply_if(self, condition: Array, function: Any, state: Any) -> Any:
        return jax.lax.cond(condition, function, lambda state: state, state)

    def _split_key(self) -> Array:
        self._key, key = jax.random.split(self._key)
        return key
