"""A second device for machines without one: CPU tensors that follow CUDA's rules about mixing devices."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

DEVICE = torch.device("cpu", 1)
HOST = torch.device("cpu")
CROSS_DEVICE_FUNCTIONS = {"copy_", "__set__", "_has_compatible_shallow_copy_type"}


def is_on_device(tensor):
    return getattr(tensor.untyped_storage(), "is_on_device", False)


def find_tensors(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


class SimulatedDevice(TorchFunctionMode):
    """Inside the block, `DEVICE` is distinct from the CPU. A flag on each storage records where it is."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        name = function.__name__
        if name == "__get__" and function.__self__.__name__ == "device":
            return DEVICE if is_on_device(args[0]) else HOST
        tensors = find_tensors(args, kwargs)
        is_input_on_device = any(map(is_on_device, tensors))
        target = self.find_target(name, args, kwargs)
        if target is None:
            self.validate_inputs(name, args, kwargs, tensors)
        result = function(*args, **kwargs)
        if target is not None and isinstance(result, torch.Tensor):
            if is_on_device(result) != (target == DEVICE):
                result = result.clone()
                result.untyped_storage().is_on_device = target == DEVICE
        elif is_input_on_device and name not in CROSS_DEVICE_FUNCTIONS:
            for tensor in find_tensors(result):
                tensor.untyped_storage().is_on_device = True
        return result

    @staticmethod
    def find_target(name, args, kwargs):
        """The device that the call moves its result to, if it names one."""
        target = HOST if name == "cpu" else kwargs.get("device")
        if name == "to" and args[1:] and not isinstance(args[1], torch.dtype):
            target = args[1]
        if isinstance(target, torch.Tensor):
            return DEVICE if is_on_device(target) else HOST
        return None if target is None else torch.device(target)

    @staticmethod
    def validate_inputs(name, args, kwargs, tensors):
        if name in ("numpy", "__array__") and is_on_device(args[0]) and not kwargs.get("force"):
            raise TypeError(f"Cannot convert a tensor on {DEVICE} to NumPy")
        has_host_indices = name in ("__getitem__", "__setitem__") and is_on_device(args[0])
        checked = find_tensors(args[0], args[2:]) if has_host_indices else tensors
        locations = {is_on_device(tensor) for tensor in checked if tensor.ndim or is_on_device(tensor)}
        if len(locations) > 1 and name not in CROSS_DEVICE_FUNCTIONS:
            raise RuntimeError(f"{name} got tensors on both {DEVICE} and {HOST}")
