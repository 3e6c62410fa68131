"""Measures a training step of a language model with a large vocabulary, as a Markdown table.

The peak leaves out the weights and their gradients. A result counts only once its loss and
gradients agree with eager's.
"""

import statistics
import timeit

import measure
import torch
import transformers
from workload import Step, Workload

VOCABULARY, TOKENS = 128_256, (4, 1024)
ALLOWED_ERROR = 1e-4


class Loss(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        settings = transformers.AutoConfig.for_model(
            "llama",
            hidden_size=512,
            intermediate_size=1376,
            num_hidden_layers=2,
            num_attention_heads=8,
            vocab_size=VOCABULARY,
            use_cache=False,
        )
        self.model = transformers.AutoModelForCausalLM.from_config(settings)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=tokens, labels=tokens).loss


def main() -> None:
    torch.manual_seed(0)
    workload = Workload(Loss().train(), (torch.randint(VOCABULARY, TOKENS),), train=True)
    expected = Step("eager", workload)()
    gradients = sum(t.nbytes for t in expected[1:])
    print("| vocabulary | peak MiB | s |\n| --- | --: | --: |")
    for backend in ("nvprims", "inductor"):
        step = Step(backend, workload)
        error = max(measure.relative_error([a], [b]) for a, b in zip(step(), expected, strict=True))
        if not error <= ALLOWED_ERROR:
            raise AssertionError(f"{backend}: relative error {error:.1e}")
        seconds = statistics.median(timeit.repeat(step, number=1, repeat=3))
        peak = (measure.peak_bytes(step) - gradients) / 2**20
        print(f"| {backend} | {peak:.0f} | {seconds:.3g} |", flush=True)


if __name__ == "__main__":
    main()
