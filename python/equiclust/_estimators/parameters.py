"""An estimator's options, read and set as in scikit-learn."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, Self


@functools.cache
def _defaults(constructor: Callable[..., None]) -> dict[str, Any]:
    options = list(inspect.signature(constructor).parameters.values())[1:]
    return {option.name: option.default for option in options}


class Parameters:
    """Makes the constructor's arguments readable and settable, for `clone` and `Pipeline`.

    A constructor only stores its arguments, unchecked, as scikit-learn requires.
    """

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Give the constructor's arguments.

        Parameters
        ----------
        deep
            Ignored, since no option is itself an estimator.

        Returns
        -------
        dict
            Each option by name.

        Examples
        --------
        >>> import equiclust as ec
        >>> ec.KMaxoids(3).get_params()["n_init"]
        10
        """
        return {name: getattr(self, name) for name in _defaults(type(self).__init__)}

    def set_params(self, **params: Any) -> Self:
        """Change constructor arguments. They are checked, and take effect, at the next fit.

        Parameters
        ----------
        **params
            Options by name.

        Returns
        -------
        Self
            This model.

        Examples
        --------
        >>> import equiclust as ec
        >>> ec.KMaxoids(3).set_params(trim=0.01)
        KMaxoids(n_clusters=3, trim=0.01)
        """
        known = _defaults(type(self).__init__)
        for name in params.keys() - known.keys():
            raise ValueError(
                f"{type(self).__name__} has no option {name!r}; it takes {', '.join(known)}"
            )
        vars(self).update(params)
        return self

    def _call(self) -> str:
        """The constructor call, without the arguments that have their default."""
        defaults = _defaults(type(self).__init__)
        shown = []
        for name, value in self.get_params().items():
            if name == "init" and value is not None and not isinstance(value, str):
                shown.append("init=...")
            elif name == "n_clusters" or repr(value) != repr(defaults[name]):
                shown.append(f"{name}={value!r}")
        return f"{type(self).__name__}({', '.join(shown)})"
