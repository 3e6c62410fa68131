"""Compiles a pretrained ResNet-18, and checks its logits against eager PyTorch.

With a folder as its argument, it also saves the model as MLIR, with an input and its logits:

    python resnet18.py out
    nvprims-opt --nvtensor-fold-batch-norm out/resnet18.mlir -o out/folded.mlir
    nvprims-run out/folded.mlir --input out/images.npy
"""

import sys
from pathlib import Path

import numpy
import nvprims
import timm
import torch

model = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True).eval()
images = torch.randn(2, 3, 224, 224, generator=torch.Generator().manual_seed(0))

compiled = torch.compile(model, backend="nvprims", options={"freezing": True, "fallback": False})
with torch.no_grad():
    logits, expected = compiled(images), model(images)

error = (logits - expected).norm() / expected.norm()
print(f"classes {logits.argmax(1).tolist()}, relative error {error:.1e}")
assert error < 1e-4

if len(sys.argv) > 1:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "resnet18.mlir").write_text(nvprims.export(model, (images,)))
    numpy.save(folder / "images.npy", images.numpy())
    numpy.save(folder / "logits.npy", expected.numpy())
