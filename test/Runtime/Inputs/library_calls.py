"""Prints random matmuls and convolutions with all kinds of layout: library_calls.py SEED COUNT."""

import random
import sys

ACTIVATIONS = "relu relu6 gelu gelu_tanh silu sigmoid tanh hardswish hardsigmoid".split()


def tensor(shape, dtype):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{dtype}>"


def size(largest):
    return random.choice([1, random.randint(1, largest), random.randint(1, largest)])


def any_order(shape):
    axes = [f"d{i}" for i in range(len(shape))]
    order = random.sample(axes, len(axes))
    return f"nvprims.layout = affine_map<({', '.join(axes)}) -> ({', '.join(order)})>"


def with_gaps(shape):
    strides, stride = [0] * len(shape), random.choice([1, 1, 2])
    for axis in random.sample(range(len(shape)), len(shape)):
        strides[axis], stride = stride, stride * max(shape[axis], 1) + random.choice([0, 3])
    return f"nvprims.layout = strided<{strides}>"


def repeating(shape):
    return f"nvprims.layout = strided<{[random.choice([0, 1, 5]) for _ in shape]}>"


def function(name, op, operands, result, dtype, attributes):
    """`operands` maps a, b and perhaps bias and residual to their shapes."""
    types = {key: tensor(shape, dtype) for key, shape in operands.items()}
    parameters = []
    for key, shape in operands.items():
        marks = [
            layout(shape) for layout in random.choice([[], [any_order], [with_gaps], [repeating]])
        ]
        marks += random.choice([[], ["nvprims.constant"]])
        parameters.append(f"%{key}: {types[key]} {{{', '.join(marks)}}}")
    extras = " ".join(f"{key}(%{key} : {types[key]})" for key in list(operands)[2:])
    layout, result = random.choice(["", any_order(result)]), tensor(result, dtype)
    print(f"func.func @{name}({', '.join(parameters)}) -> ({result} {{{layout}}}) {{")
    print(f"  %r = nvtensor.{op} %a, %b {extras} {attributes}")
    print(f"      : {types['a']}, {types['b']} -> {result}\n  return %r : {result}\n}}")


def epilogue(channels, result):
    operands = {"bias": [channels], "residual": result}
    chosen = {key: shape for key, shape in operands.items() if random.random() < 0.5}
    return chosen, random.choice(["", f"activation {random.choice(ACTIVATIONS)}"])


def matmul(name, dtype):
    batch = [size(3) for _ in range(random.randint(0, 3))]
    m, n, k = (0 if random.random() < 0.04 else size(40) for _ in range(3))
    lhs_batch, rhs_batch = random.choice([(batch, batch), (batch, []), ([], batch)])
    result = [*batch, m, n]
    extras, activation = epilogue(n, result)
    operands = {"a": [*lhs_batch, m, k], "b": [*rhs_batch, k, n], **extras}
    function(name, "matmul", operands, result, dtype, activation)


def conv(name, dtype):
    rank, groups = random.randint(1, 3), size(4)
    batch = 0 if random.random() < 0.04 else size(3)
    kernel, stride, dilation = ([size(3) for _ in range(rank)] for _ in range(3))
    narrow = [size(12 // rank) for _ in range(rank)]
    reach = [(n - 1) * s + (k - 1) * d + 1 for n, s, k, d in zip(narrow, stride, kernel, dilation)]
    padding = [random.randint(0, min(2, (r - 1) // 2)) for r in reach]
    transposed = random.random() < 0.4
    spare = [random.randrange(max(s, d) if transposed else s) for s, d in zip(stride, dilation)]
    wide = [r - 2 * p + e for r, p, e in zip(reach, padding, spare)]
    weight = [groups * size(9), size(9), *kernel]
    x, y = [batch, groups * weight[1], *wide], [batch, weight[0], *narrow]
    geometry = f"stride {stride} padding {padding} dilation {dilation} groups {groups}"
    if transposed:
        x, y, geometry = y, x, f"{geometry} transposed"
    op = random.choice(["conv", "conv", "conv_backward_input", "conv_backward_weight"])
    if op == "conv":
        extras, activation = epilogue(y[1], y)
        geometry += f" output_padding {spare}" if transposed else ""
        function(name, op, {"a": x, "b": weight, **extras}, y, dtype, f"{activation} {geometry}")
    elif op == "conv_backward_input":
        function(name, op, {"a": y, "b": weight}, x, dtype, geometry)
    else:
        function(name, op, {"a": y, "b": x}, weight, dtype, geometry)


random.seed(int(sys.argv[1]))
for i in range(int(sys.argv[2])):
    kind = random.choice([matmul, conv])
    kind(f"{kind.__name__}_{i}", random.choice(["f32", "f32", "bf16", "f16"]))
