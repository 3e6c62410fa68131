"""Compiles a pretrained DistilGPT-2, and checks its logits and its text against eager PyTorch."""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "distilbert/distilgpt2"
tokenizer = AutoTokenizer.from_pretrained(NAME)
model = AutoModelForCausalLM.from_pretrained(NAME).eval()
prompt = tokenizer("A tensor compiler turns", return_tensors="pt")


@torch.no_grad()
def generate():
    """32 greedy tokens with the key and value cache, and the logits of each."""
    output = model.generate(
        **prompt,
        min_new_tokens=32,
        max_new_tokens=32,
        do_sample=False,
        pad_token_id=tokenizer.eos_token_id,
        output_logits=True,
        return_dict_in_generate=True,
    )
    return output.sequences[0], torch.cat(output.logits)


expected_tokens, expected = generate()
model.compile(backend="nvprims", options={"fallback": False})
tokens, logits = generate()

error = (logits - expected).norm() / expected.norm()
compiles = torch._dynamo.utils.counters["stats"]["unique_graphs"]
print(tokenizer.decode(tokens))
print(f"{compiles} compiles, relative error {error:.1e}")
assert tokens.equal(expected_tokens) and error < 1e-4 and compiles <= 3
