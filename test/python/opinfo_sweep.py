"""Compares compiled code with eager PyTorch on the samples of PyTorch's `op_db`.

    python opinfo_sweep.py --page docs/operators.md     every operator
    python opinfo_sweep.py --operators 20 --seed 1      a random slice
    python opinfo_sweep.py --gradients softmax div      the gradients of some

Samples run in child processes, because importing `op_db` freezes backend flags, and so that a
crash is reported with its operator.
"""

import argparse
import json
import logging
import os
import random
import subprocess
import sys
import textwrap
import warnings
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

DTYPES = ["float32", "float64", "bfloat16", "int64", "bool"]
FAILURES = ("wrong", "crashed")


def call_without_ties(name, op, x, *args, **kwargs):
    """PyTorch leaves open which of equal elements these pick, and the order of an unsorted top-k.
    So this gives the elements that the indices name, and whether any index repeats."""
    import torch

    values, indices = op(x, *args, **kwargs)
    position = {"mode": 0, "kthvalue": 1, "topk": 1}[name]
    dim = args[position] if len(args) > position else kwargs.get("dim", -1)
    picked = x.gather(dim, indices if indices.ndim == x.ndim else indices.unsqueeze(dim))
    if name != "topk" or not x.ndim:
        return values, picked
    uses = torch.zeros_like(x, dtype=torch.int64).scatter_add(
        dim, indices, torch.ones_like(indices)
    )
    is_sorted = args[3] if len(args) > 3 else kwargs.get("sorted", True)
    return *(y if is_sorted else y.sort(dim).values for y in (values, picked)), uses > 1


def apply_to_each(op, calls):
    return [op(first, *args, **kwargs) for first, args, kwargs in calls]


def describe(sample):
    return " ".join(sample.summary().split())


class CountFallbacks(logging.Handler):
    count = 0

    def emit(self, record):
        self.count += 1


class Checker:
    """Gives each sample a verdict: native, fallback, wrong, or untraceable by PyTorch itself."""

    def __init__(self, args):
        import torch

        self.args, self.torch, self.tree = args, torch, torch.utils._pytree
        self.fallbacks = CountFallbacks()
        logger = logging.getLogger("nvprims")
        logger.addHandler(self.fallbacks)
        logger.setLevel(logging.INFO)
        logger.propagate = False
        torch._dynamo.config.capture_scalar_outputs = True
        torch._dynamo.config.capture_dynamic_output_shape_ops = True

    def tensors(self, value):
        return [x for x in self.tree.tree_leaves(value) if isinstance(x, self.torch.Tensor)]

    def run(self, function, arguments, seed=0):
        """The results or, with --gradients, the gradients of a fixed weighting of them."""
        torch = self.torch
        torch.manual_seed(seed)
        results = self.tree.tree_leaves(function(*arguments))
        if not self.args.gradients:
            return results
        outputs = [y for y in self.tensors(results) if y.requires_grad]
        leaves = [x for x in self.tensors(arguments) if x.requires_grad]
        generator = torch.Generator().manual_seed(1)
        weights = [torch.randn(y.shape, generator=generator).to(y.device, y.dtype) for y in outputs]
        return list(torch.autograd.grad(outputs, leaves, weights, materialize_grads=True))

    def run_compiled(self, function, arguments, backend, **kwargs):
        self.torch._dynamo.reset()
        kwargs.update(backend=backend, fullgraph=True, dynamic=self.args.dynamic)
        compiled = self.torch.compile(function, **kwargs)
        return self.run(compiled, arguments)

    def in_double(self, function, arguments):
        def widen(x):
            if isinstance(x, self.torch.Tensor) and x.is_floating_point():
                return x.detach().double().requires_grad_(x.requires_grad)
            return self.torch.float64 if x in (self.torch.bfloat16,) else x

        return self.run(function, self.tree.tree_map(widen, arguments))

    def compare(self, got, want, exact, values):
        """A result passes if it is close to eager's, or about as close to float64 as that is."""
        torch = self.torch
        assert len(got) == len(want), f"{len(got)} results for {len(want)}"
        for i, (ours, theirs) in enumerate(zip(got, want)):
            if not values:
                assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
                continue
            try:
                torch.testing.assert_close(ours, theirs, equal_nan=True)
            except AssertionError:
                if not (isinstance(theirs, torch.Tensor) and theirs.is_floating_point()):
                    raise
                if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
                    raise
                truth, finite = exact()[i], theirs.isfinite()
                torch.testing.assert_close(ours[~finite], theirs[~finite], equal_nan=True)
                error, eager_error = ((x - truth)[finite].norm() for x in (ours, theirs))
                rounding = torch.finfo(theirs.dtype).eps * truth[finite].norm()
                if not error <= 4 * max(eager_error, rounding):
                    raise

    def has_drawn(self):
        """Whether the last run took random numbers."""
        random = self.torch.cuda if self.args.device == "cuda" else self.torch
        after = random.get_rng_state()
        self.torch.manual_seed(0)
        return not after.equal(random.get_rng_state())

    def runs_eagerly(self, op, sample):
        try:
            self.run(partial(apply_to_each, op.op), [[(sample.input, sample.args, sample.kwargs)]])
        except Exception:
            return False
        return True

    def check(self, op, samples):
        """Yields verdicts. Samples share one graph, which is quicker, unless that fails."""
        arguments = [[(sample.input, sample.args, sample.kwargs) for sample in samples]]

        def function(calls):
            return apply_to_each(op.op, calls)

        def verify(backend, **kwargs):
            got = self.run_compiled(function, arguments, backend, **kwargs)
            exact = cache(lambda: self.in_double(function, arguments))
            self.compare(got, want, exact, values="empty" not in op.name)

        self.fallbacks.count = 0
        try:
            want = self.run(function, arguments)
            draws = self.has_drawn()
            verify("nvprims", options={"target": self.args.target, "fallback_random": draws})
        except Exception as error:
            if len(samples) > 1:
                for sample in samples:
                    yield from self.check(op, [sample])
                return
            try:
                # This backend runs the captured graph as it is, which ours can always do.
                verify("eager")
            except Exception:
                yield "untraceable", ""
            else:
                yield "wrong", f"{describe(samples[0])}: {' '.join(str(error).split())[:400]}"
        else:
            yield "fallback" if self.fallbacks.count else "native", ""

    def samples(self, op, dtype):
        self.torch.manual_seed(self.args.seed)
        samples = list(op.sample_inputs(self.args.device, dtype, requires_grad=self.args.gradients))
        chooser = random.Random(f"{self.args.seed} {op.name} {dtype}")
        chooser.shuffle(samples)
        for i, sample in enumerate(samples[: self.args.samples], chooser.randrange(2)):
            dense = all(x.layout == self.torch.strided for x in self.tensors(sample.input))
            # as_strided addresses the storage, so another layout means another result.
            movable = dense and "as_strided" not in op.name
            yield sample.noncontiguous() if i % 2 and movable else sample


def work(args):
    """Prints a line as each operator starts, and one for each verdict."""
    warnings.simplefilter("ignore")
    os.environ["NVPRIMS_CACHE_DIR"] = ""
    import torch
    from torch.testing._internal import common_methods_invocations as database

    torch.set_num_threads(1)
    # The database reseeds inside random operators, which cannot be traced.
    database.wrapper_set_seed = lambda op, *args, **kwargs: op(*args, **kwargs)
    ops = {".".join(filter(None, (op.name, op.variant_test_name))): op for op in database.op_db}
    names = [name for name in ops if not args.names or {name, ops[name].name} & set(args.names)]
    if args.operators:
        names = random.Random(args.seed).sample(names, args.operators)
    names = names[args.worker :: args.jobs]
    checker = Checker(args)
    for name in names[names.index(args.after) + 1 :] if args.after else names:
        op = ops[name]
        if name in ("kthvalue", "mode", "topk"):
            op.op = partial(call_without_ties, name, op.op)
        print("@" + json.dumps([name, "started", ""]), flush=True)
        supported = op.supported_backward_dtypes if args.gradients else op.supported_dtypes
        dtypes = [d for d in map(torch.__dict__.get, args.dtypes) if d in supported(args.device)]
        samples = [s for d in dtypes for s in checker.samples(op, d) if checker.runs_eagerly(op, s)]
        for verdict, detail in checker.check(op, samples) if samples else ():
            print("@" + json.dumps([name, verdict, detail]), flush=True)


def supervise(worker, verdicts):
    """Runs one share of the operators, going on after any that crashes."""
    name = ""
    while True:
        resume = name
        command = [sys.executable, __file__, *sys.argv[1:], f"--worker={worker}", f"--after={name}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
            for line in child.stdout:
                if line.startswith("@"):
                    name, verdict, detail = json.loads(line[1:])
                    verdicts[name].add(verdict)
                    if verdict == "wrong":
                        print(f"WRONG {name} {detail}", flush=True)
        if child.returncode == 0:
            return
        verdicts[name].add("crashed")
        print(f"CRASHED {name} with status {child.returncode}", flush=True)
        if name == resume:
            return


def classify(verdicts):
    """An operator is as bad as its worst sample that PyTorch can trace."""
    groups = defaultdict(list)
    for name, seen in sorted(verdicts.items()):
        order = (*FAILURES, "fallback", "native", "untraceable")
        groups[next((verdict for verdict in order if verdict in seen), "unsampled")].append(name)
    return groups


def write_page(args, groups, total):
    import torch

    sections = {
        "native": ("Native", "Every sample compiled without a fallback."),
        "fallback": ("With ATen", "At least one sample ran an op on ATen."),
        "untraceable": ("Not traced", "Dynamo does not capture any sample as one right graph."),
        "unsampled": ("Not sampled", "These have no CPU sample in these types."),
        "wrong": ("Wrong", "At least one sample raised or differed from eager."),
        "crashed": ("Crashed", "At least one sample ended the process."),
    }
    text = "# PyTorch operators\n\n" + textwrap.fill(
        f"`make test-opinfo` generates this page from the {total} operators of `op_db` in PyTorch "
        f"{torch.__version__.split('+')[0]}, on the `{args.target}` target. It ran up to "
        f"{args.samples} samples of each operator in each of {', '.join(args.dtypes)}, half of "
        "them not contiguous. Random operators run with `fallback_random`, and count as native "
        "where they have a lowering.",
        100,
    )
    for verdict, (title, meaning) in sections.items():
        if names := groups.get(verdict):
            listed = textwrap.fill(", ".join(f"`{name}`" for name in names), 100)
            text += (
                f"\n\n## {title}: {len(names)} ({len(names) / total:.0%})\n\n{meaning}\n\n{listed}"
            )
    Path(args.page).write_text(text + "\n")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="OPERATOR")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--dtypes", type=lambda text: text.split(","), default=DTYPES)
    parser.add_argument("--samples", type=int, default=2, help="for each operator and type")
    parser.add_argument("--operators", type=int, help="take this many at random")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--gradients", action="store_true")
    parser.add_argument("--dynamic", action="store_true", help="compile for all sizes")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--min-native", type=float, default=0, help="fail below this share")
    parser.add_argument("--page", help="write the list of operators to this file")
    parser.add_argument("--worker", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--after", help=argparse.SUPPRESS)
    args = parser.parse_args()
    args.device = "cuda" if args.target == "cuda" else "cpu"
    if args.worker is not None:
        return work(args)

    verdicts = defaultdict(set)
    with ThreadPoolExecutor(args.jobs) as pool:
        list(pool.map(supervise, range(args.jobs), [verdicts] * args.jobs))
    groups = classify(verdicts)
    print(", ".join(f"{len(names)} {verdict}" for verdict, names in sorted(groups.items())))
    if args.page:
        write_page(args, groups, len(verdicts))
    native = len(groups["native"])
    return int(
        any(groups[v] for v in FAILURES) or not verdicts or native < args.min_native * len(verdicts)
    )


if __name__ == "__main__":
    sys.exit(main())
