"""Decide which metadata, such as `sample_weight` and `groups`, `TunedClassifier` passes to the estimator that it wraps.

With scikit-learn's metadata routing turned on, the estimator's requests decide. There is one difference from
scikit-learn's own meta-estimators: an estimator that has not set a request is given the metadata, and raises no error.
"""

import warnings
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRequest, MetadataRouter, MethodMapping, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

OWN_REQUEST = "$self_request"  # the name under which a router lists the request of the estimator that owns it


def router_of(wrapper: Any) -> Any:
    """Return the `MetadataRouter` that tells an outer pipeline or search what `wrapper` and its estimator ask for."""
    router = MetadataRouter(owner=type(wrapper).__name__).add_self_request(wrapper)
    routing = _routing_of(wrapper.estimator)
    return router if routing is None else _with_estimator(router, routing, unset_but_wanted=())


def declined_by(wrapper: Any) -> set[str]:
    """Return the metadata that `wrapper.set_fit_request` declined. It may still arrive, to be passed on."""
    if not get_config()["enable_metadata_routing"]:
        return set()
    return {name for name, alias in _own_requests(router_of(wrapper)).items() if alias is False}


def fit_params(wrapper: Any, shared: Mapping[str, Any], others: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keyword arguments for the `fit` of `wrapper.estimator`.

    Args:
        wrapper: The `TunedClassifier`.
        shared: The metadata that the tuning uses too: `sample_weight`, `groups` and `amount`, where they were given.
        others: The other keyword arguments of the wrapper's `fit`.
    """
    estimator = wrapper.estimator
    routing = _routing_of(estimator) if get_config()["enable_metadata_routing"] else None
    if routing is None:
        params = _without_routing(estimator, shared, others)
        knows_weights = any(name.rpartition("__")[2] == "sample_weight" for name in params)
    else:
        params = _with_routing(routing, shared, others, declined_by(wrapper))
        knows_weights = any("sample_weight" in request.fit.requests for request in _all_requests(routing))
    if "sample_weight" in shared and not knows_weights:
        advice = " To weight a pipeline's step too, also pass STEP__sample_weight." if routing is None else ""
        message = f"{type(estimator).__name__}.fit takes no sample_weight, so the weights act on the thresholds only."
        warnings.warn(message + advice, UserWarning, stacklevel=3)
    return params


def _without_routing(estimator: Any, shared: Mapping[str, Any], others: Mapping[str, Any]) -> dict[str, Any]:
    """Pass the weights to an estimator that takes them, and the groups to a search whose splitter needs them."""
    weights_a_step = any(name.endswith("__sample_weight") for name in others)
    wanted = set(get_routing_for_object(getattr(estimator, "cv", None)).consumes("split", ["groups"]))
    if has_fit_parameter(estimator, "sample_weight") and not weights_a_step:
        wanted.add("sample_weight")
    return {**others, **{name: values for name, values in shared.items() if name in wanted}}


def _with_routing(
    routing: Any, shared: Mapping[str, Any], others: Mapping[str, Any], declined: set[str]
) -> dict[str, Any]:
    """Pass what the estimator's `routing` asks for. `declined` is what the wrapper itself did not ask for."""
    router = _with_estimator(MetadataRouter(owner="TunedClassifier"), routing, {"sample_weight", *others} - declined)
    routed = router.route_params(caller="fit", params={**shared, **others})["estimator"]["fit"]
    known = {*routing.consumes("fit", others), *_own_requests(routing)}
    unknown = {name: value for name, value in others.items() if name not in known}  # the estimator may refuse these
    return {**unknown, **routed}


def _routing_of(estimator: Any) -> Any:
    """Return a copy of the estimator's request or router, or None for one that cannot route, such as AdaBoost."""
    try:
        return get_routing_for_object(estimator)
    except NotImplementedError:
        return None


def _with_estimator(router: Any, routing: Any, unset_but_wanted: Collection[str]) -> Any:
    """Add the estimator's `routing` to `router`. An unset request becomes True if it is wanted, and otherwise False."""
    requests = _own_requests(routing)
    requests.update({name: name in unset_but_wanted for name, alias in requests.items() if alias is None})
    return router.add(estimator=routing, method_mapping=MethodMapping().add(caller="fit", callee="fit"))


def _own_requests(routing: Any) -> dict[str, Any]:
    """Return what an estimator's own `fit` asks for, as {name: True, False, an alias, or None if it is unset}."""
    if isinstance(routing, MetadataRequest):
        return routing.fit.requests  # type: ignore[no-any-return]
    return next((_own_requests(route.router) for name, route in routing if name == OWN_REQUEST), {})


def _all_requests(routing: Any) -> Iterator[Any]:
    """Yield the `MetadataRequest` of an estimator, and those of all the objects inside it."""
    if isinstance(routing, MetadataRequest):
        yield routing
    else:
        for _, route in routing:
            yield from _all_requests(route.router)
