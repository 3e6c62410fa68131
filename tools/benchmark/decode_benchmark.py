"""Measures a language model's `generate` beside llama.cpp, and prints a Markdown table.

The model is unchanged but for torchao's weight-only quantisation. A result counts only once its
logits agree with eager's. Each ratio is our tokens a second over llama.cpp's.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import huggingface_hub
import torch
import transformers
from torchao import quantization
from workload import compile_with

PROMPT_TOKENS, NEW_TOKENS = 128, 48
# torchao's setting, and llama.cpp's nearest format.
FORMATS = {
    "bf16": (None, "BF16"),
    "int8": (quantization.Int8WeightOnlyConfig(), "Q8_0"),
    "int4": (quantization.IntxWeightOnlyConfig(torch.int4, quantization.PerGroup(32)), "Q4_0"),
}

Rates = list[float]
"""Tokens a second in the prompt, and after it."""


class Clock(transformers.generation.BaseStreamer):
    """Notes when `generate` takes the prompt, and when it gives each token."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def put(self, _: torch.Tensor) -> None:
        self.times.append(time.perf_counter())

    def end(self) -> None:
        pass


def prepare_ours(folder: str, weights: str) -> Callable[[], Rates]:
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16)
    if setting := FORMATS[weights][0]:
        quantization.quantize_(model, setting)
    text = " ".join(f"{n} and {n} make {2 * n}." for n in range(PROMPT_TOKENS))
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    prompt = tokenizer(text, return_tensors="pt", max_length=PROMPT_TOKENS, truncation=True)

    def generate(tokens: int, **more: Any) -> Any:
        counts = {"min_new_tokens": tokens, "max_new_tokens": tokens, "do_sample": False}
        cache = {"cache_implementation": "static", "disable_compile": True}
        return model.generate(**prompt, **counts, **cache, **more)

    def first_logits(tokens: int) -> torch.Tensor:
        result = generate(tokens, output_logits=True, return_dict_in_generate=True)
        return torch.cat(result.logits[:2])

    def run() -> Rates:
        generate(NEW_TOKENS, streamer=(clock := Clock()))
        first, *others = torch.tensor(clock.times, dtype=torch.float64).diff().tolist()
        return [PROMPT_TOKENS / first, 1 / statistics.median(others)]

    expected = first_logits(2)
    torch._dynamo.reset()
    model.forward = compile_with("nvprims", model.forward, freeze=True)
    error = (first_logits(NEW_TOKENS) - expected).norm() / expected.norm()
    assert error < 0.05, f"the logits differ from eager's by {error:.3f}"
    return run


def call(*command: object) -> bytes:
    return subprocess.run([*map(str, command)], capture_output=True, check=True).stdout


def prepare_peer(tools: Path, original: Path, weights: str) -> Callable[[], Rates]:
    converted = original.with_stem(weights)
    call(tools / "llama-quantize", original, converted, FORMATS[weights][1])

    def rate(*phase: object) -> float:
        settings = "--model", converted, "--threads", torch.get_num_threads(), "--output", "json"
        return json.loads(call(tools / "llama-bench", *settings, "-r", 2, *phase))[0]["avg_ts"]

    return lambda: [
        rate("--n-prompt", PROMPT_TOKENS, "--n-gen", 0),
        rate("--n-prompt", 0, "--n-depth", PROMPT_TOKENS, "--n-gen", NEW_TOKENS),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama_cpp", type=Path, help="its sources, with the tools in build/bin")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--only", nargs="+", choices=FORMATS, default=list(FORMATS))
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    folder = huggingface_hub.snapshot_download(
        args.model, allow_patterns=["*.json", "*.safetensors", "*.txt"]
    )
    print("| weights | prompt | llama.cpp | ratio | decode | llama.cpp | ratio |")
    print("| --- |" + " --: |" * 6)
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        original = Path(scratch, "original.gguf")
        converter = args.llama_cpp / "convert_hf_to_gguf.py"
        call(sys.executable, converter, folder, "--outtype", "f32", "--outfile", original)
        for weights in args.only:
            ours = prepare_ours(folder, weights)
            peer = prepare_peer(args.llama_cpp / "build/bin", original, weights)
            rounds = torch.tensor([[ours(), peer()] for _ in range(args.rounds)])
            rates = rounds.median(0).values.T
            ratios = (rounds[:, 0] / rounds[:, 1]).median(0).values
            cells = (f"{a:.0f} | {b:.0f} | {ratio:.2f}" for (a, b), ratio in zip(rates, ratios))
            print(f"| {weights} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
