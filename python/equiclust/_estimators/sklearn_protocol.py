"""What scikit-learn asks of a step in a Pipeline.

It takes over a second to import, so it is only imported where it is already in use.
"""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, Literal, Self

from equiclust._checks import choice

# What `clone` carries over beside the options.
_CONFIGURATION = ("_container", "_requests")


@functools.cache
def _defaults(constructor: Callable[..., None]) -> dict[str, Any]:
    options = list(inspect.signature(constructor).parameters.values())[1:]
    return {option.name: option.default for option in options}


class PipelineStep:
    """Options, output containers, metadata routing, cloning and tags.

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

    def set_output(
        self, *, transform: Literal["default", "pandas", "polars"] | None = None
    ) -> Self:
        """Choose what `transform` and `fit_transform` give.

        Parameters
        ----------
        transform
            `"pandas"` or `"polars"` for a frame whose columns are `get_feature_names_out`.
            `"default"` is scikit-learn's, an array. None changes nothing.

        Returns
        -------
        Self
            This model.

        Examples
        --------
        >>> import equiclust as ec
        >>> model = ec.NashKMeans(2).set_output(transform="polars")
        >>> model.fit_transform([[0], [1], [9]]).columns
        ['nashkmeans0', 'nashkmeans1']
        """
        if transform is not None:
            self._container = choice("transform", transform, ("default", "pandas", "polars"))
        return self

    def set_fit_request(self, **requests: bool | str | None) -> Self:
        """Say which arguments of `fit` scikit-learn's metadata routing should pass on.

        Parameters
        ----------
        **requests
            For an argument such as `sample_weight`: True to get it, False to do without, or another
            name to get it by. Under None, passing it is an error. That is the default, but from
            scikit-learn 1.10 on `sample_weight` is requested as `KMeans` requests it.

        Returns
        -------
        Self
            This model.

        Examples
        --------
        >>> import sklearn, equiclust as ec
        >>> with sklearn.config_context(enable_metadata_routing=True):
        ...     model = ec.NashKMeans(2).set_fit_request(sample_weight=True)
        """
        return self._request("fit", requests)

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Say whether scikit-learn's metadata routing should pass `sample_weight` to `score`.

        Parameters
        ----------
        **requests
            As in `set_fit_request`.

        Returns
        -------
        Self
            This model.

        Examples
        --------
        >>> import sklearn, equiclust as ec
        >>> with sklearn.config_context(enable_metadata_routing=True):
        ...     model = ec.NashKMeans(2).set_score_request(sample_weight=False)
        """
        return self._request("score", requests)

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn what has been requested.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRequest
            For `fit` and `score`.

        Examples
        --------
        >>> import equiclust as ec
        >>> list(ec.NashKMeans(2).get_metadata_routing().score.requests)
        ['sample_weight']
        """
        from sklearn.utils.metadata_routing import MetadataRequest

        routing, requests = (
            MetadataRequest(owner=type(self).__name__),
            vars(self).get("_requests", {}),
        )
        defaults = (
            {"sample_weight": True} if _global_setting("enable_metadata_auto_requests") else {}
        )
        for method in ("fit", "score"):
            for name in self._metadata_of(method):
                alias = requests.get((method, name), defaults.get(name))
                getattr(routing, method).add_request(param=name, alias=alias)
        return routing

    def _get_default_requests(self) -> Any:
        """The default scorer of scikit-learn 1.6 and 1.7 looks here, or else drops the weights."""
        return self.get_metadata_routing()

    def _metadata_of(self, method: str) -> list[str]:
        return [
            name
            for name in inspect.signature(getattr(self, method)).parameters
            if name not in ("X", "y")
        ]

    def _request(self, method: str, requests: dict[str, bool | str | None]) -> Self:
        if not _global_setting("enable_metadata_routing"):
            raise RuntimeError(
                f"set_{method}_request needs sklearn.set_config(enable_metadata_routing=True)"
            )
        for name in sorted(requests.keys() - self._metadata_of(method)):
            raise TypeError(f"{method} takes no {name}")
        from sklearn.utils.metadata_routing import UNCHANGED

        named = {(method, name): alias for name, alias in requests.items() if alias != UNCHANGED}
        self._requests = vars(self).get("_requests", {}) | named
        return self

    def _output_container(self) -> str | None:
        """None if nothing has been chosen, here or for all of scikit-learn."""
        everywhere = _global_setting("transform_output")
        return vars(self).get("_container", None if everywhere == "default" else everywhere)

    def __sklearn_clone__(self) -> Self:
        from sklearn.base import clone

        return self._unfitted(
            {name: clone(value, safe=False) for name, value in self.get_params().items()}
        )

    def _unfitted(self, options: dict[str, Any]) -> Self:
        new = type(self)(**options)
        vars(new).update({name: vars(self)[name] for name in _CONFIGURATION if name in vars(self)})
        return new

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type="clusterer",
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(preserves_dtype=["float64"]),
            input_tags=InputTags(
                sparse=True, allow_nan=self.get_params().get("missing") != "error"
            ),
        )


def _global_setting(name: str) -> Any:
    sklearn = sys.modules.get("sklearn")
    return sklearn and sklearn.get_config().get(name)
