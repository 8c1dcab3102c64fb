"""A torch device that computes on the CPU, and refuses what CUDA refuses.

Torch cannot unregister a device, so only a process of its own may call `register`.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

NAME = "standin"
aten = torch.ops.aten
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


class DeviceTensor(torch.Tensor):
    """Holds its values in `host`. Like any tensor off the CPU, it has no `numpy()`."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        layout = {"strides": host.stride(), "storage_offset": host.storage_offset(), "dtype": host.dtype}
        tensor = cls._make_wrapper_subclass(cls, host.shape, device=f"{NAME}:0", **layout)
        tensor.host = host
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return _run(operator, args, kwargs or {})

    def tolist(self):
        return self.host.tolist()


class _Factories(TorchDispatchMode):
    """Also sees the operators that are given the device, and no tensor on it."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return _run(operator, args, kwargs or {})


def _run(operator, args, kwargs):
    is_on_device = any(isinstance(each, DeviceTensor) for given in (*args, *kwargs.values()) for each in _items(given))
    ends_on_device = kwargs["device"].type == NAME if kwargs.get("device") else is_on_device
    if not is_on_device and not ends_on_device:
        return operator(*args, **kwargs)
    _check_devices(operator, args, kwargs)
    result = operator(*_on_host(args), **{name: _on_host(each) for name, each in kwargs.items()})
    if operator._schema.is_mutable and result is not None:
        return kwargs["out"] if "out" in kwargs else args[0]
    return _on_device(result) if ends_on_device else result


def _items(given):
    return given if isinstance(given, list | tuple) else [given]


def _on_host(given):
    if isinstance(given, list | tuple):
        return [_on_host(each) for each in given]
    if isinstance(given, torch.device):
        return torch.device("cpu")
    return given.host if isinstance(given, DeviceTensor) else given


def _on_device(result):
    if isinstance(result, list | tuple):
        return type(result)(map(_on_device, result))
    return DeviceTensor(result) if isinstance(result, torch.Tensor) else result


def _check_devices(operator, args, kwargs):
    """Allow a CPU tensor only in a copy, as indices, or as a scalar that is read."""
    kind = operator.overloadpacket
    if kind in (aten._to_copy, aten.copy_):
        return
    for place, argument in enumerate(operator._schema.arguments):
        if kind in _INDEXING and argument.name == "indices" and isinstance(args[0], DeviceTensor):
            continue
        for each in _items(args[place] if place < len(args) else kwargs.get(argument.name)):
            if isinstance(each, torch.Tensor) and each.is_cpu:
                takes_scalar = torch.Tag.pointwise in operator.tags or argument.name in ("value", "values")
                if each.dim() or argument.is_write or not takes_scalar:
                    raise RuntimeError(f"expected tensors on one device, but {operator} has {argument.name} on the CPU")


def _packed_gru(data, batch_sizes, state, weights, has_biases, layers, dropout, is_training, *rest):
    """Stands for cuDNN's GRU, which has no gradient in evaluation mode."""
    _check_devices(aten.cat.default, ([data, state, *weights],), {})
    on_cpu = data.cpu(), batch_sizes, state.cpu(), [each.cpu() for each in weights]
    outputs = aten.gru.data(*on_cpu, has_biases, layers, dropout, is_training, *rest)
    if outputs[0].requires_grad and not is_training:
        outputs[0].register_hook(_refuse_backward)
    return tuple(each.to(data.device) for each in outputs)


def _refuse_backward(_):
    raise RuntimeError("cudnn RNN backward can only be called in training mode")


def register():
    """Make `NAME` a device for the rest of this process."""
    _setup_privateuseone_for_python_backend(NAME)
    torch.library.impl("aten::gru.data", "AutogradPrivateUse1", _packed_gru)
    torch._C._set_only_lift_cpu_tensors(True)  # `torch.tensor(device=...)` would otherwise bypass Python.
    torch.autograd.set_multithreading_enabled(False)
    _Factories().__enter__()
